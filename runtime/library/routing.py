"""A card's routes: those that `cholkit tune` has found on it, and then the shipped ones."""

import functools
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from cholkit.routing import (
    DEFAULT_AXES,
    Choice,
    Route,
    RouteTable,
    parse_route_table,
    table_for_card,
)
from runtime.embedded import PROFILE_ROUTES
from runtime.library.cards import Card

# Each engine's settings, with their least values.
LEAST_SETTINGS: dict[str, dict[str, int]] = {
    "resident": {},
    "dataflow": {"group": 1},
    "wide": {"width": 1, "tail": 0, "band": 1, "group": 1},
    "triton": {},
    "torch": {},
}
LARGEST_SETTING = 2**30


def tuned_table_path(card: Card) -> Path:
    """Named for the card's model, since machines with different cards may share a home."""
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(folder, "cholkit", "routes", re.sub(r"\W+", "_", card.name) + ".toml")


@functools.cache
def routes_of(card: Card) -> RouteTable[Route]:
    tables = map(parse_route_table, PROFILE_ROUTES["library"].values())
    shipped = table_for_card(tables, card.capability, card.shared_memory)
    routes = [*_tuned_routes(tuned_table_path(card)), *shipped.routes]
    return RouteTable(card.capability, card.shared_memory, routes)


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
            for axis, span in route.spans.items():
                if not {type(span.first), type(span.last)} <= {int, float}:
                    raise ValueError(f"a range of {axis} must be two numbers")
        return table.routes
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        warnings.warn(f"The route table {path} is ignored: {cause}", RuntimeWarning, 1)
        return []


def _check_choice(choice: Choice) -> None:
    if choice.engine not in LEAST_SETTINGS:
        raise ValueError(f"the engines are {', '.join(LEAST_SETTINGS)}, not {choice.engine}")
    least, settings = LEAST_SETTINGS[choice.engine], dict(choice.settings)
    if settings.keys() != least.keys():
        raise ValueError(f"the settings of {choice.engine} are {list(least)}, not {list(settings)}")
    for name, value in settings.items():
        if type(value) is not int or not least[name] <= value <= LARGEST_SETTING:
            raise ValueError(f"{name} must be a whole number from {least[name]} to 2^30")
