"""A tree of sums: each pass turns every block of values into one, until one is left.

There are no atomics, so the order of the additions is fixed and so are the result's bits. The sums
are in FP64 because the board's tolerance is relative to the total, which can nearly cancel.
"""

import torch
import triton
import triton.language as tl

SUM_BLOCK = 8192


@triton.jit
def _sum_blocks(values, sums, count, BLOCK: tl.constexpr):
    block = tl.program_id(0).to(tl.int64)
    offsets = block * BLOCK + tl.arange(0, BLOCK)
    part = tl.load(values + offsets, mask=offsets < count, other=0.0)
    tl.store(sums + block, tl.sum(part.to(tl.float64)))


def sum_into(values: torch.Tensor, output: torch.Tensor) -> None:
    """Write the sum of the contiguous `values` to the one element of `output`."""
    while values.numel() > SUM_BLOCK:
        sums = values.new_empty(triton.cdiv(values.numel(), SUM_BLOCK), dtype=torch.float64)
        _sum_blocks[(sums.numel(),)](values, sums, values.numel(), SUM_BLOCK, num_warps=8)
        values = sums
    _sum_blocks[(1,)](values, output, values.numel(), SUM_BLOCK, num_warps=8)
