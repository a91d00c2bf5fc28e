"""A direct call as a torch operator, which autograd, `torch.func` and the compilers can follow."""

import itertools
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch._library.effects import EffectType
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from runtime.gradient import factor_tangent, input_gradient, needs_autograd
from runtime.library.engines import FactorAndInfo
from runtime.library.outputs import check_info
from runtime.library.plans import plan_for
from runtime.library.registration import open_library, register_kernel


def _transposed_if(upper: bool, matrices: torch.Tensor) -> torch.Tensor:
    return matrices.mT if upper else matrices


def _allocate_results(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    """In a direct call's layout: a lower factor is row-major, and an upper one column-major."""
    *leading, rows, columns = range(data.dim())
    order = [*leading, columns, rows] if upper else [*leading, rows, columns]
    factor = torch.empty_permuted(data.shape, order, dtype=data.dtype, device=data.device)
    return factor, data.new_zeros(data.shape[:-2], dtype=torch.int32)


def _backend_kernel(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    if run := plan_for(data, upper, False).run:
        return run(data)
    return _allocate_results(data, upper)  # It is empty.


def _vmap_rule(
    batch: Any, in_dims: tuple[int, None], data: torch.Tensor, upper: bool
) -> tuple[FactorAndInfo, tuple[int, int]]:
    return CHOLESKY_OPERATOR(data.movedim(in_dims[0], 0), upper), (0, 0)


def _below_autograd(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    with torch._C._AutoDispatchBelowAutograd():
        results: FactorAndInfo = CHOLESKY_OPERATOR(data, upper)
    return results


class CholkitCholesky(_SingleLevelFunction):
    """One level of differentiation, as in the autograd kernel of an operator of torch's own.

    The public ways fall short: `torch.library.register_autograd` has no forward mode, and an
    `autograd.Function` that has one breaks Dynamo's graph and cannot be functionalized.
    """

    @staticmethod
    def forward(ctx: Any, data: torch.Tensor, upper: bool, modes: tuple[bool, bool]) -> Any:
        # `apply` has turned both modes off, but the enclosing levels of `torch.func` need them.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            factor, info = _below_autograd(data, upper)
        ctx.upper = upper
        ctx.mark_non_differentiable(info)
        ctx.save_for_backward(factor)
        ctx.save_for_forward(factor)
        return factor, info

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        lower = _transposed_if(ctx.upper, ctx.saved_tensors[0])
        return input_gradient(lower, _transposed_if(ctx.upper, gradients[0])), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> tuple[torch.Tensor, None]:
        with forward_ad._set_fwd_grad_enabled(True):  # For an enclosing `jvp`.
            lower = _transposed_if(ctx.upper, ctx.saved_tensors[0])
            return _transposed_if(ctx.upper, factor_tangent(lower, tangents[0])), None


def _autograd_kernel(data: torch.Tensor, upper: bool) -> FactorAndInfo:
    if not needs_autograd(data):
        return _below_autograd(data, upper)
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    function: Any = CholkitCholesky
    with enable_single_level_autograd_function():
        results: FactorAndInfo = function.apply(data, upper, modes)
    return results


def _free_namespace() -> str:
    """Several copies of this module may share a process."""
    names = itertools.chain(["cholkit"], map("cholkit_{}".format, itertools.count(2)))
    return next(name for name in names if not hasattr(getattr(torch.ops, name), "cholesky_ex"))


def _define_cholesky(library: Any) -> Any:
    # The results' strides do not depend on the input's, so Inductor may choose those.
    tags = torch.Tag.flexible_layout, torch.Tag.pt2_compliant_tag
    library.define("cholesky_ex(Tensor data, bool upper) -> (Tensor, Tensor)", tags=tags)
    operator = getattr(torch.ops, library.ns).cholesky_ex.default
    register_kernel(library, "cholesky_ex", "CompositeExplicitAutograd", _backend_kernel)
    register_kernel(library, "cholesky_ex", "Autograd", _autograd_kernel)
    torch.library.register_fake(operator, _allocate_results, lib=library)
    torch.library.register_vmap(operator, _vmap_rule, lib=library)
    return operator


def _define_check(library: Any) -> Any:
    """`check_info` for compiled graphs, from which torch 2.11 drops its own check as dead code."""
    library.define("check_info(Tensor info) -> ()", tags=torch.Tag.cudagraph_unsafe)
    operator = getattr(torch.ops, library.ns).check_info.default
    register_kernel(library, "check_info", "CompositeExplicitAutograd", check_info)
    torch.library.register_fake(operator, lambda info: None, lib=library)
    torch.library.register_vmap(operator, lambda _, dims, info: (operator(info), None), lib=library)
    library._register_effectful_op(operator.name(), EffectType.ORDERED)
    return operator


_OPERATORS = open_library(_free_namespace(), "FRAGMENT")
CHOLESKY_OPERATOR, CHECK_OPERATOR = _define_cholesky(_OPERATORS), _define_check(_OPERATORS)
