"""What the one-layer recurrent models share: backpropagation through time, written out."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import Function

from reachback.copying.models.base import CopyModel
from reachback.copying.products import apply, repeated_product, weight_gradient

# (gradient of the output, the output) -> gradient of the input
through_sigmoid: Callable[[Tensor, Tensor], Tensor] = torch.ops.aten.sigmoid_backward.default
through_tanh: Callable[[Tensor, Tensor], Tensor] = torch.ops.aten.tanh_backward.default


def tanh(x: Tensor) -> Tensor:
    """By way of the sigmoid, whose CPU kernel is several times faster."""
    return (x + x).sigmoid_().sub_(0.5).mul_(2)


class Step(NamedTuple):
    """One time step of a cell; tensors are (batch, units)."""

    hidden: Tensor
    carry: Tensor  # what reaches the next step without passing through W_hh
    gate: Tensor | None  # the share of its old carry that each unit kept
    # gradients of (hidden, carry) -> gradients of (drive, feedback, old carry)
    backward: Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


Cell = Callable[[Tensor, Tensor, Tensor], Step]
"""(drive = W_ih x + b_ih, feedback = W_hh h + b_hh, old carry) -> the step."""


def _unroll(
    cell: Cell, tokens: Tensor, drives: Tensor, w_hh: Tensor, b_hh: Tensor
) -> Iterator[Step]:
    """tokens: (time, batch); drives: one row for each token."""
    feedback = repeated_product(w_hh, tokens.shape[1])
    hidden = carry = drives.new_zeros(tokens.shape[1], w_hh.shape[1])
    for token in tokens:
        step = cell(drives.index_select(0, token), feedback(hidden, b_hh), carry)
        hidden, carry = step.hidden, step.carry
        yield step


class _Recurrence(Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Cell, tokens: Tensor, drives: Tensor, w_hh: Tensor, b_hh: Tensor, keep: int
    ) -> Tensor:
        ctx.save_for_backward(tokens, drives, w_hh)
        ctx.steps = list(_unroll(cell, tokens, drives, w_hh, b_hh))
        return torch.stack([step.hidden for step in ctx.steps[-keep:]])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor, Tensor, Tensor, None]:
        tokens, drives, w_hh = ctx.saved_tensors
        through_feedback = repeated_product(w_hh.T, tokens.shape[1])
        d_outputs = list(grad)
        d_hidden = d_carry = zeros = grad.new_zeros(grad.shape[1:])
        d_drives = torch.zeros_like(drives)
        d_feedbacks = drives.new_empty(*tokens.shape, drives.shape[1])
        for t in reversed(range(len(tokens))):
            if d_outputs:
                d_hidden = d_hidden + d_outputs.pop()
            d_drive, d_feedback, d_carry = ctx.steps[t].backward(d_hidden, d_carry)
            d_drives.index_add_(0, tokens[t], d_drive)
            d_feedbacks[t] = d_feedback
            d_hidden = through_feedback(d_feedback, None)
        # One large product for the whole sequence, rather than a small one at every step.
        before = torch.stack([zeros, *(step.hidden for step in ctx.steps[:-1])])
        d_w_hh = weight_gradient(d_feedbacks, before)
        return None, None, d_drives, d_w_hh, d_feedbacks.sum((0, 1)), None


class RecurrentModel(CopyModel):
    """PyTorch's layer is the plain model; `cell` spells out its equations for the shortcut."""

    def __init__(self, layer: nn.RNNBase, cell: Cell) -> None:
        super().__init__(layer.hidden_size)
        self.layer, self.cell = layer, cell

    def body(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.layer(x)[0]
        return hidden

    def _operands(self, tokens: Tensor) -> tuple[Cell, Tensor, Tensor, Tensor, Tensor]:
        w_ih, w_hh, b_ih, b_hh = self.layer.parameters()
        drives = F.linear(self.task_embeddings, w_ih, b_ih)
        return self.cell, tokens.T.contiguous(), drives, w_hh, b_hh

    def shortcut(self, tokens: Tensor, keep: int) -> Tensor:
        return apply(_Recurrence, *self._operands(tokens), keep).transpose(0, 1)

    def retention(self, tokens: Tensor) -> Tensor | None:
        gates = []
        with torch.no_grad():
            for step in _unroll(*self._operands(tokens)):
                if step.gate is None:
                    return None
                gates.append(step.gate.mean(0))
        return torch.stack(gates).mean(0)
