# A dry run of a large study only counts its jobs by rule: describing each one doubles the wait.

from snakemake.executors.dryrun import Executor as DryRun
from snakemake.logging import logger

MOST_JOBS_LISTED = 2000


def list_if_few(executor, job, list_job=DryRun.printjob):
    run = executor.workflow
    if len(run.dag) <= MOST_JOBS_LISTED or run.output_settings.printshellcmds:
        return list_job(executor, job)
    # A dry run takes no resources, but Snakemake would work out each job's to give them back.
    run.scheduler._free_resources = lambda job: None
    if job in run.dag.targetjobs and not run.dag.depending[job]:
        logger.info(f"{len(run.dag):,} jobs are too many to list: add -p to see each one.")


if workflow.modifier.is_main_snakefile():
    DryRun.printjob = list_if_few
