"""What the leaderboard calls."""

import torch

from vectorsum.reduce import sum_into


def custom_kernel(data: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
    values, output = data
    sum_into(values.contiguous(), output)
    # The board hands over a buffer of shape (1,), but its checker wants a scalar.
    return output.view(())
