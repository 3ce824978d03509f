"""Loops over classes: sums by class, softmax and accuracy. A negative label means none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reachback.kernels.compiler import helper, kernel
from reachback.kernels.simd import WIDTH, fma, load, maximum, splat, store

Floats = NDArray[np.float32]
Labels = NDArray[np.int32]

GROUP = 2 * WIDTH
LAGS_AT_ONCE = 3


@kernel
def add_class_sums(states: Floats, slots: Labels, sums: Floats, strip: Floats) -> None:
    """Add each state t to sums[:, slots[t, lag]] for every lag; their number is a multiple of 3.

    `sums` is (units / 32, slots, 32) and `strip` is scratch of shape (rows, 32): by 32 units and 3
    lags at a time, the sums in use stay in the L1 cache.
    """
    rows, lags = slots.shape
    for piece in range(len(sums)):
        totals = sums[piece]
        for t in range(rows):
            store(strip, t * GROUP, load(states[t], piece * GROUP))
            store(strip, t * GROUP + WIDTH, load(states[t], piece * GROUP + WIDTH))
        for first in range(0, lags, LAGS_AT_ONCE):
            for t in range(rows):
                low, high = load(strip, t * GROUP), load(strip, t * GROUP + WIDTH)
                for lag in range(LAGS_AT_ONCE):
                    at = slots[t, np.uint64(first + lag)] * GROUP
                    store(totals, at, load(totals, at) + low)
                    store(totals, at + WIDTH, load(totals, at + WIDTH) + high)


@helper
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, as a Taylor series at x / 32 squared five times."""
    x = maximum(-24.0, x) * (1 / 32)
    y = splat(1.0)
    for order in range(8, 0, -1):
        y = fma(x * (1 / order), y, 1.0)
    for _ in range(5):
        y = y * y
    return y


@kernel
def softmax_residuals(scores: Floats, labels: Labels, classes: int) -> float:
    """Turn each row of scores into softmax minus one-hot; return the summed loss in nats."""
    loss = 0.0
    for t in range(len(scores)):
        row, label = scores[t], labels[t]
        if label < 0:
            row[:] = 0
            continue
        top, right, total = row[0], row[label], np.float32(0)
        for k in range(classes):
            top = max(top, row[k])
        for k in range(0, len(row), WIDTH):
            store(row, k, _exp(load(row, k) - top))
        for k in range(classes):
            total += row[k]
        loss += np.log(total) + top - right
        for k in range(0, len(row), WIDTH):
            store(row, k, load(row, k) / total)
        row[classes:] = 0
        row[label] -= 1
    return loss


@kernel
def count_hits(scores: Floats, labels: Labels, classes: int, hits: NDArray[np.int64]) -> None:
    """For each probe p, count the rows whose label scores highest in its `classes` columns."""
    for t in range(len(scores)):
        for probe in range(len(hits)):
            label = labels[t, probe]
            if label >= 0:
                row = scores[t, probe * classes : (probe + 1) * classes]
                right, ahead = row[label], 0
                for k in range(classes):  # as argmax does, a tie goes to the first
                    ahead += (row[k] > right) | ((row[k] == right) & (k < label))
                hits[probe] += ahead == 0
