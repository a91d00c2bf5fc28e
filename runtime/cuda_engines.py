"""The host's side of the CUDA engines."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch

from kernels_triton.panel_update import update_panel
from runtime.policy import Policy

BOARD_TOLERANCE = 20  # In units of n * eps * norm(A).
DATAFLOW_TILE = 128

Info = torch.Tensor | None  # Where the accurate rung names each matrix's first failed minor.


@functools.lru_cache(maxsize=1024)
def _whole_panel(
    kernels: ModuleType, batch: int, n: int, group: int,
    fast: int, folded: bool, tolerance: float, by_columns: bool,
) -> tuple[object, int, int]:  # fmt: skip
    """A panel, and the sizes of its tiles and of its stamps in bytes."""
    panel = kernels.Panel(
        batch, n, 0, n, group, fast=fast, folded=folded, tolerance=tolerance, by_columns=by_columns
    )
    return panel, panel.tile_bytes, panel.stamp_bytes


@functools.cache
def _one_float(device: int) -> torch.Tensor:
    return torch.empty((), dtype=torch.float32, device=device if device >= 0 else "cpu")


@functools.lru_cache(maxsize=1024)
def _like(device: int, size: int) -> torch.Tensor:
    """A view of one float. On a cold CPU, a second `empty_like` beats a first `new_empty`."""
    return _one_float(device).expand(size // 4)


@dataclass(frozen=True)
class CudaEngines:
    """Each public method is the engine of that name. It takes a contiguous batch, and settings."""

    kernels: ModuleType
    policy: Policy
    tolerance: float = BOARD_TOLERANCE
    update: Callable[..., None] = update_panel

    def resident(self, data: torch.Tensor) -> torch.Tensor:
        batch, n, _ = data.shape
        factor, device = torch.empty_like(data), data.get_device()
        queue = self.policy.queue(device)
        self.kernels.factor_resident(device, queue, data.data_ptr(), factor.data_ptr(), batch, n)
        return factor

    def dataflow(
        self, data: torch.Tensor, fast: int, group: int,
        *, folded: bool = False, info: Info = None, by_columns: bool = False,
    ) -> torch.Tensor:  # fmt: skip
        """The whole matrix as one panel. The GPU may be idle until this ends, so it does little."""
        kernels, (batch, n, _), device = self.kernels, data.shape, data.get_device()
        panel, *sizes = _whole_panel(
            kernels, batch, n, group, fast, folded, self.tolerance, by_columns
        )
        factor, queue = torch.empty_like(data), self.policy.queue(device)
        tiles, counters = self._workspace(data, device, *sizes)
        kernels.factor_panel(device, queue, panel, counters, data, factor, tiles, info)
        return factor

    def folded(self, data: torch.Tensor, fast: int, group: int) -> torch.Tensor:
        """The folded kernel runs the fast rung if it can, and the tile kernel only the climbs."""
        return self.dataflow(data, fast, group, folded=True)

    def wide(
        self, data: torch.Tensor, fast: int, width: int, tail: int, band: int, group: int,
        *, info: Info = None,
    ) -> torch.Tensor:  # fmt: skip
        """Left-looking: one large product updates each panel, and the tile kernel factors it.

        The last panel takes up to `tail` columns, since short products leave much of the card idle.
        """
        batch, n, _ = data.shape
        width += -width % DATAFLOW_TILE
        if n <= (tail := max(tail, width)):
            return self.dataflow(data, fast, group, info=info)
        kernels, firsts = self.kernels, range(0, n - tail + width, width)
        rows = n + -n % DATAFLOW_TILE
        factor = torch.empty_like(data)
        halves = data.new_empty((batch, 1 if fast else 2, rows, firsts[-1]), dtype=torch.float16)
        unscale = data.new_empty((batch, rows))
        device = data.get_device()
        settings = {"group": group, "band": band, "fast": fast, "tolerance": self.tolerance}
        climb = kernels.Panel(batch, n, 0, n, **settings, resume=True)

        # Fresh tickets put every launch in the same epoch, so a failure's mark outlives its panel.
        tickets = iter(data.new_zeros((len(firsts) + 1, kernels.TICKET_BYTES), dtype=torch.uint8))
        stamps = data.new_zeros(climb.stamp_bytes, dtype=torch.uint8)

        def launch(panel: Any, **saved: object) -> None:
            tiles = data.new_empty(panel.tile_bytes, dtype=torch.uint8)
            queue, counters = self.policy.queue(device), kernels.Counters(next(tickets), stamps)
            kernels.factor_panel(device, queue, panel, counters, data, factor, tiles, info, **saved)

        for first, end in pairwise([*firsts, n]):
            if first > 0:
                self.update(data, factor, halves, unscale, first, end)
            panel = kernels.Panel(batch, n, first, end - first, **settings)
            if end < n:
                launch(panel, saved=kernels.Saved(halves, unscale))
            else:
                launch(panel)

        # The tile kernel alone takes the marked matrices up the ladder. With none, it ends at once.
        del halves
        launch(climb)
        return factor

    def _workspace(
        self, data: torch.Tensor, device: int, tile_bytes: int, stamp_bytes: int
    ) -> tuple[torch.Tensor, object]:
        """Tiles and counters. Kept counters carry their epoch along, so are zeroed only once."""
        kept, key = self.policy.kept_counters, (self.kernels, device)
        if kept is None:  # Then no tensor may outlive the call, not even `_like`'s float.
            return data.new_empty(tile_bytes // 4), self._counters(data, stamp_bytes)
        if key not in kept or kept[key][0] < stamp_bytes:
            kept[key] = stamp_bytes, self._counters(data, stamp_bytes)
        return torch.empty_like(_like(device, tile_bytes)), kept[key][1]

    def _counters(self, data: torch.Tensor, stamp_bytes: int) -> object:
        size = self.kernels.TICKET_BYTES + stamp_bytes
        return self.kernels.Counters(data.new_zeros(size, dtype=torch.uint8))
