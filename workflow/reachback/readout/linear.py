"""A linear readout, applied to blocks of states."""

from collections.abc import Iterator

import numpy as np

from reachback.arrays import Doubles, Floats, aligned, aligned_zeros, padded
from reachback.kernels.classes import softmax_residuals
from reachback.kernels.products import add_product
from reachback.streams import NEXT, Block, Stream


class Readout:
    """scores = states @ weights + intercepts, in float32, padded for the kernels."""

    def __init__(self, weights: Doubles | Floats, intercepts: Doubles | Floats) -> None:
        units, self.outputs = weights.shape
        self.weights = aligned(weights, padded(units), padded(self.outputs))
        self.intercepts = aligned(intercepts, padded(self.outputs))
        self.intercepts[self.outputs :] = -np.inf  # so that padding has no share in a softmax

    def scores(self, block: Block) -> Floats:
        scores = aligned_zeros(len(block.times), len(self.intercepts))
        add_product(block.states, False, self.weights, scores)
        scores += self.intercepts
        return scores

    def residuals(self, stream: Stream, block: Block) -> tuple[float, Floats]:
        """The block's summed loss in nats on the next symbol, and softmax minus one-hot."""
        scores, labels = self.scores(block), stream.labels(block.times, [NEXT]).ravel()
        return softmax_residuals(scores, labels), scores


def bits_per_symbol(stream: Stream, readouts: list[Readout], label: str) -> list[float]:
    """Each readout's mean cross-entropy on the next symbol, in one pass."""

    def work(blocks: Iterator[Block]) -> Doubles:
        losses = [[r.residuals(stream, block)[0] for r in readouts] for block in blocks]
        return np.asarray(np.sum(losses, axis=0))

    totals = np.sum(list(stream.map(work, label)), axis=0)
    return list(map(float, totals / stream.rows / np.log(2)))
