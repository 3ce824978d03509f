"""A causal convolutional network, plain or dilated: blocks of x + GELU(conv(LayerNorm(x)))."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from reachback.copying.models.base import EMBEDDING, CopyModel
from reachback.copying.products import causal_convolution
from reachback.copying.task import TOKENS


class Block(nn.Module):
    def __init__(self, channels: int, kernel: int, dilation: int, residual: bool) -> None:
        super().__init__()
        self.norm: nn.Module = nn.LayerNorm(channels)
        self.conv = nn.Conv1d(channels, channels, kernel, dilation=dilation)
        self.activation: nn.Module = nn.GELU()
        self.dilation, self.residual = dilation, residual
        self.reach = (kernel - 1) * dilation

    def forward(self, x: Tensor) -> Tensor:
        """(batch, time, channels) -> the same."""
        padded = F.pad(self.norm(x).transpose(1, 2), (self.reach, 0))
        y: Tensor = self.activation(self.conv(padded)).transpose(1, 2)
        return x + y if self.residual else y

    def shortcut(self, x: Tensor, keep: int, table: Tensor | None = None) -> Tensor:
        """The last `keep` positions: (time, batch, channels) -> (keep, batch, channels).

        With a table (tokens, channels), x holds one-hot rows of it, and the table is convolved.
        """
        weight, bias = self.conv.parameters()
        taps = weight.permute(2, 0, 1).contiguous().flip(0)  # (lag, out, in)
        signal, taps = (self.norm(x), taps) if table is None else (x, taps @ self.norm(table).T)
        y: Tensor = self.activation(causal_convolution(signal, taps, bias, self.dilation, keep))
        if not self.residual:
            return y
        return y + (x[-keep:] if table is None else x[-keep:] @ table)


class Model(CopyModel):
    def __init__(
        self, channels: int, kernel: int, dilations: Sequence[int], residual: bool
    ) -> None:
        super().__init__(channels)
        self.projection = nn.Linear(EMBEDDING, channels)
        self.blocks = [Block(channels, kernel, dilation, residual) for dilation in dilations]
        self.stack = nn.Sequential(*self.blocks)

    def body(self, x: Tensor) -> Tensor:
        y: Tensor = self.stack(self.projection(x))
        return y

    def shortcut(self, tokens: Tensor, keep: int) -> Tensor:
        """Computes only the cone of positions that feeds the last `keep`."""
        cone = keep + sum(block.reach for block in self.blocks)
        table = self.projection(self.task_embeddings)
        x = F.one_hot(tokens.T[-cone:], TOKENS).to(table.dtype)  # (time, batch, TOKENS)
        for depth, block in enumerate(self.blocks):
            cone -= block.reach
            x = block.shortcut(x, min(cone, len(x)), None if depth else table)
        return x.transpose(0, 1)
