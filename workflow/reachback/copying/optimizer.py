"""AdamW with gradient clipping, as one pass over the parameters."""

from collections.abc import Iterable

import torch
from torch import nn

LEARNING_RATE = 3e-4
MAX_GRADIENT_NORM = 1.0


class ClippedAdamW:
    """`clip_grad_norm_`, then `torch.optim.AdamW` with its default betas, epsilon and decay.

    Calls that optimizer's fused kernel directly: `torch.optim` imports PyTorch's compiler, which
    takes longer than importing PyTorch.
    """

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self.parameters: list[torch.Tensor] = list(parameters)
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.count = torch.zeros((), device=self.parameters[0].device)

    def step(self, loss: torch.Tensor) -> None:
        """Take one step down this loss."""
        grads = [grad.contiguous() for grad in torch.autograd.grad(loss, self.parameters)]
        norm = torch.nn.utils.get_total_norm(grads)
        self.count += 1
        with torch.no_grad():
            torch._fused_adamw_(
                self.parameters,
                grads,
                self.means,
                self.squares,
                [],
                [self.count] * len(grads),
                lr=LEARNING_RATE,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.01,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
                grad_scale=((norm + 1e-6) / MAX_GRADIENT_NORM).clamp(min=1).float(),
            )
