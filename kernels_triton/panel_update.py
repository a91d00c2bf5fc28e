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


@triton.jit
def _subtract_from_input(
    total: tl.tensor, data: tl.tensor, factor: tl.tensor, unscale: tl.tensor,
    n: tl.tensor, end: tl.tensor, top: tl.tensor, left: tl.tensor, STEP: tl.constexpr,
) -> None:  # fmt: skip
    """Write a tile of the input, less its scaled sum. Registers allow STEP columns at once."""
    ROWS: tl.constexpr = total.shape[0]
    COLUMNS: tl.constexpr = total.shape[1]
    if COLUMNS > STEP:
        near, far = total.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
        _subtract_from_input(near, data, factor, unscale, n, end, top, left, STEP)
        _subtract_from_input(far, data, factor, unscale, n, end, top, left + COLUMNS // 2, STEP)
    else:
        rows, columns = top + tl.arange(0, ROWS)[:, None], left + tl.arange(0, COLUMNS)[None, :]
        offsets, inside = rows.to(tl.int64) * n + columns, (rows < n) & (columns < end)
        total *= tl.load(unscale + rows, rows < n)
        total *= tl.load(unscale + columns, columns < end)
        tl.store(factor + offsets, tl.load(data + offsets, inside) - total, inside)


@triton.jit
def _load(halves: tl.tensor_descriptor, row: tl.tensor, k: tl.tensor) -> tl.tensor:
    return halves.load([row, k])


@triton.jit
def update_panel_tile(
    data: tl.tensor, factor: tl.tensor, row_halves, column_halves, unscale: tl.tensor,
    n: tl.tensor, plane_rows: tl.tensor, first: tl.tensor, end: tl.tensor, LOAD: tl.constexpr,
    PLANES: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    row, column, matrix = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    # Tiles go down the panel eight abreast, so that those that run together share operands in L2.
    column, row = tl.swizzle2d(column, row, tl.num_programs(1), tl.num_programs(0), 8)
    top, left = first + row * ROWS, first + column * COLUMNS
    if left > top:
        return

    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    high = PLANES * matrix * plane_rows
    low = high + plane_rows
    for k in range(0, first, DEPTH):
        row_high = LOAD(row_halves, high + top, k)
        column_high = LOAD(column_halves, high + left, k)
        if PLANES == 1:
            total = tl.dot(row_high, column_high.T, total)
        else:
            # Tensor cores truncate as they add, so each short sum joins the total in FP32.
            part = tl.dot(LOAD(row_halves, low + top, k), column_high.T)
            part = tl.dot(row_high, LOAD(column_halves, low + left, k).T, part)
            total += tl.dot(row_high, column_high.T, part)

    start, unscale = matrix.to(tl.int64) * n * n, unscale + matrix * plane_rows
    _subtract_from_input(total, data + start, factor + start, unscale, n, end, top, left, DEPTH)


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
    batch, n = len(halves), data.shape[-1]
    major = torch.cuda.get_device_capability(data.device)[0] if data.is_cuda else 0
    settings = update_settings(halves.shape[1], major)
    grid = triton.cdiv(n - first, UPDATE_ROWS), triton.cdiv(end - first, settings["COLUMNS"]), batch
    operands = [
        TensorDescriptor.from_tensor(halves.flatten(0, 2), [settings[side], UPDATE_DEPTH])
        for side in ("ROWS", "COLUMNS")
    ]
    with torch.cuda.device_of(data):
        update_panel_tile[grid](
            data, factor, *operands, unscale, n, halves.shape[2], first, end, _load, **settings
        )
