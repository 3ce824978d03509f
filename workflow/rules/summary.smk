"""Tables and figures."""


rule all:
    input:
        plan.baselines.paths,
        [
            plan.instrument(seed, cell.name, name).paths
            for seed in plan.seeds
            for cell in plan.cells.values()
            for name in cell.instruments
        ],
    default_target: True
