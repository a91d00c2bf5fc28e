"""Which of the solves' kernels serves a system, and its launch."""

import math

import torch

from cholkit.dispatch import Plan, Unserved

from ..allocation import allocator_of
from .dispatcher import DISPATCHERS
from .layout import Memory, Sizes
from .loading import current_stream, module_on
from .systems import System

MOST_BATCH_AXES = 4
MOST_SIDES = 2**30  # In the whole batch. The kernels count them in 32 bits.

# The limits between engines come from timings on an H100, and for float64 on an H200.
FEW_COLUMNS, FEW_FLOAT64_COLUMNS = 12, 4
TRSV_BLOCKS_AT_ONCE = 256


def solve_engine(batch: int, n: int, columns: int, dtype: torch.dtype) -> tuple[str, str]:
    """The engine, and the reason."""
    if n <= 16:
        return "tiny", "up to n = 16, one thread solves a right-hand side"
    # Just past n = 128, the tile kernel's second task is nearly empty.
    few = FEW_COLUMNS + (4 if 128 < n <= 192 else 0)
    if columns <= (FEW_FLOAT64_COLUMNS if dtype is torch.float64 else few):
        return "trsv", "with few right-hand sides, reading the triangle is most of the work"
    # Float64's tile kernel relays few right-hand sides, and so overtakes `trsv` sooner.
    most_blocks = TRSV_BLOCKS_AT_ONCE // (2 if dtype is torch.float64 and n > 128 else 1)
    if batch * math.ceil(columns / 4) * math.ceil(n / 256) <= most_blocks:
        return "trsv", "the card holds the whole solve at once, and this has the shortest steps"
    if n <= 128:
        return "resident", "up to n = 128, one thread block holds a triangle"
    return "dataflow", "above n = 128, thread blocks share out a triangle's tiles"


def plan_system(
    device: int, routine: str, dtype: torch.dtype, system: System, result: tuple[Sizes, Sizes]
) -> Plan:
    """`result` is the solutions' shape and strides. It may raise `Unserved`."""
    batch = math.prod(system.batch)
    if len(system.batch) > MOST_BATCH_AXES:
        raise Unserved(f"the batch has over {MOST_BATCH_AXES} axes that do not merge")
    if batch * system.columns > MOST_SIDES:
        raise Unserved("there are over 2^30 right-hand sides")
    engine, reason = solve_engine(batch, system.n, system.columns, dtype)
    # Such a solve is mostly products, as the factorization is. Where float64 is slow, any solve is.
    follows_route = engine == "dataflow" or dtype is torch.float64
    if follows_route and DISPATCHERS[dtype].route(device, batch, system.n)[0] == "torch":
        raise Unserved("this card's route for the shape")
    kernels = module_on("solves64" if dtype is torch.float64 else "solves", device)
    kernel = engine
    # Four columns share each load of the triangle, but each step then takes twice as long.
    if engine == "trsv" and system.columns > 1:
        blocks = batch * system.columns * math.ceil(system.n / 128)
        kernel = "trsv" if blocks <= TRSV_BLOCKS_AT_ONCE else "trsv by fours"
    planned, counter_bytes = kernels.plan_system(kernel, *system)
    launch, needs_workspace = getattr(kernels, routine), routine == "potri" and engine != "tiny"
    (shape, strides), allocate = result, allocator_of(device)

    def run(triangle: torch.Tensor, sides: torch.Tensor, out: Memory = None) -> torch.Tensor:
        solutions = allocate(shape, strides, dtype) if out is None else out
        if needs_workspace:
            sides = torch.empty_like(solutions)
        counters = allocate((counter_bytes,), (1,), torch.uint8) if counter_bytes else solutions
        launch(
            device, current_stream(device), planned,
            counters.data_ptr(), triangle.data_ptr(), sides.data_ptr(), solutions.data_ptr(),
        )  # fmt: skip
        return solutions

    return Plan(engine, reason, run)
