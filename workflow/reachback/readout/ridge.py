"""A ridge readout of the next symbol, turned into probabilities by a fitted temperature."""

from itertools import chain, islice

import numpy as np
from scipy.optimize import minimize_scalar

from reachback.kernels.classes import softmax_residuals
from reachback.readout.gram import Gram
from reachback.readout.linear import Readout
from reachback.streams import BLOCK_ROWS, NEXT, Stream

# One number needs no more than a spread-out sample of the training scores.
SAMPLED_SCORES = 2**21
TEMPERATURES = (0.01, 1000.0)


def fit_ridge(train: Stream, gram: Gram, penalty: float) -> tuple[Readout, float]:
    """The readout with T folded in, and the T at which softmax(T scores) best fits `train`."""
    weights, intercepts = gram.ridge(gram.cross[NEXT], gram.counts[NEXT], penalty)
    plain = Readout(weights, intercepts)
    blocks = chain.from_iterable(map(train.blocks, range(train.shares)))
    sample = [
        (plain.scores(block), train.labels(block.times, [NEXT]).ravel())
        for block in islice(blocks, max(4, SAMPLED_SCORES // (BLOCK_ROWS * len(plain.intercepts))))
    ]

    def loss(log_temperature: float) -> float:
        factor = np.float32(np.exp(log_temperature))
        return sum(softmax_residuals(s * factor, labels, train.classes) for s, labels in sample)

    best = minimize_scalar(loss, bounds=np.log(TEMPERATURES), options={"xatol": 1e-3})
    temperature = float(np.exp(best.x))
    return Readout(temperature * weights, temperature * intercepts), temperature
