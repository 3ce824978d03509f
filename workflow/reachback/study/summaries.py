"""The last steps of the freezing study: its tables and figures."""

from functools import cached_property
from typing import Any

from reachback.study.catalog import INSTRUMENTS
from reachback.study.cells import Cell
from reachback.study.digests import PACKAGE, file_digest
from reachback.study.plan import Plan
from reachback.study.steps import Step

RECORDED = [table for entry in INSTRUMENTS.values() for table in entry.tables]
TABLES = ["cells", "claims", "across_seeds", "baselines", "settings", *RECORDED]


class Summaries:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.table_paths = {name: f"{plan.results}/tables/{name}.csv" for name in TABLES}
        self.synopsis_path = f"{plan.results}/summary.txt"
        self._published = self._packaged("published.yaml")

    @cached_property
    def tables(self) -> Step:
        plan = self.plan
        readings = {
            f"{seed}/{cell.name}/{name}": plan.instrument(seed, cell.name, name)
            for seed in plan.seeds
            for cell in plan.cells.values()
            for name in cell.instruments
        }
        used = {name for cell in plan.cells.values() for name in cell.instruments}
        defaults = plan.settings.reservoir.model_dump(exclude={"recurrence", "rho", "bits"})
        blocks = plan.settings.instruments.model_dump()
        return Step(
            plan.facts,
            "reachback.summary.tables",
            {
                "seeds": plan.seeds,
                "cells": [_described(cell) for cell in plan.cells.values()],
                "reservoir": defaults,
                "instruments": {name: block for name, block in blocks.items() if name in used},
                "tables": RECORDED,
            },
            self.table_paths | {"synopsis": self.synopsis_path},
            {"baselines": plan.baselines} | readings,
            files={"published": self._published},
            about=plan.about,
            mem_mb=700 + len(readings) // 10,
            minutes=10 + len(readings) // 10_000,
        )

    def _packaged(self, name: str) -> tuple[str, str]:
        path = str(PACKAGE / "summary" / name)
        return path, self.plan.facts.learn(path, lambda: file_digest(path))


def _described(cell: Cell) -> dict[str, Any]:
    """`variant` is the end of the name: what the cell sets apart from the study's defaults."""
    bits = cell.reservoir.bits
    _, _, variant = cell.name.rpartition("-float32" if bits == "float32" else f"-b{bits}")
    return {
        "name": cell.name,
        "variant": variant.removeprefix("-"),
        "reservoir": cell.reservoir.described(),
        "instruments": cell.instruments,
    }
