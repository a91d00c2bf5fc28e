"""How the engines run on the leaderboard: on one queue, so that state may outlive a call."""

import torch

from kernels_triton.blocked import factor_blocked
from runtime.engine import Engine
from runtime.replay import factor_replayed

FORCED_SETTINGS: dict[str, int] = {}  # Of the CUDA engines, whatever the route says.

SWITCHES: tuple[str, ...] = ()

_counters_by_device: dict[torch.device, tuple[torch.Tensor, ...]] = {}


def launch_queue(device: int) -> int:
    return 0


def tile_counters(device: torch.device, *sizes: int) -> tuple[torch.Tensor, ...]:
    """The tile kernel's counters. They carry its epoch from launch to launch, so they stay."""
    counters = _counters_by_device.get(device)
    if counters is None or counters[-1].nbytes < sizes[-1]:
        counters = torch.zeros(sum(sizes), dtype=torch.uint8, device=device).split_with_sizes(sizes)
        _counters_by_device[device] = counters
    return counters


def triton_engine(replay: int) -> Engine:
    # Torch ties all recording to the GPU that recorded first, and would miss another's kernels.
    return factor_replayed if replay and torch.cuda.device_count() == 1 else factor_blocked
