"""Which of the solves' kernels serves a shape. The limits come from timings on an H100."""

import math

FEW_COLUMNS = 12
TRSV_BLOCKS_AT_ONCE = 256


def solve_engine(batch: int, n: int, columns: int) -> tuple[str, str]:
    """The engine, and the reason."""
    if n <= 16:
        return "tiny", "up to n = 16, one thread solves a right-hand side"
    # Just past n = 128, the tile kernel's second task is nearly empty.
    if columns <= FEW_COLUMNS * (2 if 128 < n <= 192 else 1):
        return "trsv", "with few right-hand sides, reading the triangle is most of the work"
    if batch * math.ceil(columns / 4) * math.ceil(n / 256) <= TRSV_BLOCKS_AT_ONCE:
        return "trsv", "the card holds the whole solve at once, and this has the shortest steps"
    if n <= 128:
        return "resident", "up to n = 128, one thread block holds a triangle"
    return "dataflow", "above n = 128, thread blocks share out a triangle's tiles"
