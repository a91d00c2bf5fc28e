"""The host's side of the CUDA engines."""

import functools
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any

import torch

from kernels_triton.panel_update import update_panel
from runtime.policy import Policy

BOARD_TOLERANCE = 20  # In units of n * eps * norm(A).
DATAFLOW_TILE = 128


@functools.cache
def _one_float(device: int) -> torch.Tensor:
    return torch.empty((), dtype=torch.float32, device=device if device >= 0 else "cpu")


@functools.lru_cache(maxsize=1024)
def _whole_panel(
    kernels: ModuleType, device: int, batch: int, n: int, group: int, fast: int, folded: bool,
    tolerance: float,
) -> tuple[object, torch.Tensor, int]:  # fmt: skip
    """A panel, a view with the shape of its tiles, and the size of its stamps in bytes.

    On a cold CPU, a second `empty_like` is much quicker than a first `new_empty`.
    """
    panel = kernels.Panel(batch, n, 0, n, group, fast=fast, folded=folded, tolerance=tolerance)
    return panel, _one_float(device).expand(panel.tile_bytes // 4), panel.stamp_bytes


@dataclass(frozen=True)
class CudaEngines:
    """Each public method is the engine of that name. It takes a contiguous batch, and settings."""

    kernels: ModuleType
    policy: Policy
    tolerance: float = BOARD_TOLERANCE

    def resident(self, data: torch.Tensor) -> torch.Tensor:
        batch, n, _ = data.shape
        factor, device = torch.empty_like(data), data.get_device()
        queue = self.policy.queue(device)
        self.kernels.factor_resident(device, queue, data.data_ptr(), factor.data_ptr(), batch, n)
        return factor

    def dataflow(
        self, data: torch.Tensor, fast: int, group: int, *, folded: bool = False
    ) -> torch.Tensor:
        """The whole matrix as one panel. The GPU may be idle until this ends, so it does little."""
        kernels, (batch, n, _), device = self.kernels, data.shape, data.get_device()
        settings = group, fast, folded, self.tolerance
        panel, like_tiles, stamp_bytes = _whole_panel(kernels, device, batch, n, *settings)
        factor, tiles = torch.empty_like(data), torch.empty_like(like_tiles)
        counters = self._counters(data, device, stamp_bytes)
        queue = self.policy.queue(device)
        kernels.factor_panel(device, queue, panel, counters, data, factor, tiles)
        return factor

    def folded(self, data: torch.Tensor, fast: int, group: int) -> torch.Tensor:
        """The folded kernel runs the fast rung if it can, and the tile kernel only the climbs."""
        return self.dataflow(data, fast, group, folded=True)

    def wide(
        self, data: torch.Tensor, fast: int, width: int, tail: int, band: int, group: int
    ) -> torch.Tensor:
        """Left-looking: one large product updates each panel, and the tile kernel factors it.

        The last panel takes up to `tail` columns, since short products leave much of the card idle.
        """
        batch, n, _ = data.shape
        width += -width % DATAFLOW_TILE
        if n <= (tail := max(tail, width)):
            return self.dataflow(data, fast, group)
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
            kernels.factor_panel(device, queue, panel, counters, data, factor, tiles, **saved)

        for first, end in pairwise([*firsts, n]):
            if first > 0:
                update_panel(data, factor, halves, unscale, first, end)
            panel = kernels.Panel(batch, n, first, end - first, **settings)
            if end < n:
                launch(panel, saved=kernels.Saved(halves, unscale))
            else:
                launch(panel)

        # The tile kernel alone takes the marked matrices up the ladder. With none, it ends at once.
        del halves
        launch(climb)
        return factor

    def _counters(self, data: torch.Tensor, device: int, stamp_bytes: int) -> object:
        """Kept ones carry their epoch from launch to launch, so they are zeroed only once."""
        kept = {} if self.policy.kept_counters is None else self.policy.kept_counters
        key = self.kernels, device
        if key not in kept or kept[key][0] < stamp_bytes:
            zeros = data.new_zeros(self.kernels.TICKET_BYTES + stamp_bytes, dtype=torch.uint8)
            kept[key] = stamp_bytes, self.kernels.Counters(zeros)
        return kept[key][1]
