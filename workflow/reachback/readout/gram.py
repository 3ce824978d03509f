"""The Gram matrix of the training states, and its sums by class: all that ridge needs."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reachback import store
from reachback.arrays import Doubles, aligned_zeros, padded, row_stride
from reachback.errors import ReachbackError
from reachback.kernels import products
from reachback.kernels.classes import GROUP, LAGS_AT_ONCE, add_class_sums
from reachback.reservoir.dump import open_dump
from reachback.streams import NEXT, SHARE_ROWS, Block, Stream
from reachback.study.job import Job

# Lags summed in one pass: enough for most reservoirs' curves, fewer for a large alphabet.
MOST_LAGS = 20
MOST_COLUMNS = 2048


def lags_a_pass(classes: int) -> int:
    return max(1, min(MOST_LAGS, MOST_COLUMNS // classes))


@dataclass(frozen=True)
class Gram:
    """Statistics of n training states X, centred on their mean, and one-hot targets Y by lag."""

    rows: int
    mean: Doubles  # (units,)
    eigenvalues: Doubles  # (units,), of X'X
    eigenvectors: Doubles  # (units, units)
    cross: Doubles  # (lags, classes, units): Y'X for lags 0, 1, ...
    counts: Doubles  # (lags, classes)

    def ridge(self, cross: Doubles, counts: Doubles, penalty: float) -> tuple[Doubles, Doubles]:
        """Weights (units, targets) and intercepts that minimise |Y - XW - b|^2 + penalty |W|^2."""
        if not penalty > 0:
            raise ReachbackError(f"the ridge penalty must be positive, not {penalty}")
        rotated = self.eigenvectors.T @ cross.reshape(-1, len(self.mean)).T
        weights = self.eigenvectors @ (rotated / (self.eigenvalues[:, None] + penalty))
        return weights, counts.ravel() / self.rows - self.mean @ weights

    @classmethod
    def load(cls, path: Path) -> Self:
        with store.open_file(path, "gram") as file:
            return cls(**{field.name: file[field.name][()] for field in fields(cls)})


def gram_of(train: Stream, last_lag: int) -> Gram:
    """One pass over `train`. For states on a grid the sums are exact, being of integers."""
    units, size = train.units, padded(train.units)
    packing = products.exact_packing(train.largest_level, SHARE_ROWS)
    sums = _ClassSums(train, range(NEXT, last_lag + 1))

    def work(blocks: Iterator[Block]) -> tuple[NDArray[Any], Any]:
        square = aligned_zeros(size, row_stride(units), dtype=np.int32)
        panels = aligned_zeros(
            size // products.PANEL, products.DEPTH, products.PANEL, dtype=np.int32
        )
        part = sums.blank()
        for block in blocks:
            products.add_gram(block.states, packing, train.scale, panels, square)
            sums.add_block(part, block)
        return (square.view(np.float32) if packing == 1 else square)[:units, :units], part

    gram = np.zeros((units, units))
    for square, part in train.map(work, "Gram matrix"):
        gram += square
        sums.add(part)
    total = sums.totals()[NEXT].sum(axis=0)
    if packing == 4:
        gram -= products.BYTE_OFFSET * train.scale * total[:, None]
    if packing > 1:
        gram /= train.scale**2
    mean = total / train.rows
    gram -= np.outer(total, mean)
    if not np.isfinite(gram).all():
        raise ReachbackError("the states are too large for float32: scale them down")
    eigenvalues, eigenvectors = np.linalg.eigh(gram, UPLO="L")
    # A negative eigenvalue shows the size of the rounding noise, and none under that is real.
    eigenvalues = eigenvalues.clip(min=max(0, -2 * eigenvalues[0]))
    return Gram(train.rows, mean, eigenvalues, eigenvectors, *sums.centred(mean))


def cross_products(train: Stream, gram: Gram, lags: range) -> tuple[Doubles, Doubles]:
    """`Gram.cross` and `Gram.counts` for further lags, at the cost of another pass."""
    sums = _ClassSums(train, lags)

    def work(blocks: Iterator[Block]) -> Any:
        part = sums.blank()
        for block in blocks:
            sums.add_block(part, block)
        return part

    for part in train.map(work, f"sums for lags {lags[0]} to {lags[-1]}"):
        sums.add(part)
    return sums.centred(gram.mean)


class _ClassSums:
    """For each lag, the sum of the states by the symbol that far back. Class -1 is no symbol."""

    def __init__(self, stream: Stream, lags: range) -> None:
        self.stream, self.wanted = stream, len(lags)
        self.lags = range(lags.start, lags.stop + -len(lags) % LAGS_AT_ONCE)
        self.offsets = (1 + np.arange(len(self.lags)) * (stream.classes + 1)).astype(np.int32)
        slots = len(self.lags) * (stream.classes + 1)
        self.sums = np.zeros((padded(stream.units) // GROUP, slots, GROUP))
        self.counts = np.zeros(slots)

    def blank(self) -> tuple[NDArray[Any], Doubles]:
        return aligned_zeros(*self.sums.shape), np.zeros_like(self.counts)

    def add_block(self, part: tuple[NDArray[Any], Doubles], block: Block) -> None:
        slots = self.stream.labels(block.times, self.lags) + self.offsets
        add_class_sums(block.states, slots, part[0], aligned_zeros(len(slots), GROUP))
        part[1][:] += np.bincount(slots.ravel(), minlength=len(self.counts))

    def add(self, part: tuple[NDArray[Any], Doubles]) -> None:
        self.sums += part[0]
        self.counts += part[1]

    def totals(self) -> Doubles:
        by_unit = self.sums.swapaxes(0, 1).reshape(len(self.lags), self.stream.classes + 1, -1)
        return by_unit[: self.wanted, 1:, : self.stream.units]

    def centred(self, mean: Doubles) -> tuple[Doubles, Doubles]:
        counts = self.counts.reshape(len(self.lags), -1)[: self.wanted, 1:]
        return self.totals() - counts[..., None] * mean, counts


def run(job: Job) -> None:
    with open_dump(job.inputs["dump"]) as dump:
        train = dump.stream("train", job.threads)
        gram = gram_of(train, lags_a_pass(train.classes))
    with store.create(job.outputs["result"], "gram", job.provenance) as file:
        file.update(vars(gram))
