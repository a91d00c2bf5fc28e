"""What the leaderboard calls. The card's route table picks the settings for each shape."""

import torch

from cholkit.dispatch import Dispatcher
from embedded import ROUTE_TABLES
from kernel import Input, matmul


def shape_of(data: Input) -> tuple[int, int, int]:
    (m, k), n = data[0].shape, data[1].shape[1]
    return m, n, k


DISPATCHER = Dispatcher(ROUTE_TABLES, {"matmul": matmul}, shape_of)


def custom_kernel(data: Input) -> torch.Tensor:
    product: torch.Tensor = DISPATCHER(data)
    return product
