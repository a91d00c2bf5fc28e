"""From a device and a shape to the engine that serves them."""

import functools
from typing import Any

import torch

from runtime.drivers import CUDA_DRIVERS
from runtime.embedded import ROUTE_TABLES
from runtime.engine import Engine
from runtime.extension import load_kernels
from runtime.policy import FORCED_SETTINGS, triton_engine
from runtime.routing import RouteTable, parse_route_table, table_for_card


@functools.cache
def _card(device: int) -> tuple[int, RouteTable]:
    """A GPU's compute capability and route table."""
    tables = map(parse_route_table, ROUTE_TABLES.values())
    if torch.version.hip:  # ROCm reports AMD's own numbers, which are no compute capability.
        return 0, table_for_card(tables, 0, 0)
    card: Any = torch.cuda.get_device_properties(device)
    capability = 10 * card.major + card.minor
    return capability, table_for_card(tables, capability, card.shared_memory_per_block_optin)


@functools.lru_cache(maxsize=1024)
def engine_for(device: int, batch: int, n: int) -> Engine:
    """The engine for a contiguous float32 batch. Device -1 is the CPU, under the interpreter."""
    if device < 0:
        return triton_engine(replay=0)
    capability, table = _card(device)
    route = table.route(batch, n)
    if route.engine == "triton":
        return triton_engine(**route.settings)
    if (kernels := load_kernels(capability, device)) is None:
        return triton_engine(replay=0)
    settings = {name: FORCED_SETTINGS.get(name, value) for name, value in route.settings.items()}
    return functools.partial(CUDA_DRIVERS[route.engine], kernels, **settings)


def compile_for_card(device: int) -> None:
    """Build the CUDA engines now, if any of this GPU's routes needs them."""
    capability, table = _card(device)
    if any(route.engine != "triton" for route in table.routes):
        load_kernels(capability, device)
