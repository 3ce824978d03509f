"""A long short-term memory network."""

import torch
from torch import Tensor, nn

from reachback.copying.models.base import EMBEDDING
from reachback.copying.models.recurrent import (
    RecurrentModel,
    Step,
    tanh,
    through_sigmoid,
    through_tanh,
)

UNITS = 325


def cell(drive: Tensor, feedback: Tensor, old: Tensor) -> Step:
    """c' = forget * c + write * new, and h' = read * tanh(c')."""
    sums = drive + feedback
    new = tanh(sums[:, 2 * UNITS : 3 * UNITS])
    write, forget, _, read = sums.sigmoid_().chunk(4, dim=1)
    memory = (forget * old).addcmul_(write, new)
    squashed = tanh(memory)

    def backward(d_hidden: Tensor, d_memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_memory = d_memory + through_tanh(d_hidden * read, squashed)
        d_write = through_sigmoid(d_memory * new, write)
        d_forget = through_sigmoid(d_memory * old, forget)
        d_new = through_tanh(d_memory * write, new)
        d_read = through_sigmoid(d_hidden * squashed, read)
        d_sums = torch.cat([d_write, d_forget, d_new, d_read], dim=1)
        return d_sums, d_sums, d_memory * forget

    return Step(read * squashed, memory, forget, backward)


class Model(RecurrentModel):
    def __init__(self) -> None:
        super().__init__(nn.LSTM(EMBEDDING, UNITS, batch_first=True), cell)
