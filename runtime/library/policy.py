"""How the engines run in the library: on the accurate rung, and with nothing shared by calls."""

import functools

import torch

from kernels_triton.blocked import factor_blocked
from runtime.engine import Engine

FORCED_SETTINGS = {"fast": 0}
SWITCHES = ("CHOLKIT_TOP_RUNG=kAccurate",)


def launch_queue(device: int) -> int:
    return torch._C._cuda_getCurrentRawStream(device) if device >= 0 else 0


def tile_counters(device: torch.device, *sizes: int) -> tuple[torch.Tensor, ...]:
    """Calls may overlap on two streams, and a graph's replay zeroes these again."""
    return torch.zeros(sum(sizes), dtype=torch.uint8, device=device).split_with_sizes(sizes)


def triton_engine(replay: int) -> Engine:
    """Never a graph of our own: streams would share its buffers, and captures cannot nest."""
    return functools.partial(factor_blocked, may_lift=False)
