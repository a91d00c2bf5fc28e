"""A complete blocked Cholesky in Triton, for machines where the CUDA engines cannot run.

It is left-looking on two levels and works in place on a copy of the lower triangle. A wide panel
takes all earlier columns' updates in one product. Each narrow step within it takes the rest,
factors its diagonal block and solves the rows below by substitution.
"""

import torch
import triton
import triton.language as tl

BLOCKED_PANEL = 256
BLOCKED_STEP = 32
BLOCKED_ROWS = 64


# Triton would compile anew for each count that is 1 or a multiple of 16.
@triton.jit(do_not_specialize=["row_tiles", "column_tiles"])
def _subtract_earlier_columns(
    factor: tl.tensor,
    n: tl.tensor,
    first: tl.tensor,
    start: tl.tensor,
    row_tiles: tl.tensor,
    column_tiles: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Update one tile right of column `first` by the columns from `start` up to `first`."""
    tile = tl.program_id(0)
    factor += (tile // (row_tiles * column_tiles)).to(tl.int64) * n * n
    rows = (first + tile // column_tiles % row_tiles * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    columns = (first + tile % column_tiles * COLUMNS + tl.arange(0, COLUMNS)).to(tl.int64)
    target = factor + rows[:, None] * n + columns[None, :]
    lower = (rows[:, None] < n) & (columns[None, :] <= rows[:, None])

    remainder = tl.load(target, mask=lower, other=0.0)
    # Not a `range`: with numpy 2.4, Triton 3.6's interpreter cannot turn an argument into a bound.
    while start < first:
        depth = start + tl.arange(0, STEP)
        left = tl.load(factor + rows[:, None] * n + depth[None, :], rows[:, None] < n, 0.0)
        right = tl.load(factor + columns[None, :] * n + depth[:, None], columns[None, :] < n, 0.0)
        remainder -= tl.dot(left, right, input_precision="tf32x3")
        start += STEP
    tl.store(target, remainder, mask=lower)


@triton.jit
def _factor_diagonal_block(
    factor: tl.tensor, n: tl.tensor, first: tl.tensor, STEP: tl.constexpr
) -> None:
    index = tl.arange(0, STEP)
    rows, columns = index[:, None], index[None, :]
    target = factor + ((tl.program_id(0).to(tl.int64) * n + first + rows) * n + first + columns)
    lower = (first + rows < n) & (columns <= rows)

    # Past the matrix's end, the block goes on as an identity.
    block = tl.where(lower, tl.load(target, mask=lower), (rows == columns).to(tl.float32))
    for k in range(STEP):
        current = columns == k
        column = tl.sum(tl.where(current, block, 0.0), axis=1)
        pivot = tl.sum(tl.where(index == k, column, 0.0), axis=0)
        column = tl.where(index >= k, column / tl.sqrt_rn(pivot), 0.0)
        block = tl.where(current, column[:, None], block - column[:, None] * column[None, :])
    tl.store(target, block, mask=lower)


@triton.jit(do_not_specialize=["row_tiles"])
def _solve_rows_below(
    factor: tl.tensor,
    n: tl.tensor,
    first: tl.tensor,
    row_tiles: tl.tensor,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    corner = factor + (((tile // row_tiles).to(tl.int64) * n + first) * n + first)
    index = tl.arange(0, STEP)
    columns = index[None, :]
    rows = (STEP + tile % row_tiles * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    target = corner + rows * n + columns
    inside = first + rows < n

    block = tl.load(target, mask=inside, other=0.0)
    diagonal = tl.load(corner + columns * (n + 1))
    for k in range(STEP):
        # Column k is final but for its division, which the last line does for all at once.
        solved = tl.sum(tl.where(columns == k, block / diagonal, 0.0), axis=1)
        block -= solved[:, None] * tl.load(corner + columns * n + k, columns > k, 0.0)
    tl.store(target, block / diagonal, mask=inside)


def _update_columns(factor: torch.Tensor, first: int, width: int, start: int) -> None:
    batch, n, _ = factor.shape
    columns = min(width, BLOCKED_ROWS)
    row_tiles = triton.cdiv(n - first, BLOCKED_ROWS)
    column_tiles = triton.cdiv(min(width, n - first), columns)
    _subtract_earlier_columns[(batch * row_tiles * column_tiles,)](
        factor, n, first, start, row_tiles, column_tiles, BLOCKED_ROWS, columns, BLOCKED_STEP
    )


def factor_blocked(data: torch.Tensor) -> torch.Tensor:
    """The lower factors of a contiguous batch of matrices."""
    batch, n, _ = data.shape
    factor = torch.tril(data)
    with torch.cuda.device_of(data):
        for first in range(0, n, BLOCKED_STEP):
            panel = first - first % BLOCKED_PANEL
            if first > panel:
                _update_columns(factor, first, BLOCKED_STEP, start=panel)
            elif first > 0:
                _update_columns(factor, first, BLOCKED_PANEL, start=0)
            _factor_diagonal_block[(batch,)](factor, n, first, BLOCKED_STEP, num_warps=1)
            if row_tiles := triton.cdiv(max(n - first - BLOCKED_STEP, 0), BLOCKED_ROWS):
                _solve_rows_below[(batch * row_tiles,)](
                    factor, n, first, row_tiles, BLOCKED_ROWS, BLOCKED_STEP
                )
    return factor
