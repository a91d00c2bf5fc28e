"""From a tensor's shape and layout to what factors it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch

from kernels_triton.failed_minor import first_failed_minors
from runtime.dispatch import Dispatcher
from runtime.embedded import WITH_CUDA
from runtime.policy import Policy
from runtime.tensors import factor_any_layout, suits_engines

if WITH_CUDA:
    from runtime.extension import build_kernels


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
    run: Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]] | None


def plan_for(data: torch.Tensor, upper: bool, like_torch: bool) -> Plan:
    """For any strided tensor. `like_torch` asks for a column-major factor even if it is lower."""
    if not suits_engines(data):
        return Plan("torch", "our kernels serve float32 on a GPU", None)
    if data.dim() < 2 or data.shape[-1] != data.shape[-2] or data.numel() == 0:
        return Plan("torch", "there is no square matrix to factor", None)
    return Plan("routed", "the route table", functools.partial(_run, upper, like_torch))


def _run(upper: bool, like_torch: bool, data: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    lower = factor_any_layout(DISPATCHER, data.detach(), upper)
    factor = lower.mT if upper else lower.mT.contiguous().mT if like_torch else lower
    return factor, first_failed_minors(lower)


def compile_for(capability: int) -> None:
    """Builds all of the CUDA engines for a kind of card, which need not be present."""
    if WITH_CUDA:
        build_kernels(capability, *DISPATCHER.policy.switches)
