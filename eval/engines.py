"""How the tuner and the profiler reach a cholkit file's engines: through its `DISPATCHER`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import torch
from timing import Kernel


class Dispatcher(Protocol):
    def route(self, device: int, batch: int, n: int) -> tuple[str, dict[str, int]]:
        """The name of the engine that a shape gets, and its settings."""

    def engine(self, device: int, name: str, settings: Mapping[str, int]) -> Kernel | None:
        """That engine with those settings, or None if the file cannot run it on the card."""


class FirstRelease:
    """The same for a file whose sources come from cholkit 0.1, which had no `DISPATCHER`."""

    NAMES = ("CUDA_DRIVERS", "load_kernels", "triton_engine")

    def __init__(self, module: Any) -> None:
        self._module = module

    def route(self, device: int, batch: int, n: int) -> tuple[str, dict[str, int]]:
        route = self._module._card(device)[1].route(batch, n)
        return route.engine, route.settings

    def engine(self, device: int, name: str, settings: Mapping[str, int]) -> Kernel | None:
        if name == "triton":
            kernel: Kernel = self._module.triton_engine(**{"replay": 0, **settings})
            return kernel
        card: Any = torch.cuda.get_device_properties(device)
        kernels = self._module.load_kernels(10 * card.major + card.minor)
        driver = self._module.CUDA_DRIVERS.get(name)
        return partial(driver, kernels, **settings) if driver and kernels is not None else None


def find_dispatcher(module: object) -> Dispatcher | None:
    if all(hasattr(module, name) for name in FirstRelease.NAMES):
        return FirstRelease(module)
    return getattr(module, "DISPATCHER", None)
