"""Derivatives in both modes, from the saved factor alone, and the rules of `torch.func`.

They are computed in float64, which neither TF32 nor autocast touches. The TF32 settings are the
whole process's, so to switch them off for a while would race with other threads.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._C import _are_functorch_transforms_active
from torch.autograd import forward_ad

# From matrices with any leading dimensions to one result for each.
MatrixFunction = Callable[[torch.Tensor], torch.Tensor]


def needs_autograd(data: torch.Tensor) -> bool:
    """Whether it needs a gradient, or may carry a tangent or be a wrapper of `torch.func`."""
    return (
        (data.requires_grad and torch.is_grad_enabled())
        or forward_ad._current_level >= 0
        or _are_functorch_transforms_active()
    )


class DifferentiableCholesky(torch.autograd.Function):
    """Gives any way of factoring the derivatives that torch's own Cholesky has."""

    @staticmethod
    def forward(data: torch.Tensor, function: MatrixFunction) -> torch.Tensor:
        return function(data.detach()).detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(output)
        ctx.save_for_forward(output)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return input_gradient(ctx.saved_tensors[0], gradients[0]), None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> torch.Tensor:
        # Torch turns forward mode off here, for this thread, and an enclosing `jvp` would then take
        # the second derivative for zero.
        with forward_ad._set_fwd_grad_enabled(True):
            return factor_tangent(ctx.saved_tensors[0], tangents[0])

    @classmethod
    def vmap(cls, info: Any, in_dims: Any, *inputs: Any) -> tuple[torch.Tensor, int]:
        data, function = inputs
        return cls.call(data.movedim(in_dims[0], 0), function), 0

    @classmethod
    def call(cls, data: torch.Tensor, function: MatrixFunction) -> torch.Tensor:
        result: torch.Tensor = cls.apply(data, function)  # type: ignore[no-untyped-call]
        return result


def input_gradient(factor: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    factor = factor.double()
    return gradient_from_product(factor, factor.mT @ gradient.double()).to(gradient.dtype)


def gradient_from_product(factor: torch.Tensor, product: torch.Tensor) -> torch.Tensor:
    # With G the factor's gradient and P half the lower triangle of the product L^T G, mirrored
    # into a symmetric matrix, the input's gradient is L^-T P L^-1.
    inner = 0.5 * (torch.tril(product) + torch.tril(product, -1).mT)
    return _solve_both_sides(factor.mT, inner, upper=True)


def factor_tangent(factor: torch.Tensor, tangent: torch.Tensor) -> torch.Tensor:
    # With T the input's tangent and P the lower triangle of L^-1 T L^-T, its diagonal halved,
    # the factor's tangent is L P.
    factor = factor.double()
    inner = _solve_both_sides(factor, tangent.double(), upper=False)
    inner = 0.5 * (torch.tril(inner) + torch.tril(inner, -1))
    return (factor @ inner).to(tangent.dtype)


def _solve_both_sides(triangle: torch.Tensor, middle: torch.Tensor, upper: bool) -> torch.Tensor:
    """triangle^-1 middle triangle^-T."""
    middle = torch.linalg.solve_triangular(triangle, middle, upper=upper)
    middle = torch.linalg.solve_triangular(triangle.mT, middle, upper=not upper, left=False)
    return middle
