"""From an input to its engine, by the card's route table. A bundle may import this module."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cholkit.card import Card, card_of, current_device
from cholkit.routing import Choice, Route, RouteTable, Setting, parse_route_table, table_for_card


class Unserved(ValueError):
    """Why an engine cannot run on a card, or cannot take an input."""


class Key(NamedTuple):
    """All that a plan may depend on."""

    device: int  # -1 is the CPU.
    dtype: object  # None if the input is no tensor.
    sizes: tuple[int, ...]  # Along the axes of the route tables.
    layout: Any = None


class Plan(NamedTuple):
    engine: str
    reason: str
    run: Any  # The function that takes the input.


@dataclass(frozen=True)
class Engine:
    """An engine that prepares for a shape once. Either function may raise `Unserved`."""

    plan: Callable[..., Callable[..., Any]]  # From a key and settings to what takes the input.
    load: Callable[[int], object] = lambda device: None  # Compiles what it needs on a device.
    dtypes: Collection[object] | None = None  # None admits any.
    least_settings: Mapping[str, int] = field(default_factory=dict)
    instead: Choice | None = None  # What takes the inputs that it cannot, ahead of any fallback.


def _plan_function(
    function: Callable[..., Any], key: Key, /, **settings: Setting
) -> Callable[..., Any]:
    return functools.partial(function, **settings)


class Dispatcher:
    """A file that holds one as `DISPATCHER` can be tuned.

    An engine is an `Engine`, or a function that takes the board's input and then its settings by
    name. `shape_of` gives an input's size along each of the tables' axes. `fallback` takes what a
    route's engine cannot, and a setting in `fixed` has that value whatever a route says.
    """

    def __init__(
        self,
        tables: Mapping[str, str],
        engines: Mapping[str, Engine | Callable[..., Any]],
        shape_of: Callable[[Any], tuple[int, ...]],
        fallback: Choice | None = None,
        fixed: Mapping[str, Setting] | None = None,
    ) -> None:
        self.shape_of = shape_of
        self.engines = {
            name: (
                each
                if isinstance(each, Engine)
                else Engine(functools.partial(_plan_function, each))
            )
            for name, each in engines.items()
        }
        self._tables = list(map(parse_route_table, tables.values()))
        self._fallback, self._fixed = fallback, fixed or {}
        self.routes = functools.cache(self.read_routes)
        self._planned = functools.lru_cache(maxsize=1024)(self._plan_on_current_device)

    def __call__(self, data: Any) -> Any:
        return self._planned(getattr(data, "dtype", None), self.shape_of(data))(data)

    def card_for(self, device: int) -> Card:
        return card_of(device)

    def read_routes(self, card: Card) -> RouteTable[Route]:
        return table_for_card(self._tables, card.capability, card.shared_memory)

    def key_of(self, device: int, data: Any) -> Key:
        return Key(device, getattr(data, "dtype", None), self.shape_of(data))

    def plan(self, key: Key) -> Plan:
        """By the route's engine, or else by those that stand in for it. Callers keep the plan."""
        choice = self.routes(self.card_for(key.device)).route(*key.sizes).choice
        reason = "this card's route for the shape"
        while True:
            try:
                return Plan(choice.engine, reason, self._run_of(choice, key))
            except Unserved as cause:
                engine = self.engines.get(choice.engine)
                instead = (engine and engine.instead) or self._fallback
                if instead is None or instead == choice:
                    raise
                choice, reason = instead, str(cause)

    # The tuner and the profiler use the rest.

    def card(self, device: int) -> dict[str, str | int]:
        return self.card_for(device)._asdict()

    def route(self, device: int, *sizes: int) -> tuple[str, dict[str, Setting]]:
        choice = self.routes(self.card_for(device)).route(*sizes).choice
        return choice.engine, self._settings_of(choice)

    def engine(
        self, device: int, name: str, settings: Mapping[str, Setting]
    ) -> Callable[[Any], Any] | None:
        """That engine with those settings, if the file can run it. No other stands in for it."""
        if name not in self.engines:
            return None
        try:
            self.engines[name].load(device)
        except Unserved:
            return None
        choice = Choice(name, tuple(settings.items()))
        planned = functools.cache(functools.partial(self._run_of, choice))
        return lambda data: planned(self.key_of(device, data))(data)

    def _plan_on_current_device(self, dtype: object, sizes: tuple[int, ...]) -> Callable[..., Any]:
        run: Callable[..., Any] = self.plan(Key(current_device(), dtype, sizes)).run
        return run

    def _run_of(self, choice: Choice, key: Key) -> Callable[..., Any]:
        if (engine := self.engines.get(choice.engine)) is None:
            raise Unserved(f"this file was built without the engine {choice.engine}")
        if engine.dtypes is not None and key.dtype not in engine.dtypes:
            raise Unserved(f"{choice.engine} does not serve {key.dtype}")
        return engine.plan(key, **self._settings_of(choice))

    def _settings_of(self, choice: Choice) -> dict[str, Setting]:
        return {name: self._fixed.get(name, value) for name, value in choice.settings}
