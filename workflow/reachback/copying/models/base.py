"""What all models share: embedding, body, LayerNorm, head."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from reachback.copying.products import linear
from reachback.copying.task import TOKENS

VOCABULARY = 100
EMBEDDING = 128


class CopyModel(nn.Module):
    """A next-token predictor. A model defines `body`, and may define a faster `shortcut`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, EMBEDDING)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY)

    def body(self, x: Tensor) -> Tensor:
        """(batch, time, EMBEDDING) -> (batch, time, width), in PyTorch's own layers."""
        raise NotImplementedError

    def shortcut(self, tokens: Tensor, keep: int) -> Tensor:
        """The body's last `keep` positions, by any faster route: (batch, keep, width)."""
        return self.body(self.embedding(tokens))[:, -keep:]

    def forward(self, tokens: Tensor) -> Tensor:
        """The plain model: (batch, time) -> logits (batch, time, VOCABULARY)."""
        logits: Tensor = self.head(self.norm(self.body(self.embedding(tokens))))
        return logits

    def scored_logits(self, sequences: Tensor) -> Tensor:
        """The predictions of the second copy: (batch, distance, VOCABULARY)."""
        tokens, distance = sequences[:, :-1], sequences.shape[1] // 2
        if not tokens.is_cpu:  # a GPU is bound by kernel launches, of which shortcuts make more
            return self.forward(tokens)[:, -distance:]
        return linear(self.head, self.norm(self.shortcut(tokens, distance)))

    def retention(self, tokens: Tensor) -> Tensor | None:
        """Each unit's mean gate on its old state, (width,); None for a model without gates."""
        return None

    @property
    def task_embeddings(self) -> Tensor:
        """(TOKENS, EMBEDDING): all that a first layer can see, so its outputs fit in a table."""
        return self.embedding.weight[:TOKENS]


def build(blueprint: Mapping[str, Any], seed: int) -> CopyModel:
    """A freshly initialised model, from `Shape.blueprint`: the same on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model: CopyModel = import_module(blueprint["module"]).Model(**blueprint["arguments"])
    return model
