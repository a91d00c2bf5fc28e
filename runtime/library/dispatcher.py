"""The library's dispatcher: a card's tuned routes come before the shipped ones."""

import functools
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cholkit.card import NO_CARD, Card
from cholkit.dispatch import Dispatcher, Key
from cholkit.routing import (
    DEFAULT_AXES,
    Choice,
    Route,
    RouteTable,
    Setting,
    Span,
    parse_route_table,
)

from ..cards import has_cuda_kernels, runs_sm80_code
from ..embedded import PROFILE_ROUTES, WITH_CUDA
from ..tensors import batch_and_order
from .cards import library_card
from .engines import ENGINES
from .layout import Sizes, layout_of

LARGEST_SETTING = 2**30
# Without the CUDA kernels. On an H100, Triton loses to torch elsewhere, or gains 17% or less.
WHERE_TRITON_WINS = {"batch": Span(2, 16), "n": Span(4096)}


class LibraryDispatcher(Dispatcher):
    def card_for(self, device: int) -> Card:
        return library_card(device)

    def read_routes(self, card: Card) -> RouteTable[Route]:
        if card == NO_CARD:  # Under Triton's interpreter.
            return RouteTable(0, 0, [Route({}, Choice("triton"))])
        routes: list[Route] = []
        if WITH_CUDA and has_cuda_kernels(card):
            routes += [*_tuned_routes(tuned_table_path(card)), *super().read_routes(card).routes]
        elif not runs_sm80_code(card):
            routes.append(Route(WHERE_TRITON_WINS, Choice("triton")))
        # The rest asks for a CUDA engine, and so learns why there is none.
        routes.append(Route({}, Choice("resident")))
        return RouteTable(card.capability, card.shared_memory, routes)

    def key_of(self, device: int, data: Any) -> Key:
        return _direct_key(device, data.dtype, data.shape, data.stride())

    def card(self, device: int) -> dict[str, str | int]:
        return {**super().card(device), "table": str(tuned_table_path(library_card(device)))}

    def engine(
        self, device: int, name: str, settings: Mapping[str, Setting]
    ) -> Callable[[Any], Any] | None:
        run = super().engine(device, name, settings)
        return run and (lambda data: run(data)[0])


@functools.lru_cache(maxsize=64)  # The tuner times calls that ask for one.
def _direct_key(device: int, dtype: object, shape: Sizes, strides: Sizes) -> Key:
    layout = layout_of(shape, strides, upper=False, by_columns=False)
    return Key(device, dtype, (layout.batch, layout.n), layout)


def tuned_table_path(card: Card) -> Path:
    """Named for the card's model, since machines with different cards may share a home."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(folder, "cholkit", "routes", re.sub(r"\W+", "_", card.name) + ".toml")


def _tuned_routes(path: Path) -> Sequence[Route]:
    """No bundler has checked this table, and its owner may have edited it."""
    if not os.path.exists(path):
        return []
    try:
        table = parse_route_table(path.read_text("utf-8-sig"))
        if table.axes != DEFAULT_AXES:
            raise ValueError(f"its axes must be {list(DEFAULT_AXES)}")
        for route in table.routes:
            _check_choice(route.choice)
        return table.routes
    except (OSError, ValueError) as error:
        warnings.warn(f"The route table {path} is ignored: {error}", RuntimeWarning, 1)
        return []


def _check_choice(choice: Choice) -> None:
    if choice.engine not in ENGINES:
        raise ValueError(f"the engines are {', '.join(ENGINES)}, not {choice.engine}")
    least, settings = ENGINES[choice.engine].least_settings, dict(choice.settings)
    if settings.keys() != least.keys():
        raise ValueError(f"the settings of {choice.engine} are {list(least)}, not {list(settings)}")
    for name, value in settings.items():
        if type(value) is not int or not least[name] <= value <= LARGEST_SETTING:
            raise ValueError(f"{name} must be a whole number from {least[name]} to 2^30")


DISPATCHER = LibraryDispatcher(PROFILE_ROUTES["library"], ENGINES, batch_and_order, Choice("torch"))
