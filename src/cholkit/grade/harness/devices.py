"""All that differs between a GPU and a CPU, so that one timing loop serves both."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

FLUSH_BYTES = 256 << 20


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool
    synchronize: Callable[[], None]
    flush_cache: Callable[[], None]
    new_event: Callable[[], Any]  # Something with the methods of `HostEvent`.


class HostEvent:
    """A CUDA event's interface on the host's clock."""

    seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "HostEvent") -> float:
        """Milliseconds from this event to `end`."""
        return (end.seconds - self.seconds) * 1e3


CPU = Device("CPU", False, lambda: None, lambda: None, HostEvent)


def find_device() -> Device:
    if not torch.cuda.is_available():
        return CPU
    return Device(torch.cuda.get_device_name(), True, torch.cuda.synchronize, _flush_l2, _gpu_event)


def _flush_l2() -> None:
    # Not awaited, as on the board: the host queues the first calls while the fill runs.
    torch.empty(FLUSH_BYTES // 8, dtype=torch.int64, device="cuda").fill_(42)


def _gpu_event() -> Any:
    event_type: Any = torch.cuda.Event  # Its constructor has no annotations.
    return event_type(enable_timing=True)
