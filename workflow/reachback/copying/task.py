"""The copy task: L random symbols, a separator, and the same L symbols again."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

SYMBOLS = 20
SEPARATOR = SYMBOLS
TOKENS = SYMBOLS + 1  # all that the task uses of a model's vocabulary
BATCH = 32
VALIDATION_SEQUENCES = 256

# Separate random streams, so that no seed trains on the validation set.
_TRAINING, _VALIDATION = 1, 2


def draw(rng: np.random.Generator, count: int, distance: int) -> Tensor:
    """Whole sequences: (count, 2 * distance + 1)."""
    symbols = rng.integers(SYMBOLS, size=(count, distance))
    return torch.from_numpy(np.hstack([symbols, np.full((count, 1), SEPARATOR), symbols]))


def training_batches(seed: int, distance: int) -> Iterator[Tensor]:
    """Fresh sequences for every step, without end."""
    rng = np.random.default_rng([_TRAINING, seed])
    while True:
        yield draw(rng, BATCH, distance)


def validation_set(distance: int) -> Tensor:
    """The sequences on which every model and seed is scored at this distance."""
    return draw(np.random.default_rng([_VALIDATION]), VALIDATION_SEQUENCES, distance)


def copy_losses(logits: Tensor, sequences: Tensor) -> Tensor:
    """Cross-entropy, in nats, of each symbol of the second copy: (batch, distance).

    logits: (batch, distance, vocabulary), predicted from the separator onwards.
    """
    targets = sequences[:, sequences.shape[1] // 2 + 1 :]
    losses = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
    return losses.view_as(targets)
