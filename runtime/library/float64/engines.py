"""The float64 engines. Each reads and writes either memory order as it is."""

import functools

import torch

from cholkit.dispatch import Engine, Key
from cholkit.routing import Choice

from ...embedded import WITH_CUDA
from ..engines import ENGINES, RunFactor

FLOAT64_ENGINES = {"torch": ENGINES["torch"]}

if WITH_CUDA:
    from ...allocation import allocator_of
    from ..engines import plan_by_launch, plan_resident
    from ..loading import module_on

    def _plan_float64_tiles(
        key: Key, *, group: int, height: int, width: int, blocks: int, relay: int
    ) -> RunFactor:
        kernels, allocate = module_on("factor64", key.device), allocator_of(key.device)
        size = (kernels.workspace_bytes(*key.sizes, relay),)

        def launch(*arguments: int) -> None:
            workspace = allocate(size, (1,), torch.uint8)
            settings = group, height, width, blocks, relay
            kernels.factor_tiles(*arguments, workspace.data_ptr(), *settings)

        return plan_by_launch(launch, key, in_place=True)

    _load_factor64 = functools.partial(module_on, "factor64")
    _LEAST_TILE_SETTINGS = {"group": 1, "height": 1, "width": 1, "blocks": 1, "relay": 0}
    FLOAT64_ENGINES |= {
        "resident": Engine(
            functools.partial(plan_resident, "factor64"),
            _load_factor64,
            instead=Choice(
                "dataflow",
                (("group", 256), ("height", 64), ("width", 64), ("blocks", 3), ("relay", 0)),
            ),
        ),
        "dataflow": Engine(_plan_float64_tiles, _load_factor64, None, _LEAST_TILE_SETTINGS),
    }
