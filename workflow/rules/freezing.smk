# download-text8 -> encode-corpus -> build-reservoir -> collect-states -> instruments.

CELL = f"{RESULTS}/seed{{seed}}/{{cell}}"
TEXT8 = [plan.source["path"]] if plan.settings.corpus == "text8" else []

download = lambda w: plan.download
corpus = lambda w: plan.corpus
baselines = lambda w: plan.baselines
reservoir = lambda w: plan.reservoir(int(w.seed), w.weights)
dump = lambda w: plan.dump(int(w.seed), w.cell)
gram = lambda w: plan.gram(int(w.seed), w.cell)


wildcard_constraints:
    seed=r"\d+",
    cell=r"[^/]+",
    weights=r"[^/]+",


rule download_text8:
    """Fetch text8. A file that is already there is no output, so not even --forceall removes it."""
    output:
        plan.download.paths,
    log:
        f"{RESULTS}/logs/download_text8.log",
    benchmark:
        f"{RESULTS}/benchmarks/download_text8.tsv"
    localrule: True  # compute nodes often have no network
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(download),
        runtime=minutes(download),
    params:
        command=command(download),
    shell:
        "{params.command} --log {log:q}"


rule encode_corpus:
    """Turn the text into symbols and cut the splits. Its content is in the key, so no timestamp counts."""
    input:
        needs(corpus),
        ancient(TEXT8),
    output:
        f"{RESULTS}/corpus.h5",
    log:
        f"{RESULTS}/logs/encode_corpus.log",
    benchmark:
        f"{RESULTS}/benchmarks/encode_corpus.tsv"
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(corpus),
        runtime=minutes(corpus),
    params:
        settings=settings_of(corpus),
        command=command(corpus),
    shell:
        "{params.command} --log {log:q}"


rule ngram_baselines:
    """Unigram and smoothed n-gram bpc on the same splits."""
    input:
        needs(baselines),
    output:
        f"{RESULTS}/baselines.json",
    log:
        f"{RESULTS}/logs/ngram_baselines.log",
    benchmark:
        f"{RESULTS}/benchmarks/ngram_baselines.tsv"
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(baselines),
        runtime=minutes(baselines),
    params:
        settings=settings_of(baselines),
        command=command(baselines),
    shell:
        "{params.command} --log {log:q}"


rule build_reservoir:
    """Draw a recurrence, input codes and a bias, which cells of one seed share and rescale."""
    input:
        needs(reservoir),
    output:
        f"{RESULTS}/seed{{seed}}/reservoirs/{{weights}}.h5",
    log:
        f"{RESULTS}/logs/seed{{seed}}/build_reservoir/{{weights}}.log",
    benchmark:
        f"{RESULTS}/benchmarks/seed{{seed}}/build_reservoir/{{weights}}.tsv"
    conda:
        "../../envs/freezing.yaml"
    resources:
        mem_mb=memory(reservoir),
        runtime=minutes(reservoir),
    params:
        settings=settings_of(reservoir),
        command=command(reservoir),
    shell:
        "{params.command} --log {log:q}"


rule collect_states:
    """Run one cell over the splits that its instruments read."""
    input:
        needs(dump),
    output:
        f"{CELL}/states.h5",
    log:
        f"{RESULTS}/logs/seed{{seed}}/{{cell}}/collect_states.log",
    benchmark:
        f"{RESULTS}/benchmarks/seed{{seed}}/{{cell}}/collect_states.tsv"
    conda:
        "../../envs/freezing.yaml"
    threads: threads_of(dump)
    resources:
        mem_mb=memory(dump),
        runtime=minutes(dump),
    params:
        settings=settings_of(dump),
        command=command(dump),
    shell:
        "{params.command} --log {log:q} --threads {threads}"


rule gram_matrix:
    """One pass over the training states, which every linear readout of the cell shares."""
    input:
        needs(gram),
    output:
        f"{CELL}/gram.h5",
    log:
        f"{RESULTS}/logs/seed{{seed}}/{{cell}}/gram_matrix.log",
    benchmark:
        f"{RESULTS}/benchmarks/seed{{seed}}/{{cell}}/gram_matrix.tsv"
    conda:
        "../../envs/freezing.yaml"
    threads: threads_of(gram)
    resources:
        mem_mb=memory(gram),
        runtime=minutes(gram),
    params:
        settings=settings_of(gram),
        command=command(gram),
    shell:
        "{params.command} --log {log:q} --threads {threads}"


for instrument in INSTRUMENTS:
    reading = lambda w, name=instrument: plan.instrument(int(w.seed), w.cell, name)

    rule:
        name:
            instrument
        input:
            needs(reading),
        output:
            f"{CELL}/{instrument}.json",
        log:
            f"{RESULTS}/logs/seed{{seed}}/{{cell}}/{instrument}.log",
        benchmark:
            f"{RESULTS}/benchmarks/seed{{seed}}/{{cell}}/{instrument}.tsv"
        conda:
            "../../envs/freezing.yaml"
        threads: threads_of(reading)
        resources:
            mem_mb=memory(reading),
            runtime=minutes(reading),
        params:
            settings=settings_of(reading),
            command=command(reading),
        shell:
            "{params.command} --log {log:q} --threads {threads}"
