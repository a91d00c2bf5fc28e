"""The large product of the wide-panel family: a panel of A, less all that came before it.

The operands are the scaled FP16 halves that the tile kernel recorded: one plane on the fast rung,
and a high and a low one on the accurate rung. Triton picks each card's own instructions for them.
"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

UPDATE_ROWS = 128
UPDATE_DEPTH = 64


@triton.jit(do_not_specialize=["column_tiles"])
def _update_panel_tile(
    data: tl.tensor,
    factor: tl.tensor,
    row_halves: tl.tensor_descriptor,
    column_halves: tl.tensor_descriptor,
    unscale: tl.tensor,
    n: tl.tensor,
    plane_rows: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    column_tiles: tl.tensor,
    PLANES: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    matrix = tl.program_id(1)
    top = first + tl.program_id(0) // column_tiles * ROWS
    left = first + tl.program_id(0) % column_tiles * COLUMNS
    if left > top:
        return

    rows, columns = top + tl.arange(0, ROWS)[:, None], left + tl.arange(0, COLUMNS)[None, :]
    row_unscale = tl.load(unscale + matrix * plane_rows + rows, rows < n, 1.0)
    column_unscale = tl.load(unscale + matrix * plane_rows + columns, columns < n, 1.0)
    corner = (matrix.to(tl.int64) * n + top) * n + left
    offsets = (rows - top) * n + (columns - left)
    inside = (rows < n) & (columns < end)
    # The sum starts from minus the input, so that the two never need registers at the same time.
    total = tl.load(data + corner + offsets, inside) * (-1 / row_unscale) * (1 / column_unscale)

    high = PLANES * matrix * plane_rows
    low = high + plane_rows
    for k in range(0, first, DEPTH):
        row_high = row_halves.load([high + top, k])
        column_high = column_halves.load([high + left, k])
        if PLANES == 1:
            total = tl.dot(row_high, column_high.T, total)
        else:
            # Tensor cores truncate as they add, so each short sum joins the total in FP32.
            part = tl.dot(row_halves.load([low + top, k]), column_high.T)
            part = tl.dot(row_high, column_halves.load([low + left, k]).T, part)
            total += tl.dot(row_high, column_high.T, part)

    tl.store(factor + corner + offsets, total * -row_unscale * column_unscale, inside)


def update_settings(planes: int, major_capability: int) -> dict[str, int]:
    """The stages fill Hopper's shared memory. Triton's Blackwell code needs room beside them."""
    columns, stages = (256, 4) if planes == 1 else (128, 3)
    tile = {"PLANES": planes, "ROWS": UPDATE_ROWS, "COLUMNS": columns, "DEPTH": UPDATE_DEPTH}
    return {**tile, "num_warps": 8, "num_stages": stages - (major_capability != 9)}


def update_panel(
    data: torch.Tensor,
    factor: torch.Tensor,
    halves: torch.Tensor,
    unscale: torch.Tensor,
    first: int,
    end: int,
) -> None:
    """Write the updated columns from `first` to `end` into `factor`."""
    batch, n, _ = data.shape
    major = torch.cuda.get_device_capability(data.device)[0] if data.is_cuda else 0
    settings = update_settings(halves.shape[1], major)
    column_tiles = triton.cdiv(end - first, settings["COLUMNS"])
    grid = (triton.cdiv(n - first, UPDATE_ROWS) * column_tiles, batch)
    operands = [
        TensorDescriptor.from_tensor(halves.flatten(0, 2), [settings[side], UPDATE_DEPTH])
        for side in ("ROWS", "COLUMNS")
    ]
    with torch.cuda.device_of(data):
        _update_panel_tile[grid](
            *(data, factor, *operands, unscale, n, halves.shape[2], first, end, column_tiles),
            **settings,
        )
