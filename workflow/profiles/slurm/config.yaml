# snakemake --profile workflow/profiles/slurm
executor: slurm
jobs: 100
# Without this, jobs' threads are capped at the login node's count.
cores: 512
# Each rule derives its memory and time from the cell's size, and doubles both on each retry.
retries: 2
keep-going: true
latency-wait: 30

# squeue answers on clusters with no accounting too, where the default, sacct, would hang the run.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5

# A level of the DAG costs a round of polling, so cheap leaves travel together. If one job of a
# group fails, Snakemake redoes them all; that is why nothing slow is grouped.
groups:
  - determinism=cheap
  - crispness=cheap
  - census=cheap
  - proof=cheap
  - merge=cheap
group-components:
  - cheap=5

# Uncomment and fill in what your site requires.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
