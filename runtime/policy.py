"""How the engines run for the leaderboard's file, and how for the library."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

# From a contiguous float32 batch of matrices to their lower factors.
Engine = Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Policy:
    may_round: bool  # Whether a route may start on the fast rung.
    queue: Callable[[int], int]  # The handle of a device's queue, for the CUDA launches.
    # What serves a route that asks for graph replay. Without it, the plain Triton engine does.
    replayed: Callable[[], Engine] | None = None


def default_queue(device: int) -> int:
    return 0
