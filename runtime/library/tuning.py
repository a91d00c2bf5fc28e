"""The library's engines as the tuner and the profiler reach them. docs/tune.md has the methods."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from cholkit.routing import Choice, Setting
from runtime.embedded import WITH_CUDA
from runtime.library.cards import card_of
from runtime.library.layout import layout_of
from runtime.library.plans import plan_of_choice
from runtime.library.routing import routes_of, tuned_table_path
from runtime.policy import Engine

if WITH_CUDA:
    from runtime.library.kernels import PARTS, load_part


class LibraryDispatcher:
    def card(self, device: int) -> dict[str, str | int]:
        card = card_of(device)
        limits = {"capability": card.capability, "shared_memory": card.shared_memory}
        return {"name": card.name, **limits, "table": str(tuned_table_path(card))}

    def route(self, device: int, batch: int, n: int) -> tuple[str, dict[str, Setting]]:
        choice = routes_of(card_of(device)).route(batch, n).choice
        return choice.engine, dict(choice.settings)

    def engine(self, device: int, name: str, settings: Mapping[str, Setting]) -> Engine | None:
        """It has no fallback, so a launch that fails is never timed as torch's."""
        if name not in ("torch", "triton") and not _builds(device):
            return None
        choice = Choice(name, tuple(settings.items()))

        @functools.cache
        def run_for(shape: torch.Size, strides: tuple[int, ...]) -> Callable[[torch.Tensor], Any]:
            plan = plan_of_choice(device, layout_of(shape, strides, False, False), choice)
            if not (plan and plan.run and plan.engine in (name, "tiny")):
                raise ValueError(f"on this card, {name} does not serve n = {shape[-1]}")
            return plan.run

        return lambda data: run_for(data.shape, data.stride())(data)[0]


def _builds(device: int) -> bool:
    """Compiles now what a trial would otherwise be timed out for."""
    if WITH_CUDA:
        return all(load_part(part, device) for part in PARTS if part != "solves")
    return False


DISPATCHER = LibraryDispatcher()
