"""From an input to its engine, by the card's route table. A bundle may import this module."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from cholkit.routing import Setting, parse_route_table, table_for_card


class Dispatcher:
    """A file that holds one as `DISPATCHER` can be tuned.

    An engine takes the board's input, and then its settings by name. `shape_of` gives an input's
    size along each of the tables' axes.
    """

    def __init__(
        self,
        tables: Mapping[str, str],
        engines: Mapping[str, Callable[..., Any]],
        shape_of: Callable[[Any], tuple[int, ...]],
    ) -> None:
        self.shape_of = shape_of
        self._tables = list(map(parse_route_table, tables.values()))
        self._engines = engines
        self._engine_for = functools.lru_cache(maxsize=1024)(self._routed_engine)

    def __call__(self, data: Any) -> Any:
        return self._engine_for(self.shape_of(data))(data)

    def engine(
        self, device: int, name: str, settings: Mapping[str, Setting]
    ) -> Callable[[Any], Any] | None:
        """That engine with those settings, if the file has it."""
        return functools.partial(self._engines[name], **settings) if name in self._engines else None

    def _routed_engine(self, shape: tuple[int, ...]) -> Callable[[Any], Any]:
        choice = table_for_card(self._tables, *_current_card()).route(*shape).choice
        return functools.partial(self._engines[choice.engine], **dict(choice.settings))


def _current_card() -> tuple[int, int]:
    """Its compute capability and shared memory. A CPU or an AMD card counts as having neither."""
    if not torch.cuda.is_available() or torch.version.hip:
        return 0, 0
    card: Any = torch.cuda.get_device_properties(torch.cuda.current_device())
    return 10 * card.major + card.minor, card.shared_memory_per_block_optin
