"""All that differs between the leaderboard's file and the library."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

# From a contiguous float32 batch of matrices to their lower factors.
Engine = Callable[[torch.Tensor], torch.Tensor]
# The tile kernel's tickets and stamps, on a device and of at least these sizes in bytes.
Counters = Callable[[torch.device, int, int], tuple[torch.Tensor, ...]]


@dataclass
class Policy:
    may_round: bool  # Whether a route may start on the fast rung.
    may_lift: bool  # Whether a matrix that fails is tried again with a raised diagonal.
    queue: Callable[[int], int]  # The handle of a device's queue, for the CUDA launches.
    counters: Counters
    # What serves a route that asks for graph replay. Without it, the plain Triton engine does.
    replayed: Callable[[], Engine] | None = None

    @property
    def switches(self) -> tuple[str, ...]:
        """The macros for its build of the CUDA sources."""
        return () if self.may_lift else ("CHOLKIT_TOP_RUNG=kAccurate",)


def default_queue(device: int) -> int:
    return 0


def fresh_counters(device: torch.device, tickets: int, stamps: int) -> tuple[torch.Tensor, ...]:
    zeros = torch.zeros(tickets + stamps, dtype=torch.uint8, device=device)
    return zeros.split_with_sizes((tickets, stamps))


class KeptCounters:
    """Spares a launch that zeroes them: they carry their epoch along. For one queue only."""

    def __init__(self) -> None:
        self._kept: dict[torch.device, tuple[torch.Tensor, ...]] = {}

    def __call__(self, device: torch.device, tickets: int, stamps: int) -> tuple[torch.Tensor, ...]:
        counters = self._kept.get(device)
        if counters is None or counters[1].nbytes < stamps:
            counters = self._kept[device] = fresh_counters(device, tickets, stamps)
        return counters
