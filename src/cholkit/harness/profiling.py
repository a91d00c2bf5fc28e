"""One warmed-up call, as torch's profiler records it or as Nsight Compute is shown it."""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import torch
from torch.profiler import ProfilerActivity, profile

from cholkit.harness.devices import Device
from cholkit.harness.hooks import Arguments, Fields, Hooks, Kernel, clone

# The profiler drops what falls outside its window, and the GPU's clock is not quite the host's.
MARGIN_S = 0.02
# The first call may compile, and the second may record a graph.
WARM_UP_CALLS = 3


class KernelTime(TypedDict):
    name: str
    launches: int
    total_ns: float


def profile_case(hooks: Hooks, kernel: Kernel, case: Arguments) -> Fields:
    """A wrong output fails the case, but its kernels are still listed."""
    data = hooks.make_input(case)
    output = _warm_up(kernel, data, hooks.device)
    notes, verdict = hooks.describe_profiled(data, output), hooks.judge_profiled(data, output)
    del output  # The traced call takes its memory.
    kernels = trace_kernels(lambda: kernel(data), hooks.device)
    return {"profile": json.dumps({"kernels": kernels, **notes}), **verdict}


def show_calls(kernel: Kernel, inputs: Iterable[Any], device: Device) -> None:
    """Let Nsight Compute see one call for each input."""
    cuda: Any = torch.cuda  # These functions have no annotations.
    for data in inputs:
        cuda.empty_cache()  # Before it replays a launch, the profiler saves all allocated memory.
        _warm_up(kernel, data, device)
        with cuda.profiler.profile():
            # The report is one list of launches. This one, `spin_kernel`, opens each case there.
            cuda._sleep(1)
            kernel(data)
            device.synchronize()


def _warm_up(kernel: Kernel, data: Any, device: Device) -> Any:
    """Return the last output. The calls get clones, in case the kernel writes to its input."""
    for _ in range(WARM_UP_CALLS):
        output = kernel(clone(data))
    device.synchronize()
    return output


def trace_kernels(call: Callable[[], object], device: Device) -> list[KernelTime]:
    """Each kernel, copy and fill of the call, which finds L2 cold as a timed call does."""
    device.flush_cache()
    device.synchronize()
    # There is one cycle, so `acc_events` only silences a warning about the next.
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        time.sleep(MARGIN_S)
        call()
        device.synchronize()
        time.sleep(MARGIN_S)
    return _add_up(profiler.events() or [])


def _add_up(events: Iterable[Any]) -> list[KernelTime]:
    kernels: dict[str, KernelTime] = {}
    for event in events:
        # An annotation spans kernels, which would then count twice.
        if event.device_type.name == "CUDA" and not event.is_user_annotation:
            name = event.name
            kernel = kernels.setdefault(name, KernelTime(name=name, launches=0, total_ns=0))
            kernel["launches"] += 1
            kernel["total_ns"] += round(1e3 * event.time_range.elapsed_us())
    return list(kernels.values())
