"""Fitting the logistic readout: a few passes of momentum SGD, then L-BFGS if those fall short."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from math import ceil, log, sqrt
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

from reachback.arrays import Doubles
from reachback.errors import ReachbackError
from reachback.progress import progress
from reachback.readout.gram import Gram
from reachback.readout.linear import Readout
from reachback.readout.objective import Objective
from reachback.readout.temperature import fit_temperature
from reachback.streams import BLOCKS_A_SHARE, NEXT, Block, Stream

BIT = log(2)

# SGD. A batch is one block from each of several shares.
SGD_FROM_ROWS = 100_000
LEAST_STEPS, WARM_UP_STEPS = 240, 10
RATE, MOMENTUM = 0.03, 0.85  # for a batch of 16 blocks
# Batches of a short text recur often and so add little noise: it can take fewer, longer steps.
FEW_SHARES, HASTE = 16, 1.6
BATCHES_MIXED = 8  # batches take turns, so that neighbouring text is not met in consecutive steps

# SGD's result stands if neither a Newton step nor a change of temperature promises more than this.
NEWTON_GAIN, TEMPERATURE_GAIN = 0.004 * BIT, 0.0002 * BIT
# The optimum itself overfits by about parameters / 2n nats. Chasing a sliver of that on the
# training states takes tens of passes, and raises the validation loss.
OVERFIT_SHARE = 0.03

# L-BFGS stops when this many iterations together gain less than this, or less still on few rows.
PATIENCE, LBFGS_GAIN = 5, 0.0004 * BIT
MAX_ITERATIONS = 5000


def fit_logistic(train: Stream, gram: Gram, c: float) -> tuple[Readout, int]:
    """The readout that minimises scikit-learn's objective at this C, and the passes it took."""
    if not c > 0:
        raise ReachbackError(f"the logistic readout's c must be positive, not {c}")
    objective = Objective(train, gram, c)
    unigram = float(entr(gram.counts[NEXT] / train.rows).sum())
    z, passes, loss, settled = np.zeros(objective.shape), 0, np.inf, False
    if train.rows >= SGD_FROM_ROWS:
        z, passes = _descend(objective)
        loss, gradient = objective.exact(z)
        readout, weights = objective.model(z)
        passes += 1
        if not loss < unigram:
            z = np.zeros(objective.shape)
        elif np.vdot(gradient, gradient) / 2 < NEWTON_GAIN:
            _, gain = fit_temperature(train, readout, objective.penalty(weights))
            overfit = z.size / (2 * train.rows) * min(1, loss)
            settled = gain < max(TEMPERATURE_GAIN, OVERFIT_SHARE * overfit)
    if not settled:
        z, loss, more = _polish(objective, z)
        passes += more
    if not loss <= unigram + 1e-3:  # the margin is for states that say nothing of the text
        raise ReachbackError(
            f"the logistic readout diverged: its training loss is {loss / BIT:.4f} bits, "
            f"and the unigram entropy is {unigram / BIT:.4f}"
        )
    return objective.model(z)[0], passes


def _descend(objective: Objective) -> tuple[Doubles, int]:
    """Nesterov momentum, at a rate that falls quadratically to zero."""
    train = objective.train
    batches = ceil(train.shares / np.clip(train.shares / 8, 8, 16))
    haste = HASTE if train.shares <= FEW_SHARES else 1
    passes = max(2, ceil(LEAST_STEPS / haste / (batches * BLOCKS_A_SHARE)))
    steps = passes * batches * BLOCKS_A_SHARE
    peak = RATE * sqrt(haste * train.shares / batches / 16)
    z, velocity = np.zeros(objective.shape), np.zeros(objective.shape)
    with ThreadPoolExecutor(train.threads) as pool:
        apply = pool.map if train.threads > 1 else map
        for step, batch in enumerate(progress(_batches(train, batches, passes), steps, "logistic")):
            readout, weights = objective.model(z + MOMENTUM * velocity)
            parts = apply(partial(objective.sums, readout), batch)
            rate = peak * min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / steps) ** 2
            velocity = MOMENTUM * velocity - rate * objective.estimate(weights, parts)[1]
            z += velocity
    return z, passes


def _batches(train: Stream, batches: int, passes: int) -> Iterator[list[Iterator[Block]]]:
    rng = np.random.default_rng(0)
    for _ in range(passes):
        dealt = np.array_split(rng.permutation(train.shares), batches)
        for first in range(0, batches, BATCHES_MIXED):
            mixed = dealt[first : first + BATCHES_MIXED]
            opened = [[train.blocks(int(share)) for share in shares] for shares in mixed]
            for _ in range(BLOCKS_A_SHARE):
                for shares in opened:
                    yield [islice(blocks, 1) for blocks in shares]


def _polish(objective: Objective, z: Doubles) -> tuple[Doubles, float, int]:
    enough = LBFGS_GAIN * min(1, objective.train.rows / (2 * SGD_FROM_ROWS))
    losses: list[float] = []

    def flat(point: Doubles) -> tuple[float, Doubles]:
        loss, gradient = objective.exact(point.reshape(z.shape))
        return loss, gradient.ravel()

    def stop_if_level(intermediate_result: Any) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > PATIENCE and losses[-PATIENCE - 1] - losses[-1] < enough:
            raise StopIteration

    options = {"maxiter": MAX_ITERATIONS, "ftol": 0, "gtol": 0, "maxls": 10}
    result = minimize(
        flat, z.ravel(), jac=True, method="L-BFGS-B", callback=stop_if_level, options=options
    )
    if result.nit >= MAX_ITERATIONS:
        raise ReachbackError("the logistic readout did not converge: lower its c")
    return result.x.reshape(z.shape), float(result.fun), result.nfev
