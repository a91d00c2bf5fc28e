"""A direct call of `cholesky_ex` as a torch operator."""

import functools
from typing import Any

import torch
from torch._library.effects import EffectType

from ..gradient import factor_tangent, input_gradient, needs_autograd
from .arguments import is_plain
from .differentiable import OPERATORS, Derivatives, Tensors, define_operator
from .engines import FactorAndInfo, RunFactor
from .layout import new_matrices, transposed_if
from .outputs import check_info
from .plans import plan_for
from .registration import register_kernel
from .solve_plans import solve
from .systems import Routine, new_result


def _allocate_results(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    """In a direct call's layout: a lower factor is row-major, and an upper one column-major."""
    factor = new_matrices(data, data.shape, by_columns=upper)
    return factor, data.new_zeros(data.shape[:-2], dtype=torch.int32)


def _factor_kernel(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    run: RunFactor | None = plan_for(data, upper, False).run
    return run(data) if run else _allocate_results(data, upper)  # Without one, it is empty.


def _backward_kernel(lower: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    return solve(Routine("potrf_backward", upper=False), lower, gradient)


class CholkitCholesky(Derivatives):
    @staticmethod
    def needed(result: torch.Tensor, *tensors: torch.Tensor) -> Tensors:
        return (result,)

    @staticmethod
    def gradients(ctx: Any, saved: Tensors, gradient: torch.Tensor) -> tuple[Any, ...]:
        (upper,) = ctx.options
        lower, gradient = transposed_if(upper, saved[0]), transposed_if(upper, gradient)
        if is_plain(lower) and is_plain(gradient):
            return (_backward_kernel(lower, gradient),)
        if needs_autograd(lower) or needs_autograd(gradient):
            return (input_gradient(lower, gradient),)
        return (BACKWARD_OPERATOR(lower, gradient),)

    @staticmethod
    def tangent(ctx: Any, saved: Tensors, *tangents: torch.Tensor) -> torch.Tensor:
        (upper,) = ctx.options
        return transposed_if(upper, factor_tangent(transposed_if(upper, saved[0]), tangents[0]))


def _define_check(library: Any) -> Any:
    """`check_info` for compiled graphs, from which torch 2.11 drops its own check as dead code."""
    library.define("check_info(Tensor info) -> ()", tags=torch.Tag.cudagraph_unsafe)
    operator = getattr(torch.ops, library.ns).check_info.default
    register_kernel(library, "check_info", "CompositeExplicitAutograd", check_info)
    torch.library.register_fake(operator, lambda info: None, lib=library)
    torch.library.register_vmap(operator, lambda _, dims, info: (operator(info), None), lib=library)
    library._register_effectful_op(operator.name(), EffectType.ORDERED)
    return operator


CHOLESKY_OPERATOR = define_operator(
    "cholesky_ex(Tensor data, bool upper) -> (Tensor, Tensor)",
    _factor_kernel,
    _allocate_results,
    CholkitCholesky,
)
BACKWARD_OPERATOR = define_operator(
    "cholesky_backward(Tensor lower, Tensor gradient) -> Tensor",
    _backward_kernel,
    functools.partial(new_result, "potrf_backward"),
    None,
)
CHECK_OPERATOR = _define_check(OPERATORS)
