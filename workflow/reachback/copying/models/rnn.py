"""A tanh recurrent network."""

from torch import Tensor, nn

from reachback.copying.models.base import EMBEDDING
from reachback.copying.models.recurrent import RecurrentModel, Step, tanh, through_tanh

UNITS = 683


def cell(drive: Tensor, feedback: Tensor, carry: Tensor) -> Step:
    """h' = tanh(drive + feedback); nothing is carried."""
    hidden = tanh(drive + feedback)

    def backward(d_hidden: Tensor, d_carry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_sum = through_tanh(d_hidden, hidden)
        return d_sum, d_sum, d_carry

    return Step(hidden, carry, None, backward)


class Model(RecurrentModel):
    def __init__(self) -> None:
        super().__init__(nn.RNN(EMBEDDING, UNITS, batch_first=True), cell)
