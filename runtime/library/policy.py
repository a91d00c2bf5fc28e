"""How the engines run in the library: on the accurate rung, and with nothing shared by calls."""

import functools

import torch

from kernels_triton.blocked import factor_blocked
from runtime.engine import Engine

FORCED_SETTINGS = {"fast": 0}


def tile_counters(device: torch.device, size: int) -> torch.Tensor:
    """Calls may overlap on two streams, and a graph's replay zeroes these again."""
    return torch.zeros(size, dtype=torch.uint8, device=device)


def triton_engine(replay: int) -> Engine:
    """Never a graph of our own: streams would share its buffers, and captures cannot nest."""
    return functools.partial(factor_blocked, may_lift=False)
