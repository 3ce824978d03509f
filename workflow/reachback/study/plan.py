"""The freezing study as steps: corpus -> reservoir -> dump -> Gram matrix -> instruments."""

from functools import cache, cached_property
from math import ceil
from pathlib import Path

from reachback.study.catalog import INSTRUMENTS, RECURRENCES, SPLITS
from reachback.study.cells import Cell, is_matrix_file, recurrence_label
from reachback.study.digests import file_digest
from reachback.study.settings import Settings
from reachback.study.sources import PAPER_LENGTH, PAPER_SPLITS, TEXT8_PREFIXES, Source
from reachback.study.steps import Facts, Step

# Cautious rates for one core, from which jobs' time limits follow.
MULTIPLIES_A_MINUTE = 5e10
BLAS_SPEEDUP = 10


class Plan:
    def __init__(
        self, settings: Settings, facts: Facts, source: Source, results: str, cores: int
    ) -> None:
        self.settings, self.facts, self.source, self.results = settings, facts, source, results
        self.seeds, self.cells = settings.seeds, settings.named_cells
        # Whole jobs side by side scale better than threads, so only spare cores become threads.
        self.threads = max(1, min(8, cores // (len(self.seeds) * len(self.cells))))
        self._weights = {self.weights_name(cell): cell for cell in self.cells.values()}
        for method in ("reservoir", "dump", "gram", "instrument"):
            setattr(self, method, cache(getattr(self, method)))
        for cell in self.cells.values():
            self._matrix_file(cell)

    @cached_property
    def download(self) -> Step:
        prefix = [PAPER_LENGTH, TEXT8_PREFIXES[PAPER_LENGTH]]
        settings = {"urls": self.settings.text8_urls, "prefix": prefix}
        absent = self.settings.corpus == "text8" and not Path(self.source["path"]).exists()
        outputs = {"text8": self.source["path"]} if absent else {}
        return Step(self.facts, "reachback.corpus.download", settings, outputs, minutes=30)

    @cached_property
    def corpus(self) -> Step:
        source, is_text8 = self.source, self.settings.corpus == "text8"
        return Step(
            self.facts,
            "reachback.corpus.encode",
            {
                "kind": self.settings.corpus if source["name"] == "builtin" or is_text8 else "file",
                "name": source["name"],
                "prefix": [source["hashed"], source["digest"]] if is_text8 else None,
                "alphabet": self.settings.alphabet,
                "splits": self.settings.splits.model_dump(),
                "default_splits": PAPER_SPLITS,
            },
            {"corpus": f"{self.results}/corpus.h5"},
            files={"text": (source["path"], None if is_text8 else source["digest"])},
            about=self.about,
            mem_mb=self._memory(30 * self.symbols(*SPLITS)),
        )

    @cached_property
    def baselines(self) -> Step:
        return Step(
            self.facts,
            "reachback.corpus.ngrams",
            {"washout": self.settings.reservoir.washout},
            {"record": f"{self.results}/baselines.json"},
            {"corpus": self.corpus},
            about=self.about,
            mem_mb=self._memory(50 * self.symbols(*SPLITS)),
            minutes=10 + self.symbols(*SPLITS) // 10_000_000,
        )

    @cached_property
    def about(self) -> dict[str, dict[str, str]]:
        return {"corpus": {"name": self.source["name"], "digest": self.source["digest"]}}

    @staticmethod
    def weights_name(cell: Cell) -> str:
        """Cells that differ only in rho, bits, activation or scales share their random draws."""
        r = cell.reservoir
        fan_in = f"-fanin{r.fan_in}" if r.recurrence == "sparse" else ""
        return f"{recurrence_label(r.recurrence)}{fan_in}-units{r.units}-{r.input_code}"

    def reservoir(self, seed: int, weights: str) -> Step:
        cell = self._weights[weights]
        described, files = cell.reservoir.described(), self._matrix_file(cell)
        settings = {key: described[key] for key in ("units", "fan_in", "input_code")}
        settings |= {"seed": seed, "recurrence": "file" if files else cell.reservoir.recurrence}
        return Step(
            self.facts,
            "reachback.reservoir.build",
            settings,
            {"weights": f"{self.results}/seed{seed}/reservoirs/{weights}.h5"},
            {"corpus": self.corpus},
            files=files,
            uses=() if files else (f"reachback.reservoir.recurrences.{settings['recurrence']}",),
            about=self.about,
            mem_mb=self._memory(60 * self._entries(cell)),
            minutes=self._minutes(cell, 1000),
        )

    def dump(self, seed: int, cell: str) -> Step:
        it = self.cells[cell]
        return Step(
            self.facts,
            "reachback.reservoir.collect",
            {"seed": seed, "cell": cell, "reservoir": it.reservoir.described()}
            | {"splits": it.splits, "keep": self.settings.dump.keep},
            {"dump": f"{self.results}/seed{seed}/{cell}/states.h5"},
            {"corpus": self.corpus, "weights": self.reservoir(seed, self.weights_name(it))},
            about=self.about,
            threads=min(self.threads, len(it.splits)),
            mem_mb=self._memory(self._working_set(it)),
            minutes=self._minutes(it, self.symbols(*it.splits)),
        )

    def gram(self, seed: int, cell: str) -> Step:
        return self._reader("reachback.readout.gram", "gram.h5", seed, cell, {}, readout=True)

    def instrument(self, seed: int, cell: str, name: str) -> Step:
        module, readout = f"reachback.instruments.{name}", INSTRUMENTS[name].readout
        settings = getattr(self.settings.instruments, name).model_dump()
        shared = {"gram": self.gram(seed, cell)} if readout else {}
        return self._reader(module, f"{name}.json", seed, cell, settings, readout, **shared)

    def _reader(
        self,
        module: str,
        output: str,
        seed: int,
        cell: str,
        settings: dict[str, int],
        readout: bool,
        **inputs: Step,
    ) -> Step:
        it = self.cells[cell]
        units, validation = it.reservoir.units, self.symbols("validation")
        if readout:
            rows = 8 * self.symbols(*SPLITS)
            memory = 48 * units**2 + self._classes * units * 400
            extra = rows * units * max(units / 8, self._classes) / BLAS_SPEEDUP
        else:
            pairs = settings.get("pairs", 0) * (settings.get("steps", 0) + it.reservoir.washout)
            rows, extra = validation + 4 * pairs, 0
            memory = 200 * validation + INSTRUMENTS[output.split(".")[0]].memory(settings)
        return Step(
            self.facts,
            module,
            settings,
            {"result": f"{self.results}/seed{seed}/{cell}/{output}"},
            {"dump": self.dump(seed, cell), **inputs},
            about={**self.about, "seed": seed, "cell": cell},
            threads=self.threads if readout else 1,
            mem_mb=self._memory(memory + self._working_set(it)),
            minutes=self._minutes(it, rows, extra),
        )

    def symbols(self, *splits: str) -> int:
        """About how many symbols these splits hold."""
        share = min(1.0, self.source["length"] / PAPER_LENGTH)
        if self.settings.corpus == "text8":
            share = 1.0
        stated = self.settings.splits
        return sum(getattr(stated, s) or ceil(PAPER_SPLITS[s] * share) for s in splits)

    def kept_bytes(self, cell: Cell) -> int:
        """About how much the states that a dump stores outright take."""
        r, keep = cell.reservoir, self.settings.dump.keep
        lengths = [self.symbols(split) for split in cell.splits]
        states = sum(n if keep == "all" else min(n, keep) for n in lengths)
        width = 4 if r.bits == "float32" or r.bits > 14 else 2 if r.bits > 6 else 1
        return states * r.units * width

    def _matrix_file(self, cell: Cell) -> dict[str, tuple[str, str]]:
        path = cell.reservoir.recurrence
        if not is_matrix_file(path):
            return {}
        return {"matrix": (path, self.facts.learn(path, lambda: file_digest(Path(path))))}

    @property
    def _classes(self) -> int:
        return 32 if self.settings.alphabet == "text8" else 512

    @staticmethod
    def _entries(cell: Cell) -> int:
        r = cell.reservoir
        return r.units * RECURRENCES.get(r.recurrence, lambda units, _: units)(r.units, r.fan_in)

    def _working_set(self, cell: Cell) -> int:
        blocks = 60_000 * cell.reservoir.units * self.threads
        return 80 * self._entries(cell) + blocks + 2 * self.symbols(*SPLITS)

    @staticmethod
    def _memory(size: int) -> int:
        return 700 + size // 2**20  # the interpreter, with Numba compiling

    def _minutes(self, cell: Cell, states: int, extra: float = 0) -> int:
        work = states * (self._entries(cell) + 10 * cell.reservoir.units) + extra
        return 10 + int(work / MULTIPLIES_A_MINUTE)
