# A dry run of a large study only counts its jobs by rule: describing each one doubles the wait.

from snakemake.executors.dryrun import Executor as DryRun
from snakemake.logging import logger

MOST_JOBS_LISTED = 2000


def list_if_few(executor, job, list_job=DryRun.printjob):
    """Called for the first job, this decides for them all."""
    run = executor.workflow
    jobs = len(list(run.dag.needrun_jobs()))
    if jobs <= MOST_JOBS_LISTED or run.output_settings.printshellcmds:
        executor.printjob = lambda job: list_job(executor, job)
    else:
        logger.info(f"{jobs:,} jobs are too many to list: add -p to see each one.")
        executor.printjob = lambda job: None
        # A dry run takes no resources, but Snakemake would work out each job's to give them back.
        run.scheduler._free_resources = lambda job: None
    executor.printjob(job)


if workflow.modifier.is_main_snakefile():
    DryRun.printjob = list_if_few
