"""From a tensor's shape and layout to what factors it. The choice is made once for each."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch

from runtime.dispatch import Dispatcher
from runtime.embedded import WITH_CUDA
from runtime.library.engines import (
    FactorAndInfo,
    run_dataflow,
    run_small,
    run_torch,
    run_triton,
    run_wide,
)
from runtime.library.layout import Layout, Sizes, layout_of
from runtime.policy import Policy
from runtime.tensors import suits_engines

if WITH_CUDA:
    from runtime.extension import build_kernels
    from runtime.library.kernels import PARTS, build_part, load_part

LARGEST_TINY, LARGEST_RESIDENT = 16, 320

# Why the CUDA kernels do not serve a call.
UNSUITED = "our kernels serve float32 on a GPU"
NO_CUDA_ROUTE = "this card's route table names no CUDA engine"
UNUSABLE = "the CUDA kernels could not be built or run"
NOT_BUILT = "this file was built without the CUDA kernels"


def _current_stream(device: int) -> int:
    """As Triton's launches find it. `torch.cuda.current_stream` takes several microseconds."""
    return torch._C._cuda_getCurrentRawStream(device)


# Calls may overlap on two streams or be captured in a graph, so they share nothing.
DISPATCHER = Dispatcher(
    Policy(may_round=False, may_lift=False, queue=_current_stream, kept_counters=None)
)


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
    routed = _routed_plan(device, layout)
    if isinstance(routed, Plan):
        return routed
    if _triton_beats_torch(layout.batch, layout.n):
        reason = f"{routed}, and Triton beats torch at this shape"
        return Plan("triton", reason, functools.partial(run_triton, layout))
    run = None if like_torch else functools.partial(run_torch, layout)
    return Plan("torch", f"{routed}, and torch beats Triton at this shape", run)


def _triton_beats_torch(batch: int, n: int) -> bool:
    """On an H100 it clearly does only here. Elsewhere it loses, or gains 17% or less."""
    return 2 <= batch <= 16 and n >= 4096


def _routed_plan(device: int, layout: Layout) -> Plan | str:
    """The CUDA engine for a shape on this card, or why none can serve."""
    name, settings = DISPATCHER.route(device, layout.batch, layout.n)
    if name == "triton":
        return NO_CUDA_ROUTE
    if WITH_CUDA:
        policy = DISPATCHER.policy
        kernels = load_part("library", DISPATCHER.capability(device), device)
        if kernels is None:
            return UNUSABLE
        small = functools.partial(run_small, kernels, policy, layout)
        if layout.n <= LARGEST_TINY:
            return Plan("tiny", f"up to n = {LARGEST_TINY}, one thread holds a matrix", small)
        if layout.n <= LARGEST_RESIDENT:
            reason = f"up to n = {LARGEST_RESIDENT}, one thread block holds a matrix"
            return Plan("resident", reason, small)

        name = "dataflow" if name == "folded" else name  # The folded kernel has only the fast rung.
        engine = DISPATCHER.engine(device, name, settings)
        if engine is None:
            return UNUSABLE
        reason = f"this card's route for {layout.batch}x{layout.n}"
        if name == "wide":
            return Plan(name, reason, functools.partial(run_wide, engine, kernels, policy, layout))
        return Plan(name, reason, functools.partial(run_dataflow, engine, layout))
    return NOT_BUILT


def compile_for(capability: int) -> None:
    """Builds all of the CUDA engines for a kind of card, which need not be present."""
    if WITH_CUDA:
        for part in PARTS:
            build_part(part, capability)
        build_kernels(capability, *DISPATCHER.policy.switches)
