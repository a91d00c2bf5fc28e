"""From a tensor's shape and layout to what factors it. The choice is made once for each."""

import functools

import torch

from cholkit.dispatch import Key, Plan

from ..tensors import suits_engines
from .cards import library_card
from .dispatcher import DISPATCHER
from .engines import FactorAndInfo, run_torch
from .fallback import TRITON_FAILURES, give_up, with_fallback
from .layout import Sizes, layout_of

LARGEST_TINY = 16

# A plan with no `run` tells the caller to pass the call on to torch.
UNSUITED = Plan("torch", "our kernels serve float32 on a GPU", None)


def plan_for(data: torch.Tensor, upper: bool, like_torch: bool) -> Plan:
    """For any strided tensor. `like_torch` asks for a column-major factor even if it is lower."""
    if not suits_engines(data):
        return UNSUITED
    return factor_plan(
        data.get_device(), data.dtype, data.shape, data.stride(), bool(upper), like_torch
    )


@functools.lru_cache(maxsize=4096)
def factor_plan(
    device: int, dtype: torch.dtype, shape: Sizes, strides: Sizes, upper: bool, like_torch: bool
) -> Plan:
    if len(shape) < 2 or shape[-1] != shape[-2] or 0 in shape:
        return Plan("torch", "there is no square matrix to factor", None)
    layout = layout_of(shape, strides, upper, like_torch)
    engine, reason, run = DISPATCHER.plan(Key(device, dtype, (layout.batch, layout.n), layout))
    if engine == "torch":
        return Plan(engine, reason, None if like_torch else run)

    def instead(cause: str, data: torch.Tensor) -> FactorAndInfo:
        if engine == "wide":
            TRITON_FAILURES[library_card(device)] = cause
        else:
            give_up(library_card(device), cause)
        factor_plan.cache_clear()  # First, because under `install()` torch's function comes back.
        other = plan_for(data, upper, like_torch).run or functools.partial(run_torch, layout)
        return other(data)

    if engine == "resident" and layout.n <= LARGEST_TINY:
        return Plan(
            "tiny",
            f"up to n = {LARGEST_TINY}, one thread holds a matrix",
            with_fallback(run, instead),
        )
    return Plan(engine, reason, with_fallback(run, instead))
