"""Muon (Jordan et al. 2024) for convolution kernels.

torch's own takes only matrices and works in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step is made nearly orthogonal, and as large as AdamW's."""

    def __init__(self, kernels: Iterable[Tensor], lr: Tensor, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for kernel in group["params"]:
                if not self.state[kernel]:
                    self.state[kernel]["velocity"] = torch.zeros_like(kernel)
                velocity = self.state[kernel]["velocity"]
                velocity.lerp_(kernel.grad, 1 - group["momentum"])
                step = orthogonalise(kernel.grad.lerp(velocity, group["momentum"]).flatten(1))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(
                    step.view(kernel.shape) * group["lr"], alpha=0.2 * max(step.shape) ** 0.5
                )


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push a wide matrix's singular values towards 1 by a quintic Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
