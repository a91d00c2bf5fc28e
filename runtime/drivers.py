"""The host's side of the CUDA engines. Each takes a contiguous batch of matrices."""

import functools
from collections.abc import Callable
from itertools import pairwise
from types import ModuleType

import torch

from kernels_triton.panel_update import update_panel
from runtime.policy import tile_counters

DATAFLOW_TILE = 64
BOARD_TOLERANCE = 20  # In units of n * eps * norm(A).
NO_HISTORY = (0, 0, 0, 0)


def _factor_panel(
    kernels: ModuleType,
    data: torch.Tensor,
    factor: torch.Tensor,
    panel: object,
    tile_floats: int,
    tickets: int,
    stamps: int,
    history: tuple[int, int, int, int] = NO_HISTORY,
) -> None:
    tiles = data.new_empty(tile_floats)
    workspaces = tiles.data_ptr(), tickets, stamps
    kernels.factor_panel(
        data.get_device(), data.data_ptr(), factor.data_ptr(), panel, *workspaces, *history
    )


def factor_resident(kernels: ModuleType, data: torch.Tensor) -> torch.Tensor:
    batch, n, _ = data.shape
    factor = torch.empty_like(data)
    kernels.factor_resident(data.get_device(), data.data_ptr(), factor.data_ptr(), batch, n)
    return factor


@functools.lru_cache(maxsize=1024)
def _whole_panel(
    kernels: ModuleType, batch: int, n: int, group: int, fast: int, folded: bool, tolerance: float
) -> tuple[object, int, int]:
    """A panel, the size of its tiles in floats, and that of its counters in bytes."""
    panel = kernels.Panel(batch, n, 0, n, group, fast=fast, folded=folded, tolerance=tolerance)
    counter_bytes = kernels.TICKET_BYTES + kernels.stamp_bytes(batch, n)
    return panel, kernels.tile_bytes(panel) // 4, counter_bytes


def factor_dataflow(
    kernels: ModuleType,
    data: torch.Tensor,
    group: int,
    fast: int,
    folded: bool = False,
    tolerance: float = BOARD_TOLERANCE,
) -> torch.Tensor:
    """The whole matrix as one panel. The GPU may be idle until this ends, so it does little.

    With `folded`, that kernel runs the fast rung if it can, and the tile kernel only the climbs.
    """
    batch, n, _ = data.shape
    settings = group, fast, folded, tolerance
    panel, tile_floats, counter_bytes = _whole_panel(kernels, batch, n, *settings)
    factor = torch.empty_like(data)
    counters = tile_counters(data.device, counter_bytes)
    tickets = counters.data_ptr()
    stamps = tickets + kernels.TICKET_BYTES
    _factor_panel(kernels, data, factor, panel, tile_floats, tickets, stamps)
    return factor


def factor_wide(
    kernels: ModuleType,
    data: torch.Tensor,
    width: int,
    tail: int = 0,
    tolerance: float = BOARD_TOLERANCE,
    **settings: int,
) -> torch.Tensor:
    """Left-looking: one large product updates each panel, and the tile kernel factors it.

    The last panel takes up to `tail` columns, since short products leave much of the card idle.
    """
    batch, n, _ = data.shape
    if n <= (tail := max(tail, width)):
        return factor_dataflow(kernels, data, settings["group"], settings["fast"], False, tolerance)
    firsts = range(0, n - tail + width, width)
    rows, last = n + -n % DATAFLOW_TILE, firsts[-1]
    factor = torch.empty_like(data)
    halves = data.new_empty((batch, 1 if settings["fast"] else 2, rows, last), dtype=torch.float16)
    unscale = data.new_empty((batch, rows))
    history = (halves.data_ptr(), unscale.data_ptr(), rows, last)

    # Fresh tickets put every launch in the same epoch, so a failure's mark outlives its panel.
    tickets = iter(data.new_zeros((len(firsts) + 1, kernels.TICKET_BYTES), dtype=torch.uint8))
    stamps = data.new_zeros(kernels.stamp_bytes(batch, n), dtype=torch.uint8)

    def launch(panel: object, record: tuple[int, int, int, int]) -> None:
        counters = next(tickets).data_ptr(), stamps.data_ptr()
        tile_floats = kernels.tile_bytes(panel) // 4
        _factor_panel(kernels, data, factor, panel, tile_floats, *counters, record)

    for first, end in pairwise([*firsts, n]):
        if first > 0:
            update_panel(data, factor, halves, unscale, first, end)
        panel = kernels.Panel(batch, n, first, end - first, tolerance=tolerance, **settings)
        launch(panel, history if end < n else NO_HISTORY)

    # The tile kernel alone takes the marked matrices up the ladder. With none, it ends at once.
    del halves
    launch(kernels.Panel(batch, n, 0, n, **settings, resume=True), NO_HISTORY)
    return factor


CUDA_DRIVERS: dict[str, Callable[..., torch.Tensor]] = {
    "resident": factor_resident,
    "dataflow": factor_dataflow,
    "folded": functools.partial(factor_dataflow, folded=True),
    "wide": factor_wide,
}
