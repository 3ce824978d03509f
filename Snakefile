include: "workflow/Snakefile"


# Snakemake forgets the default target at the end of an include.
workflow.default_target = "all"
