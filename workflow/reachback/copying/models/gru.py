"""A gated recurrent unit network."""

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

UNITS = 381


def cell(drive: Tensor, feedback: Tensor, old: Tensor) -> Step:
    """h' = new + update * (h - new), with new = tanh(drive + reset * feedback)."""
    reset_drive, update_drive, new_drive = drive.chunk(3, dim=1)
    reset_feedback, update_feedback, new_feedback = feedback.chunk(3, dim=1)
    reset = (reset_drive + reset_feedback).sigmoid_()
    update = (update_drive + update_feedback).sigmoid_()
    new = tanh(new_drive.addcmul(reset, new_feedback))
    gap = old - new
    hidden = new.addcmul(update, gap)

    def backward(d_hidden: Tensor, d_carry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_hidden = d_hidden + d_carry
        d_old = d_hidden * update
        d_new = through_tanh(d_hidden - d_old, new)
        d_reset = through_sigmoid(d_new * new_feedback, reset)
        d_update = through_sigmoid(d_hidden * gap, update)
        d_drive = torch.cat([d_reset, d_update, d_new], dim=1)
        return d_drive, torch.cat([d_reset, d_update, d_new * reset], dim=1), d_old

    return Step(hidden, hidden, update, backward)


class Model(RecurrentModel):
    def __init__(self) -> None:
        super().__init__(nn.GRU(EMBEDDING, UNITS, batch_first=True), cell)
