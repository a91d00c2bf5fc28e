"""The host's side of the CUDA engines. Each takes a contiguous batch of matrices."""

import functools
from collections.abc import Callable
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch

from kernels_triton.panel_update import update_panel
from runtime.policy import launch_queue, tile_counters

BOARD_TOLERANCE = 20  # In units of n * eps * norm(A).
DATAFLOW_TILE = 64


def factor_resident(kernels: ModuleType, data: torch.Tensor) -> torch.Tensor:
    batch, n, _ = data.shape
    factor, device = torch.empty_like(data), data.get_device()
    queue = launch_queue(device)
    kernels.factor_resident(device, queue, data.data_ptr(), factor.data_ptr(), batch, n)
    return factor


@functools.lru_cache(maxsize=1024)
def _whole_panel(
    kernels: ModuleType, batch: int, n: int, group: int, fast: int, folded: bool, tolerance: float
) -> tuple[object, int, int]:
    """A panel, the size of its tiles in floats, and that of its stamps in bytes."""
    panel = kernels.Panel(batch, n, 0, n, group, fast=fast, folded=folded, tolerance=tolerance)
    return panel, panel.tile_bytes // 4, panel.stamp_bytes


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
    panel, tile_floats, stamp_bytes = _whole_panel(kernels, batch, n, *settings)
    factor, tiles = torch.empty_like(data), data.new_empty(tile_floats)
    tickets, stamps = tile_counters(data.device, kernels.TICKET_BYTES, stamp_bytes)
    matrices = kernels.Matrices(data, factor, launch_queue(data.get_device()))
    kernels.factor_panel(matrices, panel, kernels.Workspace(tiles, tickets, stamps))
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
    matrices = kernels.Matrices(data, factor, launch_queue(data.get_device()))
    halves = data.new_empty((batch, 1 if settings["fast"] else 2, rows, last), dtype=torch.float16)
    unscale = data.new_empty((batch, rows))
    climb = kernels.Panel(batch, n, 0, n, **settings, resume=True)

    # Fresh tickets put every launch in the same epoch, so a failure's mark outlives its panel.
    tickets = iter(data.new_zeros((len(firsts) + 1, kernels.TICKET_BYTES), dtype=torch.uint8))
    stamps = data.new_zeros(climb.stamp_bytes, dtype=torch.uint8)

    def launch(panel: Any, *saved: object) -> None:
        tiles = data.new_empty(panel.tile_bytes, dtype=torch.uint8)
        workspace = kernels.Workspace(tiles, next(tickets), stamps)
        kernels.factor_panel(matrices, panel, workspace, *saved)

    for first, end in pairwise([*firsts, n]):
        if first > 0:
            update_panel(data, factor, halves, unscale, first, end)
        panel = kernels.Panel(batch, n, first, end - first, **settings, tolerance=tolerance)
        if end < n:
            launch(panel, kernels.Saved(halves, unscale))
        else:
            launch(panel)

    # The tile kernel alone takes the marked matrices up the ladder. With none, it ends at once.
    del halves
    launch(climb)
    return factor


CUDA_DRIVERS: dict[str, Callable[..., torch.Tensor]] = {
    "resident": factor_resident,
    "dataflow": factor_dataflow,
    "folded": functools.partial(factor_dataflow, folded=True),
    "wide": factor_wide,
}
