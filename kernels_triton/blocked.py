"""A complete blocked Cholesky in Triton, for machines where the CUDA engines cannot run.

It is left-looking on two levels. A panel takes all earlier columns' updates in one product. One
program then factors its top corner in narrow steps, and others take the rows below through the
same steps, solving by substitution. It starts on the accurate rung, and may then lift.
"""

import torch
import triton
import triton.language as tl

BLOCKED_PANEL = 256
BLOCKED_STEP = 32
BLOCKED_ROWS = 64
# Both are as accurate as FP32. Triton has the faster one only for NVIDIA's cards.
BLOCKED_PRECISION = tl.constexpr("ieee" if torch.version.hip else "tf32x3")


@triton.jit
def _less_earlier_columns(
    block: tl.tensor, factor: tl.tensor,
    n: tl.tensor, rows: tl.tensor, columns: tl.tensor, start: tl.tensor, stop: tl.tensor,
    STEP: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """`block`, less the updates of the factor's columns from `start` up to `stop`."""
    # Not a `range`: with numpy 2.4, Triton 3.6's interpreter cannot turn an argument into a bound.
    while start < stop:
        depth = start + tl.arange(0, STEP)
        left = tl.load(factor + rows * n + depth[None, :], rows < n, 0.0)
        right = tl.load(factor + columns * n + depth[:, None], columns < n, 0.0)
        block -= tl.dot(left, right, input_precision=BLOCKED_PRECISION)
        start += STEP
    return block


@triton.jit
def _factor_step(
    data: tl.tensor, factor: tl.tensor, n: tl.tensor, panel: tl.tensor, first: tl.tensor,
    STEP: tl.constexpr, LIKE_LAPACK: tl.constexpr,
) -> None:  # fmt: skip
    index = tl.arange(0, STEP)
    rows, columns = (first + index).to(tl.int64)[:, None], (first + index).to(tl.int64)[None, :]
    target = factor + rows * n + columns
    lower = (rows < n) & (columns <= rows)

    # Past the matrix's end, the block goes on as an identity.
    block = tl.where(lower, tl.load(target, mask=lower), (rows == columns).to(tl.float32))
    block = _less_earlier_columns(block, factor, n, rows, columns, panel, first, STEP)
    if LIKE_LAPACK:  # Only the input's +Inf is sound. Products that overflow can give one too.
        on_diagonal = (first + index).to(tl.int64)
        given = tl.load(data + on_diagonal * (n + 1), on_diagonal < n, 0.0)
    for k in range(STEP):
        current = index[None, :] == k
        column = tl.sum(tl.where(current, block, 0.0), axis=1)
        pivot = tl.sum(tl.where(index == k, column, 0.0), axis=0)
        column = tl.where(index >= k, column / tl.sqrt_rn(pivot), 0.0)
        below = column
        if LIKE_LAPACK:  # The root of +Inf is +Inf, and takes no part in the update.
            below = tl.where(index > k, column, 0.0)
            root = tl.where(given == float("inf"), pivot, column)
            column = tl.where(index == k, root, column)
        block = tl.where(current, column[:, None], block - below[:, None] * below[None, :])
    tl.store(target, block, mask=lower)
    tl.debug_barrier()  # The program's other threads read this next.


@triton.jit
def _solve_step(
    factor: tl.tensor,
    n: tl.tensor, panel: tl.tensor, first: tl.tensor, top: tl.tensor, bottom: tl.tensor,
    ROWS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    index = tl.arange(0, STEP)[None, :]
    rows, columns = (top + tl.arange(0, ROWS)).to(tl.int64)[:, None], (first + index).to(tl.int64)
    target = factor + rows * n + columns

    block = tl.load(target, mask=rows < bottom, other=0.0)
    block = _less_earlier_columns(block, factor, n, rows, columns, panel, first, STEP)
    diagonal = tl.load(factor + columns * (n + 1))
    for k in range(STEP):
        # Column k is final but for its division, which the last line does for all at once.
        solved = tl.sum(tl.where(index == k, block / diagonal, 0.0), axis=1)
        block -= solved[:, None] * tl.load(factor + columns * n + first + k, index > k, 0.0)
    tl.store(target, block / diagonal, mask=rows < bottom)
    tl.debug_barrier()


# Triton would compile anew for each count that is 1 or a multiple of 16.
@triton.jit(do_not_specialize=["n", "row_tiles", "column_tiles"])
def _start_panel(
    data: tl.tensor, factor: tl.tensor, pending: tl.tensor,
    n: tl.tensor, panel: tl.tensor, lift: tl.tensor, row_tiles: tl.tensor, column_tiles: tl.tensor,
    ROWS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    """Write one tile of the input, less the earlier panels' updates, into the factor."""
    tile = tl.program_id(0)
    matrix = (tile // (row_tiles * column_tiles)).to(tl.int64)
    if tl.load(pending + matrix):
        index = panel + tl.arange(0, ROWS).to(tl.int64)
        rows = tile // column_tiles % row_tiles * ROWS + index[:, None]
        columns = tile % column_tiles * ROWS + index[None, :]
        offsets = (matrix * n + rows) * n + columns
        lower = (rows < n) & (columns <= rows)
        block = tl.load(data + offsets, lower, 0.0) * tl.where(rows == columns, lift, 1.0)
        own, start = factor + matrix * n * n, 0 * panel
        block = _less_earlier_columns(block, own, n, rows, columns, start, panel, STEP)
        tl.store(factor + offsets, block, mask=lower)


@triton.jit(do_not_specialize=["n", "end"])
def _factor_corner(
    data: tl.tensor, factor: tl.tensor, pending: tl.tensor,
    n: tl.tensor, panel: tl.tensor, end: tl.tensor,
    ROWS: tl.constexpr, STEP: tl.constexpr, LIKE_LAPACK: tl.constexpr,
) -> None:  # fmt: skip
    matrix = tl.program_id(0).to(tl.int64)
    if tl.load(pending + matrix):
        own, first = factor + matrix * n * n, panel
        while first < end:
            _factor_step(data + matrix * n * n, own, n, panel, first, STEP, LIKE_LAPACK)
            top = first + STEP
            while top < end:
                _solve_step(own, n, panel, first, top, end, ROWS, STEP)
                top += ROWS
            first += STEP


@triton.jit(do_not_specialize=["n", "row_tiles"])
def _solve_below_corner(
    factor: tl.tensor, pending: tl.tensor,
    n: tl.tensor, panel: tl.tensor, end: tl.tensor, row_tiles: tl.tensor,
    ROWS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    tile = tl.program_id(0)
    matrix = (tile // row_tiles).to(tl.int64)
    if tl.load(pending + matrix):
        own, first, top = factor + matrix * n * n, panel, end + tile % row_tiles * ROWS
        while first < end:
            _solve_step(own, n, panel, first, top, n, ROWS, STEP)
            first += STEP


def _attempt(
    data: torch.Tensor, factor: torch.Tensor, pending: torch.Tensor, lift: float, like_lapack: bool
) -> None:
    """Factor the pending matrices, with their diagonals times `lift`."""
    batch, n, _ = data.shape
    for panel in range(0, n, BLOCKED_PANEL):
        end = min(panel + BLOCKED_PANEL, n)
        tiles = triton.cdiv(n - panel, BLOCKED_ROWS), triton.cdiv(end - panel, BLOCKED_ROWS)
        _start_panel[(batch * tiles[0] * tiles[1],)](
            data, factor, pending, n, panel, lift, *tiles, BLOCKED_ROWS, BLOCKED_STEP
        )
        _factor_corner[(batch,)](
            data, factor, pending, n, panel, end, BLOCKED_ROWS, BLOCKED_STEP, like_lapack
        )
        if below := triton.cdiv(n - end, BLOCKED_ROWS):
            _solve_below_corner[(batch * below,)](
                factor, pending, n, panel, end, below, BLOCKED_ROWS, BLOCKED_STEP
            )


def factor_blocked(data: torch.Tensor, may_lift: bool = True) -> torch.Tensor:
    """The lower factors of a contiguous batch of matrices.

    If it may not lift, it fails where LAPACK does, and so lets +Inf on the diagonal through.
    """
    batch, n, _ = data.shape
    factor = torch.zeros_like(data)
    with torch.cuda.device_of(data):
        _attempt(data, factor, data.new_ones(batch, dtype=torch.bool), 1.0, not may_lift)
        if may_lift:
            failed = factor.diagonal(0, 1, 2).sum(1).isfinite().logical_not()
            _attempt(data, factor, failed, 1 + min(4 * n * 2**-23, 2e-4), False)
    return factor
