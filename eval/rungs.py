"""Which rung of cholkit's precision ladder made each factor, by the marks that it left there."""

import torch
from torch import Tensor

# These three follow ladder.cuh and fragment.cuh in kernels_cu/common.
BLOCK = 16
LIFT_PER_ROW = 4 * 2.0**-23
MAX_LIFT = 2e-4

BITS_BEYOND_FP16 = 0x1FFF
# Between a rounding to FP16, 2^-11, and the few roundings to FP32 of an accurate solve.
ROUNDING_ERROR = 2.0**-18


def count_rungs(matrices: Tensor, factors: Tensor) -> dict[str, int]:
    """How many matrices ended on each rung. Those whose marks cannot tell are `unclear`."""
    marks = {"failed": ~factors.diagonal(0, 1, 2).isfinite().all(1)}
    # A single block is never rounded, and its lift is hardly more than a square root's error.
    if matrices.shape[-1] > BLOCK:
        marks["lifted"] = _is_lifted(matrices, factors)
        solved = factors[:, BLOCK:, :BLOCK].contiguous()
        marks["accurate"] = (solved.view(torch.int32) & BITS_BEYOND_FP16 != 0).flatten(1).any(1)
        marks["fast"] = _is_rounded(matrices, factors)

    # The first mark that a matrix bears decides.
    counts = {}
    undecided = torch.ones_like(marks["failed"])
    for rung, marked in marks.items():
        counts[rung] = int((marked & undecided).sum())
        undecided &= ~marked
    counts["unclear"] = int(undecided.sum())
    order = ("fast", "accurate", "lifted", "failed", "unclear")
    return {rung: counts[rung] for rung in order if counts.get(rung)}


def _is_lifted(matrices: Tensor, factors: Tensor) -> Tensor:
    lift = min(LIFT_PER_ROW * matrices.shape[-1], MAX_LIFT)
    return factors[:, 0, 0].double().square() / matrices[:, 0, 0] > 1 + lift / 2


def _is_rounded(matrices: Tensor, factors: Tensor) -> Tensor:
    """Zeros and small integers fit FP16 on any rung, so only an error proves a rounding."""
    pivot, solved = factors[:, :BLOCK, :BLOCK].double(), factors[:, BLOCK:, :BLOCK].double()
    error = (solved @ pivot.mT - matrices[:, BLOCK:, :BLOCK]).abs()
    return (error > ROUNDING_ERROR * (solved.abs() @ pivot.abs().mT)).flatten(1).any(1)
