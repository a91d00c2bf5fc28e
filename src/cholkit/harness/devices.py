"""All that differs between a GPU and a CPU, so that one timing loop serves both."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

FLUSH_BYTES = 256 << 20
STALL_CYCLES = 20_000_000  # About 10 ms.


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool
    synchronize: Callable[[], None]
    flush_cache: Callable[[], None]
    new_event: Callable[[], Any]  # Something with the methods of `HostEvent`.
    wait_for_queue: Callable[[], None] = lambda: None  # For the queue that is timed, and no other.
    stall: Callable[[], None] = lambda: None  # Keeps that queue busy while the host goes on.

    def works(self) -> bool:
        """After an illegal access every CUDA call fails, so later cases would only repeat that."""
        try:
            self.synchronize()
        except RuntimeError:
            return False
        return True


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
    cuda: Any = torch.cuda  # Some of its functions have no annotations.
    return Device(
        cuda.get_device_name(),
        is_gpu=True,
        synchronize=cuda.synchronize,
        flush_cache=_flush_l2,
        new_event=lambda: cuda.Event(enable_timing=True),
        wait_for_queue=lambda: cuda.current_stream().synchronize(),
        stall=lambda: cuda._sleep(STALL_CYCLES),
    )


def _flush_l2() -> None:
    # Not awaited, as on the board: the host queues the first calls while the fill runs.
    torch.empty(FLUSH_BYTES // 8, dtype=torch.int64, device="cuda").fill_(42)
