"""The types that the leaderboard offers to a submission."""

from typing import NotRequired, TypeAlias, TypedDict

import torch

input_t: TypeAlias = torch.Tensor  # batch x n x n, float32, symmetric positive definite
output_t: TypeAlias = torch.Tensor  # the lower factors, with the input's shape, dtype and device


class TestSpec(TypedDict):
    """One case of `eval/task.yml`: the arguments that make an input."""

    batch: int
    n: int
    cond: int
    seed: int
    case: NotRequired[str]
