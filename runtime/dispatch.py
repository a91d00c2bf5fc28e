"""From a device and a shape to the engine that serves them."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from kernels_triton.blocked import factor_blocked
from runtime.drivers import CUDA_DRIVERS
from runtime.embedded import ROUTE_TABLES, TARGET_GPU
from runtime.extension import load_kernels
from runtime.replay import factor_replayed
from runtime.routing import RouteTable, parse_route_table, table_for_card

Engine = Callable[[torch.Tensor], torch.Tensor]

CAPABILITY_OF_GPU = {"H100": 90, "H200": 90, "B200": 100}


@functools.cache
def _card(device: int) -> tuple[int, RouteTable]:
    """A GPU's compute capability and route table."""
    card: Any = torch.cuda.get_device_properties(device)
    capability = 10 * card.major + card.minor
    tables = map(parse_route_table, ROUTE_TABLES.values())
    return capability, table_for_card(tables, capability, card.shared_memory_per_block_optin)


def triton_engine(replay: int) -> Engine:
    # Torch ties all recording to the GPU that recorded first, and would miss another's kernels.
    return factor_replayed if replay and torch.cuda.device_count() == 1 else factor_blocked


@functools.lru_cache(maxsize=1024)
def engine_for(device: int, batch: int, n: int) -> Engine:
    """The engine for a contiguous float32 batch. Device -1 is the CPU, under the interpreter."""
    if device < 0:
        return factor_blocked
    capability, table = _card(device)
    route = table.route(batch, n)
    if route.engine == "triton":
        return triton_engine(**route.settings)
    if (kernels := load_kernels(capability)) is None:
        return factor_blocked
    return functools.partial(CUDA_DRIVERS[route.engine], kernels, **route.settings)


def compile_ahead() -> None:
    """Build the CUDA engines now. The server imports the file first, perhaps without a GPU."""
    if torch.cuda.is_available():
        capability, table = _card(torch.cuda.current_device())
        if any(route.engine != "triton" for route in table.routes):
            load_kernels(capability)
    elif torch.version.cuda and TARGET_GPU in CAPABILITY_OF_GPU:
        load_kernels(CAPABILITY_OF_GPU[TARGET_GPU])
