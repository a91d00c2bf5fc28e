"""The backward pass, from the saved factor alone."""

from typing import Any

import torch

from runtime.engine import Engine


class DifferentiableCholesky(torch.autograd.Function):
    """Gives any way of factoring the symmetric gradient that torch's own Cholesky has."""

    @staticmethod
    def forward(ctx: Any, data: torch.Tensor, factorize: Engine) -> torch.Tensor:
        factor = factorize(data.detach()).detach()
        ctx.save_for_backward(factor)
        return factor

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        # With G the factor's gradient and P half the lower triangle of L^T G, mirrored into a
        # symmetric matrix, the input's gradient is L^-T P L^-1.
        (factor,) = ctx.saved_tensors
        lower = torch.tril(factor.mT @ gradients[0])
        inner = 0.5 * (lower + torch.tril(lower, -1).mT)
        inner = torch.linalg.solve_triangular(factor.mT, inner, upper=True)
        return torch.linalg.solve_triangular(factor, inner, upper=False, left=False), None


def factor_with_gradient(data: torch.Tensor, factorize: Engine) -> torch.Tensor:
    apply: Any = DifferentiableCholesky.apply
    factor: torch.Tensor = apply(data, factorize)
    return factor
