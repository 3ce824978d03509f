# Tables and figures.

from reachback.study.summaries import Summaries

summaries = Summaries(plan)

tables = lambda w: summaries.tables


localrules:
    all,
    tables,


rule all:
    """The whole freezing study."""
    input:
        list(summaries.table_paths.values()),
    default_target: True


rule tables:
    """cells.csv, the claims, each measure across seeds, and every instrument's own tables."""
    input:
        needs(tables),
    output:
        list(summaries.table_paths.values()),
        summaries.synopsis_path,
    log:
        f"{RESULTS}/logs/tables.log",
    benchmark:
        f"{RESULTS}/benchmarks/tables.tsv"
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(tables),
        runtime=minutes(tables),
    params:
        command=command(tables),
    shell:
        "{params.command} --log {log:q}"
