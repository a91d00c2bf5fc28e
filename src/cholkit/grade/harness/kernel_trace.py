"""The GPU's work in one call, as torch's profiler records it."""

import time
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

from torch.profiler import ProfilerActivity, profile

from cholkit.grade.harness.devices import Device

# The profiler drops what falls outside its window, and the GPU's clock is not quite the host's.
MARGIN_S = 0.02


class KernelTime(TypedDict):
    name: str
    launches: int
    total_ns: float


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
