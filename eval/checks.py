"""What makes a result right: the board's checks on a factor, and ours on who owns which memory.

Each check takes all the calls of a repeat and waits for the device once.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor

from cholkit.harness.hooks import CheckError, check_plain

FLOAT32 = torch.finfo(torch.float32)
# Both limits are in units: multiples of n * eps * norm(A).
UPPER_LIMIT = 8
RESIDUAL_LIMIT = 20


class ResidualError(CheckError):
    """The residual is over the limit, by a figure that a report may want."""

    def __init__(self, units: float) -> None:
        super().__init__(f"L L^T - A is {units:.3g} units; the limit is {RESIDUAL_LIMIT}")
        self.units = units


def check_factors(matrices: Sequence[Tensor], factors: Sequence[Tensor]) -> float:
    """Apply the board's checks to each pair, and return the worst residual in units."""
    pairs = list(zip(matrices, factors, strict=True))
    for matrix, factor in pairs:
        check_form(matrix, factor)
    with torch.no_grad(), without_tf32():
        measures: list[list[float]] = torch.stack([_measure(*pair) for pair in pairs]).tolist()
    for finite, upper, lowest_pivot, residual in measures:
        if not finite:
            raise CheckError("the output holds NaN or Inf")
        if upper > UPPER_LIMIT:
            raise CheckError(f"the upper triangle is {upper:.3g} units; the limit is {UPPER_LIMIT}")
        if lowest_pivot <= 0:
            raise CheckError(f"the diagonal must be positive, but holds {lowest_pivot:.3g}")
        if not residual <= RESIDUAL_LIMIT:  # An overflow in the product gives NaN.
            raise ResidualError(residual)
    return max(residual for *_, residual in measures)


def frobenius_residual(matrices: Sequence[Tensor], factors: Sequence[Tensor]) -> float:
    """The worst matrix's norm(L L^T - A) / norm(A), in the Frobenius norm."""
    norm = torch.linalg.matrix_norm
    with torch.no_grad(), without_tf32():
        ratios = [
            (norm((factor @ factor.mT).sub_(matrix)) / norm(matrix).clamp_min(FLOAT32.tiny)).amax()
            for matrix, factor in zip(matrices, factors, strict=True)
        ]
    worst = torch.stack(ratios).amax().item()
    return math.inf if math.isnan(worst) else worst  # An overflow must not compare as small.


def check_form(matrix: Tensor, factor: object) -> None:
    """Require a plain tensor of the input's shape, dtype and device."""
    check_plain(factor)
    if not isinstance(factor, Tensor):
        raise CheckError(f"the output is a {type(factor).__name__}, not a tensor")
    for name in ("shape", "dtype", "device"):
        found, wanted = getattr(factor, name), getattr(matrix, name)
        if found != wanted:
            raise CheckError(f"the output's {name} is {found}, not {wanted}")


def check_unchanged(originals: Sequence[Tensor], given: Sequence[Tensor]) -> None:
    """Require that the tensors given to the kernel still hold the bits of the originals."""
    changed = [
        (before.view(torch.int32) != after.view(torch.int32)).any()
        for before, after in zip(originals, given, strict=True)
    ]
    if torch.stack(changed).any():
        raise CheckError("the kernel wrote to its input")


def check_separate(outputs: Sequence[Tensor]) -> None:
    """Require that outputs which are alive together occupy different memory."""
    spans = sorted(_span(output) for output in outputs)
    if any(start < end for (_, end), (start, _) in pairwise(spans)):
        raise CheckError("the outputs of two calls share a buffer")


def _span(tensor: Tensor) -> tuple[int, int]:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _measure(matrix: Tensor, factor: Tensor) -> Tensor:
    """Four numbers for a batch, left on the device. One matrix-sized temporary lives at a time."""
    unit = _norm(matrix.abs()).clamp_min(FLOAT32.tiny) * (matrix.shape[-1] * FLOAT32.eps)
    finite = factor.abs().amax().isfinite().float()
    upper = _norm(factor.triu(1).abs_()) / unit
    lowest_pivot = factor.diagonal(0, -2, -1).amin()
    residual = _norm((factor @ factor.mT).sub_(matrix).abs_()) / unit
    return torch.stack([finite, upper.amax(), lowest_pivot, residual.amax()])


def _norm(magnitudes: Tensor) -> Tensor:
    """The 1-norm of each matrix, given its absolute values."""
    return magnitudes.sum(-2).amax(-1)


@contextmanager
def without_tf32() -> Iterator[None]:
    """A submission may turn TF32 on for itself, but the check must not inherit its error."""
    matmul = torch.backends.cuda.matmul
    allowed = matmul.allow_tf32
    matmul.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_tf32 = allowed
