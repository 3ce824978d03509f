"""The exact horizon of a quantized chain of units, or a witness that it has none.

With a permutation or a delay line and leak 1, a unit's next level depends only on its source's
level and the symbol, and never falls as that level rises. So every two pasts are erased as soon as
the two that leave each unit at its lowest and highest level are, and those can be followed exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from reachback.arrays import Indices, Symbols
from reachback.errors import ReachbackError
from reachback.kernels.intervals import Levels, follow
from reachback.reservoir.dump import open_dump
from reachback.reservoir.model import Reservoir
from reachback.reservoir.simulator import Simulator
from reachback.study.job import Job

MAX_LEVELS = 8193
MAX_TABLE_ENTRIES = 2**28
MAX_SETTLING_STEPS = 1_000_000

Pick = Callable[..., Any]  # toward the lowest level or toward the highest


class NotProvableError(ReachbackError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the proof does not apply: {reason}")


@dataclass(frozen=True)
class Witness:
    """Read from the zero state, each past and then `shared` leave `unit` at different values."""

    pasts: tuple[Symbols, Symbols]
    shared: Symbols
    unit: int
    values: tuple[float, float]


@dataclass(frozen=True)
class Proof:
    # The least k at which every k symbols erase every past that is reachable in the long run.
    horizon: float
    witness: Witness | None  # when the horizon is infinite


def prove_horizon(reservoir: Reservoir, *, witness: int = 2000) -> Proof:
    """Decide whether, and after how many symbols, the input alone fixes the state.

    reservoir: `dump.reservoir`, or a fitted `QuantizedReservoir`'s `reservoir_`.
    witness: the length of the shared string, if there is no horizon.
    """
    if not 1 <= witness <= 1_000_000:
        raise ReachbackError(f"a witness has 1 to 1,000,000 shared symbols, not {witness:,}")
    chain = _Chain(reservoir)
    (lowest, low_at), (highest, high_at) = chain.extreme(np.min), chain.extreme(np.max)
    apart = np.zeros((reservoir.units, chain.levels), np.int16)
    apart[chain.units, lowest] = np.where(highest > lowest, highest, 0)
    alive, due, steps = apart.any(axis=1), chain.units, 0
    while alive.any() and len(due):
        after = np.empty((len(due), chain.levels), np.int16)
        follow(chain.tables, chain.sources, due, apart, after)
        changed = np.zeros(reservoir.units, bool)
        changed[due] = (after != apart[due]).any(axis=1)
        apart[due], alive[due] = after, after.any(axis=1)
        due, steps = np.flatnonzero(changed[chain.sources]), steps + 1
    if not alive.any():
        return Proof(steps, None)
    # Nothing changes any more, so each pair that is left comes from another that is left.
    end = int(alive.argmax())
    shared, start = chain.trace_back(apart, end, witness)
    pasts = (
        chain.past(start, low_at[start], np.argmin),
        chain.past(start, high_at[start], np.argmax),
    )
    return Proof(inf, _replayed(reservoir, pasts, shared, end))


class _Chain:
    """A reservoir as tables[unit, input, source's level] = next level, levels counted from 0."""

    def __init__(self, reservoir: Reservoir) -> None:
        _require_provable(reservoir)
        self.units, self.zero = np.arange(reservoir.units), int(reservoir.largest_level)
        self.levels = 2 * self.zero + 1
        self.sources = self.units.copy()  # the head of a line ignores its source
        self.sources[reservoir.recurrence.targets] = reservoir.recurrence.sources
        # symbols[unit, input]: one symbol for each distinct input. Hadamard codes give only two.
        distinct = [np.unique(codes, return_index=True)[1] for codes in reservoir.input_codes.T]
        inputs = max(map(len, distinct))
        self.symbols = np.array([np.resize(symbols, inputs) for symbols in distinct])
        if self.symbols.size * self.levels > MAX_TABLE_ENTRIES:
            raise NotProvableError(f"units x inputs x levels is past {MAX_TABLE_ENTRIES:,}")
        codes = reservoir.input_codes[self.symbols.T, self.units]
        self.tables = self._tabulate(replace(reservoir, input_codes=codes))

    def _tabulate(self, reservoir: Reservoir) -> Levels:
        """One step of the simulator itself, from every level."""
        simulator, scale = Simulator(reservoir), 2.0 ** (reservoir.bits or 0)
        tables = np.empty((*self.symbols.shape, self.levels), np.int16)
        for choice in range(tables.shape[1]):
            states = simulator.zeros(self.levels)
            states[:, : reservoir.units] = (np.arange(self.levels)[:, None] - self.zero) / scale
            simulator.advance(states, np.full((self.levels, 1), choice))
            tables[:, choice] = simulator.public(states).T * scale + self.zero
            if (np.diff(tables[:, choice]) < 0).any():
                raise NotProvableError("in float32, a level can fall as its source's rises")
        assert 0 <= tables.min() <= tables.max() < self.levels
        return tables

    def extreme(self, pick: Pick) -> tuple[Levels, Indices]:
        """Each unit's lowest or highest level in the long run, and the length of a past that ends there."""

        def step(levels: Levels) -> Levels:
            return np.asarray(pick(self.tables[self.units, :, levels[self.sources]], axis=1))

        # Brent's method: the extremes come to repeat, though a dead band may give them a period.
        levels, time = np.full(len(self.units), self.zero, np.int16), 0
        while time < MAX_SETTLING_STEPS:
            mark, best, at = levels, levels, np.full(len(levels), time)
            for time in range(time + 1, 2 * time + 2):  # noqa: B020
                levels = step(levels)
                if np.array_equal(levels, mark):
                    return best, at
                better = pick([best, levels], axis=0) != best
                best, at = np.where(better, levels, best), np.where(better, time, at)
        raise NotProvableError(f"its levels do not settle in {MAX_SETTLING_STEPS:,} steps")

    def past(self, unit: int, length: int, pick: Pick) -> Symbols:
        """The string of this length that drives `unit` furthest: at each step, go furthest."""
        path = [unit]
        for _ in range(length - 1):
            path.append(self.sources[path[-1]])
        level, symbols = self.zero, []
        for visited in reversed(path[:length]):
            choice = pick(self.tables[visited, :, level])
            level = self.tables[visited, choice, level]
            symbols.append(self.symbols[visited, choice])
        return np.array(symbols, np.int64)

    def trace_back(self, apart: Levels, unit: int, length: int) -> tuple[Symbols, int]:
        """A string that carries a pair into `unit`, and the unit at which that pair starts."""
        low, symbols = int(apart[unit].argmax()), []
        for _ in range(length):
            source, table = self.sources[unit], self.tables[unit]
            lows = np.flatnonzero(apart[source])
            fits = (table[:, lows] == low) & (table[:, apart[source, lows]] == apart[unit, low])
            choice, pair = np.argwhere(fits)[0]
            symbols.append(self.symbols[unit, choice])
            unit, low = source, lows[pair]
        return np.array(symbols[::-1]), unit


def _require_provable(reservoir: Reservoir) -> None:
    if reservoir.bits is None:
        raise NotProvableError("its state is not quantized (bits: float32)")
    if not reservoir.recurrence.is_chain:
        raise NotProvableError("its recurrence mixes units, unlike a permutation or a delay line")
    if (reservoir.recurrence.weights < 0).any():
        raise NotProvableError("it has negative weights")
    if reservoir.leak != 1:
        raise NotProvableError("with a leak under 1, a unit also depends on its own level")
    if reservoir.largest_level == inf:
        raise NotProvableError("a linear cell with rho of 1 or more has no bound on its levels")
    if (levels := int(2 * reservoir.largest_level + 1)) > MAX_LEVELS:
        raise NotProvableError(f"a unit has {levels:,} levels, and the limit is {MAX_LEVELS:,}")


def _replayed(
    reservoir: Reservoir, pasts: tuple[Symbols, Symbols], shared: Symbols, unit: int
) -> Witness:
    simulator, values = Simulator(reservoir), []
    for past in pasts:
        state = simulator.zeros(1)
        simulator.advance(state, np.concatenate([past, shared])[None])
        values.append(float(simulator.public(state)[0, unit]))
    if values[0] == values[1]:
        raise RuntimeError("the simulator merges a pair that the proof keeps apart")
    return Witness(pasts, shared, unit, (values[0], values[1]))


def run(job: Job) -> None:
    with open_dump(job.inputs["dump"]) as dump:
        try:
            proof = prove_horizon(dump.reservoir, **job.settings)
        except NotProvableError as reason:
            job.record({"proved_horizon": None, "proof_note": str(reason)})
            return
    columns = {"proved_horizon": "inf" if proof.witness else proof.horizon, "proof_note": None}
    job.record(columns, witness=proof.witness and vars(proof.witness))
