"""The factor on a readout's scores that gives the best probabilities."""

from itertools import chain, islice

import numpy as np
from scipy.optimize import minimize_scalar

from reachback.readout.linear import Readout, to_chances
from reachback.streams import BLOCK_ROWS, Stream

# One number needs no more than a spread-out sample of the training scores.
SAMPLED_SCORES = 2**21
TEMPERATURES = (0.01, 1000.0)


def fit_temperature(train: Stream, readout: Readout, penalty: float = 0) -> tuple[float, float]:
    """The T that minimises softmax(T scores)'s mean loss + T^2 penalty, and its gain on T = 1."""
    blocks = chain.from_iterable(map(train.blocks, range(train.shares)))
    sample = [
        (readout.scores(block), train.next_symbols(block))
        for block in islice(
            blocks, max(16, SAMPLED_SCORES // BLOCK_ROWS // len(readout.intercepts))
        )
    ]
    rows = sum(np.count_nonzero(labels >= 0) for _, labels in sample)

    def loss(log_temperature: float) -> float:
        factor = float(np.exp(log_temperature))
        total = sum(to_chances(s * factor, labels, train.classes) for s, labels in sample)
        return float(total / rows + factor**2 * penalty)

    best = minimize_scalar(loss, bounds=np.log(TEMPERATURES), options={"xatol": 1e-3})
    return float(np.exp(best.x)), loss(0) - best.fun
