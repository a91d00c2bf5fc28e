"""The host's side of the three CUDA families. Each takes a contiguous batch of matrices."""

from collections.abc import Callable
from types import ModuleType

import torch

from kernels_triton.panel_update import update_panel

DATAFLOW_TILE = 64
NO_HISTORY = (0, 0, 0, 0)

_counters_by_device: dict[torch.device, torch.Tensor] = {}


def _counters(device: torch.device, size: int) -> torch.Tensor:
    """The tile kernel's counters. They carry its epoch from launch to launch, so they stay."""
    counters = _counters_by_device.get(device)
    if counters is None or counters.numel() < size:
        counters = torch.zeros(size, dtype=torch.uint8, device=device)
        _counters_by_device[device] = counters
    return counters


def _factor_panel(
    kernels: ModuleType,
    data: torch.Tensor,
    factor: torch.Tensor,
    panel: object,
    history: tuple[int, int, int, int] = NO_HISTORY,
) -> None:
    tile_bytes, counter_bytes = kernels.panel_workspace(panel)
    tiles = data.new_empty(tile_bytes, dtype=torch.uint8)
    counters = _counters(data.device, counter_bytes)
    kernels.factor_panel(
        data.get_device(),
        data.data_ptr(),
        factor.data_ptr(),
        panel,
        tiles.data_ptr(),
        counters.data_ptr(),
        *history,
    )


def factor_resident(kernels: ModuleType, data: torch.Tensor) -> torch.Tensor:
    batch, n, _ = data.shape
    factor = torch.empty_like(data)
    kernels.factor_resident(data.get_device(), data.data_ptr(), factor.data_ptr(), batch, n)
    return factor


def factor_dataflow(kernels: ModuleType, data: torch.Tensor, **settings: int) -> torch.Tensor:
    """The whole matrix as one panel."""
    batch, n, _ = data.shape
    factor = torch.empty_like(data)
    _factor_panel(kernels, data, factor, kernels.Panel(batch, n, 0, n, **settings))
    return factor


def factor_wide(
    kernels: ModuleType, data: torch.Tensor, width: int, **settings: int
) -> torch.Tensor:
    """Left-looking: one large product updates each panel, and the tile kernel factors it."""
    batch, n, _ = data.shape
    rows = n + -n % DATAFLOW_TILE
    last = (n - 1) // width * width
    factor = torch.empty_like(data)
    halves = data.new_empty((batch, 2, rows, last), dtype=torch.float16)
    unscale = data.new_empty((batch, rows))
    history = (halves.data_ptr(), unscale.data_ptr(), rows, last)
    for first in range(0, n, width):
        if first > 0:
            update_panel(data, factor, halves, unscale, first, width)
        panel = kernels.Panel(batch, n, first, width, **settings)
        _factor_panel(kernels, data, factor, panel, history if first < last else NO_HISTORY)
    return factor


CUDA_DRIVERS: dict[str, Callable[..., torch.Tensor]] = {
    "resident": factor_resident,
    "dataflow": factor_dataflow,
    "wide": factor_wide,
}
