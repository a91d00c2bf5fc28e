"""The large product of the wide-panel family: a panel of A, less all that came before it.

The operands are the scaled FP16 halves that the tile kernel recorded. One pass over them makes
all three products of high and low halves, and Triton picks each card's own instructions for it.
"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

UPDATE_TILE = 128
UPDATE_DEPTH = 64


@triton.jit(do_not_specialize=["column_tiles"])
def _update_panel_tile(
    data: tl.tensor,
    factor: tl.tensor,
    halves: tl.tensor_descriptor,
    unscale: tl.tensor,
    n: tl.tensor,
    plane_rows: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    column_tiles: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    matrix = tl.program_id(1)
    top = first + tl.program_id(0) // column_tiles * TILE
    left = first + tl.program_id(0) % column_tiles * TILE
    if left > top:
        return

    high = 2 * matrix * plane_rows
    low = high + plane_rows
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, first, DEPTH):
        row_high, column_high = halves.load([high + top, k]), halves.load([high + left, k])
        row_low, column_low = halves.load([low + top, k]), halves.load([low + left, k])
        # Tensor cores truncate as they add, so each short sum joins the total in FP32.
        part = tl.dot(row_low, column_high.T)
        part = tl.dot(row_high, column_low.T, part)
        total += tl.dot(row_high, column_high.T, part)

    rows, columns = top + tl.arange(0, TILE), left + tl.arange(0, TILE)
    unscale += matrix * plane_rows
    total *= tl.load(unscale + rows, rows < n, 0.0)[:, None]
    total *= tl.load(unscale + columns, columns < n, 0.0)[None, :]
    offsets = (matrix.to(tl.int64) * n + rows[:, None]) * n + columns[None, :]
    inside = (rows[:, None] < n) & (columns[None, :] < end)
    tl.store(factor + offsets, tl.load(data + offsets, inside) - total, inside)


def update_stages(major_capability: int) -> int:
    """Three stages fill Hopper's shared memory. Triton's Blackwell code needs room beside them."""
    return 3 if major_capability == 9 else 2


def update_panel(
    data: torch.Tensor,
    factor: torch.Tensor,
    halves: torch.Tensor,
    unscale: torch.Tensor,
    first: int,
    width: int,
) -> None:
    """Write the updated columns from `first` to `first + width` into `factor`."""
    batch, n, _ = data.shape
    end = min(first + width, n)
    column_tiles = triton.cdiv(end - first, UPDATE_TILE)
    grid = (triton.cdiv(n - first, UPDATE_TILE) * column_tiles, batch)
    tiles = TensorDescriptor.from_tensor(halves.flatten(0, 2), [UPDATE_TILE, UPDATE_DEPTH])
    major = torch.cuda.get_device_capability(data.device)[0] if data.is_cuda else 0
    with torch.cuda.device_of(data):
        _update_panel_tile[grid](
            *(data, factor, tiles, unscale, n, halves.shape[2], first, end, column_tiles),
            TILE=UPDATE_TILE,
            DEPTH=UPDATE_DEPTH,
            num_warps=8,
            num_stages=update_stages(major),
        )
