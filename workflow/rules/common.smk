# The plan, and functions that hand a step of it to a rule.

import re
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from reachback.errors import ReachbackError
from reachback.study import driver, lock, sources
from reachback.study.catalog import INSTRUMENTS


@contextmanager
def plain_errors():
    """End with one line, not a traceback, when the input is at fault."""
    try:
        yield
    except ReachbackError as error:
        sys.exit(f"reachback: {error}")


def load_plan():
    # As a module, this workflow may be one of several, and may have a prefix on its paths.
    name = str(workflow.modifier.namespace)
    prefix = workflow.modifier.path_modifier.prefix
    base = Path(prefix).absolute() if prefix else Path()
    if workflow.remote_exec:
        return driver.pinned_study(name=name, base=base)
    cores = workflow.resource_settings.cores or 1
    return driver.plan_study(config, name=name, base=base, cores=cores)


def begin():
    with plain_errors():
        lock.hold(Path(RESULTS))
        sources.claim(Path(RESULTS), plan.settings)


with plain_errors():
    plan = load_plan()

RESULTS = plan.results
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

# Below, `step` is a function from a job's wildcards to its Step.


def needs(step):
    return lambda w: [ancient(path) if old else path for path, old in driver.inputs(step(w))]


def settings_of(step):
    return lambda w: step(w).settings


def command(step):
    # Taking `output` tells Snakemake not to track this param: a moved install reruns nothing.
    return lambda w, output: driver.command(step(w), conda=CONDA)


def threads_of(step):
    return lambda w: step(w).threads


def memory(step):
    return lambda w, attempt: step(w).mem_mb * 2 ** (attempt - 1)


def minutes(step):
    return lambda w, attempt: step(w).minutes * 2 ** (attempt - 1)
