"""From a device and a shape to the engine that serves them."""

import functools
from collections.abc import Mapping
from typing import Any

import torch

from cholkit.routing import Route, RouteTable, Setting, parse_route_table, table_for_card
from kernels_triton.blocked import factor_blocked
from runtime.embedded import ROUTE_TABLES, WITH_CUDA
from runtime.policy import Engine, Policy

if WITH_CUDA:
    from kernels_triton.panel_update import update_panel
    from runtime.cuda_engines import Launcher, dataflow, folded, resident, wide
    from runtime.extension import load_kernels


@functools.cache
def _card(device: int) -> tuple[int, RouteTable[Route]]:
    """A GPU's compute capability and route table."""
    tables = map(parse_route_table, ROUTE_TABLES.values())
    if torch.version.hip:  # ROCm reports AMD's own numbers, which are no compute capability.
        return 0, table_for_card(tables, 0, 0)
    card: Any = torch.cuda.get_device_properties(device)
    capability = 10 * card.major + card.minor
    return capability, table_for_card(tables, capability, card.shared_memory_per_block_optin)


class Dispatcher:
    """The engines under one policy. The tuner and the profiler use `route` and `engine`."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.engine_for = functools.lru_cache(maxsize=1024)(self._engine_for)

    def route(self, device: int, batch: int, n: int) -> tuple[str, dict[str, Setting]]:
        """The engine and the settings that this card's table and the policy give a shape."""
        choice = _card(device)[1].route(batch, n).choice
        return choice.engine, self._permitted(dict(choice.settings))

    def engine(self, device: int, name: str, settings: Mapping[str, Setting]) -> Engine | None:
        """That engine with those settings, or None if this file cannot run it on the card."""
        if name == "triton":
            if not settings.get("replay"):
                return factor_blocked
            return self.policy.replayed() if self.policy.replayed else None
        if WITH_CUDA:
            kernels = load_kernels(_card(device)[0], device)
            planners: dict[str, Any] = {f.__name__: f for f in (resident, dataflow, folded, wide)}
            if kernels is not None and name in planners:
                launcher = Launcher(kernels, device, None, update_panel)
                plan = functools.partial(planners[name], launcher, **self._permitted(settings))
                planned = functools.cache(plan)
                return lambda data: planned(*data.shape[:2])(data)
        return None

    def compile_for_card(self, device: int) -> None:
        """Build the CUDA engines now, if any of this GPU's routes needs them."""
        for route in _card(device)[1].routes:
            self.engine(device, route.choice.engine, dict(route.choice.settings))

    def _engine_for(self, device: int, batch: int, n: int) -> Engine:
        """For a contiguous float32 batch. Device -1 is the CPU, under Triton's interpreter."""
        routed = self.engine(device, *self.route(device, batch, n)) if device >= 0 else None
        return routed or factor_blocked

    def _permitted(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        forbidden = () if self.policy.may_round else ("fast",)
        return {name: 0 if name in forbidden else value for name, value in settings.items()}
