"""Following pairs of levels that are still apart along a chain of units."""

import numpy as np
from numpy.typing import NDArray

from reachback.kernels.compiler import kernel

Levels = NDArray[np.int16]


@kernel
def follow(
    tables: Levels, sources: NDArray[np.int64], due: NDArray[np.int64], old: Levels, new: Levels
) -> None:
    """Write to new[n] the pairs that one more symbol, any symbol, leaves apart at unit due[n].

    tables[unit, input, level] is the unit's next level, given its source's. old[unit, a] = b says
    that the pair a < b is apart, and 0 that no pair starts at a. A pair inside another is dropped:
    by monotonicity, it merges no later.
    """
    for n in range(len(due)):
        table, before, after = tables[due[n]], old[sources[due[n]]], new[n]
        for a in range(len(after)):
            after[a] = 0
        for a in range(len(before)):
            if before[a]:
                for choice in range(len(table)):
                    low = table[choice, a]
                    after[low] = max(after[low], table[choice, before[a]])
        widest = 0
        for a in range(len(after)):
            if after[a] > max(a, widest):
                widest = after[a]
            else:
                after[a] = 0
