# Tables, figures, the report, and the summary with which a run ends.


include: "summary_common.smk"


report: "../report/workflow.rst"


onsuccess:
    if words := closing_words():
        logger.info(words)


# The whole freezing study.
rule all:
    default_target: True
    input:
        results_wanted,


# cells.csv, the claims, each measure across seeds, and every instrument's own tables.
rule tables:
    input:
        needs(tables),
    output:
        [in_report(path) for path in summaries.table_paths.values()],
        summaries.synopsis_path,
    log:
        f"{RESULTS}/logs/tables.log",
    benchmark:
        f"{RESULTS}/benchmarks/tables.tsv"
    localrule: True
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(tables),
        runtime=minutes(tables),
    params:
        command=command(tables),
    shell:
        "{params.command} --log {log:q}"


# Each figure for which some cell has the instruments, with its data as a table.
rule figures:
    input:
        needs(figures),
    output:
        [in_report(path) for path in summaries.figure_paths.values()],
    log:
        f"{RESULTS}/logs/figures.log",
    benchmark:
        f"{RESULTS}/benchmarks/figures.tsv"
    localrule: True
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(figures),
        runtime=minutes(figures),
    params:
        command=command(figures),
    shell:
        "{params.command} --log {log:q}"
