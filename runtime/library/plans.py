"""From a tensor's shape and layout to what factors it. The choice is made once for each."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from cholkit.routing import Choice
from runtime.embedded import WITH_CUDA
from runtime.library.cards import card_of
from runtime.library.engines import (
    POLICY,
    FactorAndInfo,
    run_dataflow,
    run_small,
    run_torch,
    run_triton,
    run_wide,
)
from runtime.library.fallback import why_given_up, with_fallback
from runtime.library.layout import Layout, Sizes, layout_of
from runtime.library.routing import routes_of
from runtime.tensors import suits_engines

if WITH_CUDA:
    from kernels_triton.panel_update import update_panel
    from kernels_triton.panel_update_sm80 import update_panel_sm80
    from runtime.cuda_engines import Launcher, dataflow, wide
    from runtime.library.kernels import load_part

LARGEST_TINY = 16

# Why the CUDA kernels do not serve a call.
UNSUITED = "our kernels serve float32 on a GPU"
NOT_BUILT = "this file was built without the CUDA kernels"


class Plan(NamedTuple):
    engine: str
    reason: str
    # From the tensor to its factor and `info`. With None, the caller passes the call on to torch.
    run: Callable[[torch.Tensor], FactorAndInfo] | None


_UNSUITED_PLAN = Plan("torch", UNSUITED, None)


def plan_for(data: torch.Tensor, upper: bool, like_torch: bool) -> Plan:
    """For any strided tensor. `like_torch` asks for a column-major factor even if it is lower."""
    if not suits_engines(data):
        return _UNSUITED_PLAN
    return _plan(data.get_device(), data.shape, data.stride(), bool(upper), like_torch)


@functools.lru_cache(maxsize=4096)
def _plan(device: int, shape: Sizes, strides: Sizes, upper: bool, like_torch: bool) -> Plan:
    if len(shape) < 2 or shape[-1] != shape[-2] or 0 in shape:
        return Plan("torch", "there is no square matrix to factor", None)
    layout = layout_of(shape, strides, upper, like_torch)
    if device < 0:
        return Plan("triton", "TRITON_INTERPRET is set", functools.partial(run_triton, layout))
    plan = _routed_plan(device, layout)
    if plan.run is None or plan.engine == "torch":
        return plan._replace(run=None if like_torch else functools.partial(run_torch, layout))
    instead = functools.partial(_factor_instead, layout)
    return plan._replace(run=with_fallback(card_of(device), plan.run, instead))


def _factor_instead(layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    _plan.cache_clear()  # First, because under `install()` torch's function comes back here.
    return run_torch(layout, data)


def _routed_plan(device: int, layout: Layout) -> Plan:
    card = card_of(device)
    if WITH_CUDA:
        if not why_given_up(card):
            choice = routes_of(card).route(layout.batch, layout.n).choice
            if plan := plan_of_choice(device, layout, choice):
                return plan
        return Plan("torch", why_given_up(card), None)
    if not card.runs_sm80_code and _triton_beats_torch(layout.batch, layout.n):
        reason = f"{NOT_BUILT}, and Triton beats torch at this shape"
        return Plan("triton", reason, functools.partial(run_triton, layout))
    return Plan("torch", NOT_BUILT, None)


def _triton_beats_torch(batch: int, n: int) -> bool:
    """On an H100 it clearly does only here. Elsewhere it loses, or gains 17% or less."""
    return 2 <= batch <= 16 and n >= 4096


def plan_of_choice(device: int, layout: Layout, choice: Choice) -> Plan | None:
    """None if its CUDA kernels cannot be had."""
    name, reason = choice.engine, f"this card's route for {layout.batch}x{layout.n}"
    if name in ("torch", "triton"):
        run = run_torch if name == "torch" else run_triton
        return Plan(name, reason, functools.partial(run, layout))
    if WITH_CUDA:
        kernels = load_part("library" if name == "resident" else "tiles", device)
        if kernels is None:
            return None
        if name == "resident":
            if layout.n > kernels.LARGEST_SMALL:
                return plan_of_choice(device, layout, Choice("dataflow", (("group", 64),)))
            small = functools.partial(run_small, kernels, layout)
            if layout.n <= LARGEST_TINY:
                return Plan("tiny", f"up to n = {LARGEST_TINY}, one thread holds a matrix", small)
            reason = f"up to n = {kernels.LARGEST_SMALL}, one thread block holds a matrix"
            return Plan(name, reason, small)

        update = update_panel_sm80 if card_of(device).runs_sm80_code else update_panel
        planned = Launcher(kernels, device, POLICY.queue, update), layout.batch, layout.n
        settings: dict[str, Any] = {"fast": 0, **dict(choice.settings)}
        if name == "dataflow":
            engine = dataflow(*planned, layout.output_by_columns, **settings)
            return Plan(name, reason, functools.partial(run_dataflow, engine, layout))
        if transposer := load_part("library", device):
            engine = wide(*planned, **settings)
            return Plan(name, reason, functools.partial(run_wide, engine, transposer, layout))
    return None
