"""What the rules need of a study: its plan, pinned for cluster jobs, and each job's command."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reachback.errors import ReachbackError
from reachback.study.digests import PACKAGE, digest
from reachback.study.plan import Plan
from reachback.study.seals import written_aside
from reachback.study.settings import Settings
from reachback.study.sources import find_source, results_folder
from reachback.study.steps import Facts, State, Step
from reachback.study.values import validate

SCRATCH = Path(".snakemake/reachback")

# Snakemake forgets why a job must rerun when its metadata is lost. So every job has this folder,
# which is always newer than any output, as an input; it is ancient unless the job's seal is stale.
STALE = SCRATCH / "settings-code-or-content-changed"

LONGEST_ARGUMENT = 30_000


def plan_study(config: Mapping[str, Any], *, name: str, base: Path, cores: int) -> Plan:
    """Plan a study, and pin the plan for the cluster jobs that inherit this environment."""
    plan = _plan(config, Facts(), base, cores)
    _require_disk_space(plan)
    pin = {"config": config, "facts": plan.facts.known, "cores": cores}
    os.environ[_variable(name)] = str(_spill(json.dumps(pin, default=str)))
    STALE.mkdir(exist_ok=True)
    STALE.touch()
    return plan


def pinned_study(*, name: str, base: Path) -> Plan:
    """The driver's plan, whatever has happened to the config files since it was made."""
    if _variable(name) not in os.environ:
        raise ReachbackError("this job lacks its driver's plan: the executor must pass variables on")
    pin = json.loads(Path(os.environ[_variable(name)]).read_bytes())
    return _plan(pin["config"], Facts(pin["facts"]), base, pin["cores"])


def inputs(step: Step) -> list[tuple[str, bool]]:
    """A step's input files, each with whether its timestamp is to be ignored."""
    listed = [(str(STALE), step.state is not State.STALE)]
    oldest = min(map(os.path.getmtime, step.paths)) if step.settled else None
    for path in (path for source in step.inputs.values() for path in source.paths):
        # Other inputs keep their timestamps, so that `--forcerun` still reaches downstream.
        listed.append((path, oldest is not None and os.path.getmtime(path) > oldest))
    return listed


def command(step: Step, *, conda: bool) -> str:
    """The shell command that runs `step`."""
    order = json.dumps(step.order, separators=(",", ":"))
    if len(order) > LONGEST_ARGUMENT:
        order = f"@{_spill(order)}"
    python = "python" if conda else sys.executable
    return shlex.join([python, "-P", str(PACKAGE / "__main__.py"), "run", order])


def _plan(config: Mapping[str, Any], facts: Facts, base: Path, cores: int) -> Plan:
    settings = validate(Settings, dict(config))
    source = facts.learn("source", lambda: find_source(settings, base / "data" / "text8"))
    results = facts.learn("results", lambda: _pattern_safe(results_folder(settings, base)))
    return Plan(settings, facts, source, results, cores)


def _pattern_safe(folder: str) -> str:
    """Snakemake reads {x} and <x> in a path as patterns, so such a folder goes by a link."""
    if not set(folder) & set("{}<>$\"'`\\"):
        return folder
    target = Path(folder).resolve()
    link = SCRATCH / f"results-{digest(str(target))[:12]}"
    target.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    return str(link)


def _require_disk_space(plan: Plan) -> None:
    needed = sum(
        plan.kept_bytes(cell)
        for seed in plan.seeds
        for cell in plan.cells.values()
        if plan.dump(seed, cell.name).state is State.MISSING
    )
    folder = Path(plan.results).resolve()
    free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
    if needed > free:
        raise ReachbackError(
            f"dump.keep: {plan.settings.dump.keep} needs about {needed / 1e9:,.2f} GB, but "
            f"{plan.results} has {free / 1e9:,.2f} GB free; keep fewer states or free some space"
        )


def _spill(text: str) -> Path:
    path = SCRATCH / f"{digest(text)}.json"
    if not path.exists():
        with written_aside(path) as aside:
            aside.write_text(text)
    return path


def _variable(name: str) -> str:
    return f"REACHBACK_PLAN_{digest(name)[:8]}"
