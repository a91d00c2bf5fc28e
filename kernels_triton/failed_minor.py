"""LAPACK's `info`, read off the factors' diagonals.

In every engine a bad pivot or entry spoils its own row and later ones, never an earlier one. So the
first diagonal entry that is not positive closes the first leading minor that failed.
"""

import torch
import triton
import triton.language as tl

MINOR_STEP = 1024


@triton.jit(do_not_specialize=["n"])
def _find_failed_minor(
    factor: tl.tensor, info: tl.tensor, n: tl.tensor, STEP: tl.constexpr
) -> None:
    matrix = tl.program_id(0).to(tl.int64)
    start, first_bad = 0 * n, n + tl.zeros([STEP], tl.int32)
    while start < n:
        rows = start + tl.arange(0, STEP)
        entries = tl.load(factor + (matrix * n + rows) * n + rows, rows < n, 1.0)
        first_bad = tl.minimum(first_bad, tl.where(entries > 0, n, rows))
        start += STEP
    row, known = tl.min(first_bad, axis=0), tl.load(info + matrix)
    tl.store(info + matrix, row + 1, row < tl.where(known > 0, known, n))


def record_failed_minors(factor: torch.Tensor, info: torch.Tensor) -> None:
    """Writes each dense factor's first failed minor, unless `info` already names an earlier one."""
    with torch.cuda.device_of(factor):
        _find_failed_minor[(info.numel(),)](factor, info, factor.shape[-1], MINOR_STEP)
