"""The matrix products of the CPU shortcuts, with their gradients.

PyTorch sends float32 products to MKL, which runs at under half of oneDNN's speed on some x86
processors. These go to oneDNN there, and to PyTorch's ordinary product everywhere else.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import Function

ONEDNN = (
    torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
)


def _suits_onednn(x: Tensor) -> bool:
    return ONEDNN and x.is_cpu and x.dtype == torch.float32


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, outside autograd."""
    if not _suits_onednn(x):
        return F.linear(x, weight, bias)
    return cast(Tensor, torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], ""))


def repeated_product(weight: Tensor, rows: int) -> Callable[[Tensor, Tensor | None], Tensor]:
    """`product` with a weight that is laid out once for many calls."""
    if _suits_onednn(weight):
        weight = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
    return lambda x, bias: product(x, weight, bias)


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """grad.T @ x, summed over all leading dimensions."""
    grad, x = grad.flatten(0, -2), x.flatten(0, -2)
    # oneDNN copies a transposed left operand, so the narrower one goes there.
    if x.shape[1] < grad.shape[1]:
        return product(x.T, grad.T).T
    return product(grad.T, x.T)


def apply(function: type[Function], *arguments: object) -> Tensor:
    """`function.apply`, typed."""
    return cast(Callable[..., Tensor], function.apply)(*arguments)


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        return product(grad, weight.T), weight_gradient(grad, x), grad.flatten(0, -2).sum(0)


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """The same as `layer(x)`."""
    return apply(_Linear, x.contiguous(), layer.weight, layer.bias)


class _Convolution(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, taps: Tensor, bias: Tensor, dilation: int, keep: int
    ) -> Tensor:
        ctx.save_for_backward(x, taps)
        # For each tap that meets any input: the inputs it reads, and the first output it feeds.
        ends = range(len(x), 0, -dilation)[: len(taps)]
        ctx.spans = [(slice(max(end - keep, 0), end), max(keep - end, 0)) for end in ends]
        y = product(x[-keep:], taps[0], bias)
        for tap, (read, first) in zip(taps[1:], ctx.spans[1:], strict=False):
            y[first:] += product(x[read], tap)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, taps = ctx.saved_tensors
        grad = grad.contiguous()
        grad_x, grad_taps = torch.zeros_like(x), torch.zeros_like(taps)
        by_channel = grad.flatten(0, 1).T.contiguous().view(-1, *grad.shape[:2])  # for all taps
        for k, (read, first) in enumerate(ctx.spans):
            grad_taps[k] = product(by_channel[:, first:].flatten(1), x[read].flatten(0, 1).T)
            if ctx.needs_input_grad[0]:
                grad_x[read] += product(grad[first:], taps[k].T)
        return grad_x, grad_taps, grad.sum((0, 1)), None, None


def causal_convolution(x: Tensor, taps: Tensor, bias: Tensor, dilation: int, keep: int) -> Tensor:
    """The last `keep` rows of y[t] = bias + sum over k of taps[k] @ x[t - k * dilation].

    x: (time, batch, in), so that a shift in time is a view; taps: (kernel, out, in).
    The zeros before x[0] are never multiplied.
    """
    return apply(_Convolution, x.contiguous(), taps.contiguous(), bias, dilation, keep)
