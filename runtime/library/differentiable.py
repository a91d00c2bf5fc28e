"""Defines operators of our own, which autograd, `torch.func` and the compilers can follow."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ..gradient import needs_autograd
from .registration import open_library, register_kernel

Tensors = tuple[torch.Tensor, ...]


def _free_namespace() -> str:
    """Several copies of this module may share a process."""
    names = itertools.chain(["cholkit"], map("cholkit_{}".format, itertools.count(2)))
    return next(name for name in names if not hasattr(getattr(torch.ops, name), "cholesky_ex"))


OPERATORS = open_library(_free_namespace(), "FRAGMENT")


class Derivatives(_SingleLevelFunction):
    """One level of differentiation, as in the autograd kernel of an operator of torch's own.

    The public ways fall short: `torch.library.register_autograd` has no forward mode, and an
    `autograd.Function` that has one breaks Dynamo's graph and cannot be functionalized.

    The operator takes tensors and then options, and its first result is the differentiable one.
    """

    @staticmethod
    def needed(result: torch.Tensor, *tensors: torch.Tensor) -> Tensors:
        """What the two rules below get as `saved`."""
        raise NotImplementedError

    @staticmethod
    def gradients(ctx: Any, saved: Tensors, gradient: torch.Tensor) -> tuple[Any, ...]:
        raise NotImplementedError

    @staticmethod
    def tangent(ctx: Any, saved: Tensors, *tangents: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        *tensors, (rules, operator, options, modes) = inputs
        # `apply` has turned both modes off, but the enclosing levels of `torch.func` need them.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            results = _below_autograd(operator, *tensors, *options)
        result, *others = results if isinstance(results, tuple) else [results]
        ctx.rules, ctx.options, ctx.others = rules, options, len(others)
        ctx.set_materialize_grads(len(tensors) > 1)  # For missing tangents. It costs a launch.
        ctx.mark_non_differentiable(*others)
        saved = rules.needed(result, *tensors)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[Any, ...]:
        if gradients[0] is None:
            return None, None
        return *ctx.rules.gradients(ctx, ctx.saved_tensors, gradients[0]), None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> tuple[Any, ...]:
        # An enclosing `jvp` needs forward mode. This level's own tangents must not take part.
        unpack: Any = forward_ad.unpack_dual
        saved = tuple(unpack(tensor).primal for tensor in ctx.saved_tensors)
        with forward_ad._set_fwd_grad_enabled(True):
            return ctx.rules.tangent(ctx, saved, *tangents[:-1]), *[None] * ctx.others


def define_operator(
    schema: str,
    backend: Callable[..., Any],
    allocate: Callable[..., Any],
    rules: type[Derivatives] | None,
) -> Any:
    """An operator on batches of matrices. With no `rules`, it must not be differentiated."""
    name = schema.partition("(")[0]
    # The results' strides do not depend on the inputs', so Inductor may choose those.
    OPERATORS.define(schema, tags=(torch.Tag.flexible_layout, torch.Tag.pt2_compliant_tag))
    operator = getattr(getattr(torch.ops, OPERATORS.ns), name).default
    register_kernel(OPERATORS, name, "CompositeExplicitAutograd", backend)
    torch.library.register_fake(operator, allocate, lib=OPERATORS)
    torch.library.register_vmap(operator, functools.partial(_vmap_rule, operator), lib=OPERATORS)
    if rules is not None:
        register_kernel(OPERATORS, name, "Autograd", _autograd_kernel, operator, rules)
    return operator


def _below_autograd(operator: Any, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*arguments)


def _autograd_kernel(operator: Any, rules: Any, *arguments: Any) -> Any:
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    if not any(map(needs_autograd, tensors)):
        return _below_autograd(operator, *arguments)
    modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    with enable_single_level_autograd_function():
        return rules.apply(*tensors, (rules, operator, arguments[len(tensors) :], modes))


def _vmap_rule(operator: Any, batch: Any, in_dims: Any, *arguments: Any) -> tuple[Any, int]:
    """The mapped axis goes in front of every tensor's own batch, and broadcasts like that."""
    pairs = list(zip(arguments, in_dims, strict=True))
    rank = max(each.dim() + (dim is None) for each, dim in pairs if isinstance(each, torch.Tensor))

    def in_front(tensor: torch.Tensor, dim: int) -> torch.Tensor:
        return tensor.movedim(dim, 0)[(slice(None), *[None] * (rank - tensor.dim()))]

    return operator(*(each if dim is None else in_front(each, dim) for each, dim in pairs)), 0
