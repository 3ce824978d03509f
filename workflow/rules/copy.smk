# The copy-distance study: runs -> rounds of each cliff search -> tables -> figures.


include: "copy_common.smk"


wildcard_constraints:
    variant=r"[^/]+",
    shape=r"[^/]+",
    search=r"[^/]+",
    distance=r"\d+",
    round=r"\d+",


rule copy:
    """The whole copy-distance study."""
    input:
        f"{RESULTS}/tables/copy.csv",
        f"{RESULTS}/figures/copy_loss.png",
        f"{RESULTS}/figures/copy_reach.png",


rule copy_train:
    """Train one model at one distance from one seed, on a GPU if the `gpu` resource is above 0."""
    input:
        needs(copy_run),
    output:
        record=f"{RESULTS}/copy/seed{{seed}}/{{variant}}-L{{distance}}/run.json",
        weights=f"{RESULTS}/copy/seed{{seed}}/{{variant}}-L{{distance}}/weights.pt",
    log:
        f"{RESULTS}/logs/copy/seed{{seed}}/{{variant}}-L{{distance}}.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/seed{{seed}}/{{variant}}-L{{distance}}.tsv"
    # The longest first, so that no core idles at the end.
    priority: lambda w: int(100 * copy_plan.minutes_of_work(w.variant, int(w.distance)) ** 0.5)
    conda:
        "../../envs/copy.yaml"
    resources:
        gpu=copy_plan.gpus,
        mem_mb=memory(copy_run),
        runtime=minutes(copy_run),
    params:
        settings=settings_of(copy_run),
        command=command(copy_run),
    shell:
        "REACHBACK_GPUS={resources.gpu} {params.command} --log {log:q}"


rule copy_reach:
    """Path counts, and the gradient that reaches each distance at initialisation."""
    input:
        needs(copy_reach),
    output:
        f"{RESULTS}/copy/reach/{{shape}}.json",
    log:
        f"{RESULTS}/logs/copy/reach/{{shape}}.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/reach/{{shape}}.tsv"
    conda:
        "../../envs/copy.yaml"
    resources:
        mem_mb=memory(copy_reach),
        runtime=minutes(copy_reach),
    params:
        command=command(copy_reach),
    shell:
        "{params.command} --log {log:q}"


# One round of a cliff search: judge the runs so far, and choose the next distances.
checkpoint copy_cliff:
    input:
        needs(copy_round),
    output:
        f"{RESULTS}/copy/cliffs/{{search}}/round{{round}}.json",
    log:
        f"{RESULTS}/logs/copy/cliffs/{{search}}/round{{round}}.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/cliffs/{{search}}/round{{round}}.tsv"
    priority: 10**6  # it takes a moment, and further runs wait for it
    localrule: True
    conda:
        "../../envs/copy.yaml"
    resources:
        mem_mb=500,
        runtime=10,
    params:
        command=command(copy_round),
    shell:
        "{params.command} --log {log:q}"


rule copy_tables:
    """copy.csv, and the tables of outcomes, curves, positions, gates and cliffs."""
    input:
        needs(copy_tables),
        each_search_at_once(),
        listed_runs_meanwhile,
    output:
        [in_copy_report(f"tables/{name}.csv", "copy_tables") for name in COPY_TABLES],
    log:
        f"{RESULTS}/logs/copy/tables.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/tables.tsv"
    conda:
        "../../envs/copy.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=command(copy_tables),
    shell:
        "{params.command} --log {log:q}"


rule copy_figures:
    """Loss against distance, and learning curves."""
    input:
        needs(copy_figures),
    output:
        in_copy_report("figures/copy_loss.png", "copy_loss"),
        in_copy_report("figures/copy_curves.png", "copy_curves"),
    log:
        f"{RESULTS}/logs/copy/figures.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/figures.tsv"
    conda:
        "../../envs/copy.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=command(copy_figures),
    shell:
        "{params.command} --log {log:q}"


rule copy_reach_figure:
    """Path count, gradient and outcome against distance."""
    input:
        needs(copy_reach_figure),
    output:
        in_copy_report("figures/copy_reach.png", "copy_reach"),
        in_copy_report("tables/copy_reach.csv", "copy_reach"),
    log:
        f"{RESULTS}/logs/copy/reach_figure.log",
    benchmark:
        f"{RESULTS}/benchmarks/copy/reach_figure.tsv"
    conda:
        "../../envs/copy.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=command(copy_reach_figure),
    shell:
        "{params.command} --log {log:q}"
