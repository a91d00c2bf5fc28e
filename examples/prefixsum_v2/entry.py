"""What the leaderboard calls. The card's route table picks a tile shape for each size."""

import torch

from cholkit.dispatch import Dispatcher
from embedded import ROUTE_TABLES
from kernel import Input, scan


def shape_of(data: Input) -> tuple[int]:
    return (max(data[0].numel(), 1),)  # A table's sizes start at 1.


DISPATCHER = Dispatcher(ROUTE_TABLES, {"scan": scan}, shape_of)


def custom_kernel(data: Input) -> torch.Tensor:
    sums: torch.Tensor = DISPATCHER(data)
    return sums
