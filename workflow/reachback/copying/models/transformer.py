"""A pre-norm transformer with learned positions."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from reachback.copying.models.base import EMBEDDING, CopyModel
from reachback.copying.products import linear

BLOCKS = 3
HEADS = 4
FEED_FORWARD = 512


def _attend(queries: Tensor, keys_values: Tensor) -> Tensor:
    """Causal attention for the last positions: (batch, keep, width), (batch, time, 2 * width)."""
    q, k, v = (
        part.view(*part.shape[:2], HEADS, -1).transpose(1, 2)  # (batch, head, time, width / HEADS)
        for part in (queries, *keys_values.chunk(2, dim=-1))
    )
    keep, time = q.shape[2], k.shape[2]
    past = None if keep == time else q.new_ones(keep, time, dtype=torch.bool).tril(time - keep)
    mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=past, is_causal=past is None)
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(EMBEDDING)
        self.query = nn.Linear(EMBEDDING, EMBEDDING)
        self.key_value = nn.Linear(EMBEDDING, 2 * EMBEDDING)
        self.output = nn.Linear(EMBEDDING, EMBEDDING)
        self.feed_forward_norm = nn.LayerNorm(EMBEDDING)
        self.expand = nn.Linear(EMBEDDING, FEED_FORWARD)
        self.contract = nn.Linear(FEED_FORWARD, EMBEDDING)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        y: Tensor = x + self.output(_attend(self.query(normed), self.key_value(normed)))
        update: Tensor = self.contract(F.gelu(self.expand(self.feed_forward_norm(y))))
        return y + update

    def shortcut(self, x: Tensor, keep: int) -> Tensor:
        """The last `keep` positions; the earlier ones only lend their keys and values."""
        normed = self.attention_norm(x)
        mixed = _attend(linear(self.query, normed[:, -keep:]), linear(self.key_value, normed))
        x = x[:, -keep:] + linear(self.output, mixed)
        return x + linear(self.contract, F.gelu(linear(self.expand, self.feed_forward_norm(x))))


class Model(CopyModel):
    def __init__(self, context: int) -> None:
        super().__init__(EMBEDDING)
        self.blocks = [Block() for _ in range(BLOCKS)]
        self.stack = nn.Sequential(*self.blocks)
        self.positions = nn.Embedding(context, EMBEDDING)

    def body(self, x: Tensor) -> Tensor:
        y: Tensor = self.stack(x + self.positions.weight[: x.shape[1]])
        return y

    def shortcut(self, tokens: Tensor, keep: int) -> Tensor:
        time = tokens.shape[1]
        x = self.embedding(tokens) + self.positions.weight[:time]
        for block in self.blocks[:-1]:
            x = block.shortcut(x, time)
        return self.blocks[-1].shortcut(x, keep)
