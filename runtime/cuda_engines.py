"""The host's side of the CUDA engines. Each public function plans the engine of its name.

The GPU waits while a call's code is fetched into a cold CPU. So planning checks the sizes and
looks everything up, and a call is left with little but an allocation and a launch.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import NamedTuple, Protocol

import torch

from .allocation import allocator_of

BOARD_TOLERANCE = 20  # In units of n * eps * norm(A).
DATAFLOW_TILE = 128
ANY_BAND = 1 << 30

# What stays on a card between calls on its default queue. Larger batches allocate their own.
KEPT_COUNTER_BYTES = 1 << 20
KEPT_TILE_BYTES = 58 << 20
_kept_memory: dict[object, torch.Tensor] = {}

Outputs = tuple[torch.Tensor, torch.Tensor]  # Dense memory for the factors, and LAPACK's `info`.
Maker = Callable[[], torch.Tensor]


class Run(Protocol):
    def __call__(self, data: torch.Tensor, out: Outputs | None = None) -> torch.Tensor:
        """The factors of a contiguous float32 batch, which must have the planned shape and device.

        Only a build with LAPACK's conventions takes `out`, whose factors may overwrite `data`.
        """


@dataclass(frozen=True)
class Launcher:
    kernels: ModuleType
    device: int  # -1 is the emulator.
    # From a device to the handle of its current queue. With None, all work goes to the default
    # queue, whose launches run one at a time and can therefore share a workspace.
    current_queue: Callable[[int], int] | None
    update: Callable[..., None]  # The product that updates a wide panel.
    tolerance: float = BOARD_TOLERANCE


class Panel(NamedTuple):
    """The arguments of `plan_panel`, which kernels_cu/potrf/tile/api.h explains."""

    batch: int
    n: int
    first: int
    width: int
    group: int
    band: int = ANY_BAND
    fast: int = False
    resume: bool = False
    folded: bool = False
    by_columns: bool = False
    tolerance: float = BOARD_TOLERANCE
    saved_rows: int = 0
    saved_columns: int = 0


def _maker(device: int, *shape: int, dtype: torch.dtype = torch.float32) -> Maker:
    """Makes contiguous tensors, with nothing in them."""
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return functools.partial(allocator_of(device), shape, strides, dtype)


def resident(launcher: Launcher, batch: int, n: int) -> Run:
    return _in_shared_memory("resident", launcher, batch, n)


def lookahead(launcher: Launcher, batch: int, n: int) -> Run:
    """The resident kernel takes the sizes and the alignments that these kernels do not."""
    return _in_shared_memory("lookahead", launcher, batch, n)


def _in_shared_memory(engine: str, launcher: Launcher, batch: int, n: int) -> Run:
    kernels, device, current_queue = launcher.kernels, launcher.device, launcher.current_queue
    if n > kernels.LARGEST_RESIDENT:
        raise ValueError(f"the {engine} engine serves n up to {kernels.LARGEST_RESIDENT}, not {n}")
    launch, new_factor = getattr(kernels, f"factor_{engine}"), _maker(device, batch, n, n)

    def run(data: torch.Tensor, out: Outputs | None = None) -> torch.Tensor:
        if out:
            raise ValueError("this build writes no `info`")
        factor, queue = new_factor(), current_queue(device) if current_queue else 0
        launch(device, queue, data.data_ptr(), factor.data_ptr(), batch, n)
        return factor

    return run


def dataflow(
    launcher: Launcher, batch: int, n: int, by_columns: bool = False, *, fast: int, group: int
) -> Run:
    """The whole matrix as one panel."""
    return _whole_panel(launcher, Panel(
        batch, n, 0, n, group, fast=fast, by_columns=by_columns, tolerance=launcher.tolerance
    ))  # fmt: skip


def folded(launcher: Launcher, batch: int, n: int, *, fast: int, group: int) -> Run:
    """The folded kernel runs the fast rung if it can, and the tile kernel only the climbs."""
    panel = Panel(batch, n, 0, n, group, fast=fast, folded=True, tolerance=launcher.tolerance)
    return _whole_panel(launcher, panel)


def wide(
    launcher: Launcher, batch: int, n: int,
    *, fast: int, width: int, tail: int, band: int, group: int,
) -> Run:  # fmt: skip
    """Left-looking: one large product updates each panel, and the tile kernel factors it.

    The last panel takes up to `tail` columns, since short products leave much of the card idle.
    """
    width += -width % DATAFLOW_TILE
    if n <= (tail := max(tail, width)):
        return dataflow(launcher, batch, n, fast=fast, group=group)
    kernels, device, current_queue = launcher.kernels, launcher.device, launcher.current_queue
    firsts, rows = range(0, n - tail + width, width), n + -n % DATAFLOW_TILE

    def plan(first: int, end: int, resume: bool = False) -> tuple[object, Maker, int]:
        saved = (rows, firsts[-1]) if end < n else (0, 0)
        panel, tile_bytes, stamp_bytes = kernels.plan_panel(device, *Panel(
            batch, n, first, end - first, group, band, fast, resume, False, False,
            launcher.tolerance, *saved,
        ))  # fmt: skip
        return panel, _maker(device, tile_bytes // 4), stamp_bytes

    panels = [(first, end, *plan(first, end)[:2]) for first, end in pairwise([*firsts, n])]
    climb, new_climb_tiles, stamp_bytes = plan(0, n, resume=True)
    new_factor, new_unscale = _maker(device, batch, n, n), _maker(device, batch, rows)
    new_halves = _maker(device, batch, 1 if fast else 2, rows, firsts[-1], dtype=torch.float16)
    # Fresh tickets put every launch in the same epoch, so a failure's mark outlives its panel.
    ticket_bytes = kernels.TICKET_BYTES
    stamps_at = (len(panels) + 1) * ticket_bytes

    def run(data: torch.Tensor, out: Outputs | None = None) -> torch.Tensor:
        factor, info = (out[0], out[1].data_ptr()) if out else (new_factor(), 0)
        halves, unscale = new_halves(), new_unscale()
        counters = data.new_zeros((stamps_at + stamp_bytes) // 4)
        queue, start = current_queue(device) if current_queue else 0, counters.data_ptr()
        tensors = data.data_ptr(), factor.data_ptr(), info

        def launch(index: int, panel: object, new_tiles: Maker, saved: tuple[int, int]) -> None:
            tiles = new_tiles()
            workspace = tiles.data_ptr(), start + index * ticket_bytes, start + stamps_at
            kernels.factor_panel(panel, queue, *tensors, *workspace, *saved)

        saved = halves.data_ptr(), unscale.data_ptr()
        for index, (first, end, panel, new_tiles) in enumerate(panels):
            if first > 0:
                launcher.update(data, factor, halves, unscale, first, end)
            launch(index, panel, new_tiles, saved if end < n else (0, 0))

        # The tile kernel alone takes the marked matrices up the ladder. With none, it ends at once.
        del halves
        launch(len(panels), climb, new_climb_tiles, (0, 0))
        return factor

    return run


def _kept(device: int, size: int, make: Callable[..., torch.Tensor]) -> torch.Tensor:
    """Never freed or replaced, even if two threads ask at once, since plans hold its address."""
    if (key := (device, size, make)) not in _kept_memory:
        memory = make(size // 4, dtype=torch.float32, device=device if device >= 0 else "cpu")
        _kept_memory.setdefault(key, memory)
    return _kept_memory[key]


def _whole_panel(launcher: Launcher, panel: Panel) -> Run:
    kernels, device, current_queue = launcher.kernels, launcher.device, launcher.current_queue
    plan, tile_bytes, stamp_bytes = kernels.plan_panel(device, *panel)
    launch, ticket_bytes = kernels.factor_panel, kernels.TICKET_BYTES
    new_factor = _maker(device, panel.batch, panel.n, panel.n)
    new_tiles = _maker(device, tile_bytes // 4)

    def run_alone(data: torch.Tensor, out: Outputs | None = None) -> torch.Tensor:
        factor, info = (out[0], out[1].data_ptr()) if out else (new_factor(), 0)
        tiles = new_tiles()
        counters = data.new_zeros((ticket_bytes + stamp_bytes) // 4)
        queue, tickets = current_queue(device) if current_queue else 0, counters.data_ptr()
        launch(
            plan, queue, data.data_ptr(), factor.data_ptr(), info,
            tiles.data_ptr(), tickets, tickets + ticket_bytes, 0, 0,
        )  # fmt: skip
        return factor

    if current_queue or ticket_bytes + stamp_bytes > KEPT_COUNTER_BYTES:
        return run_alone

    # Kept counters carry their epoch along, so they are zeroed only once.
    counters = _kept(device, KEPT_COUNTER_BYTES, torch.zeros)
    tickets = counters.data_ptr()
    stamps = tickets + ticket_bytes
    fits = tile_bytes <= KEPT_TILE_BYTES
    address = _kept(device, KEPT_TILE_BYTES, torch.empty).data_ptr() if fits else 0

    def run(data: torch.Tensor, out: Outputs | None = None) -> torch.Tensor:
        factor, info = (out[0], out[1].data_ptr()) if out else (new_factor(), 0)
        tiles = None if fits else new_tiles()
        launch(
            plan, 0, data.data_ptr(), factor.data_ptr(), info,
            address if tiles is None else tiles.data_ptr(), tickets, stamps, 0, 0,
        )  # fmt: skip
        return factor

    return run
