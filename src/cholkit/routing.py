"""Route tables: which engine serves which sizes on which GPU. A bundle may import this module."""

import math
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

ROUTE_FORMATS = (1, 2)
DEFAULT_AXES = ("batch", "n")  # Those of version 1, which names none.
ROUTE_KEYS = ("engine", "settings")  # Those of a route, beside its axes.

Setting = bool | int | float | str | tuple[Any, ...]  # A list is a tuple of settings.


@dataclass(frozen=True)
class Span:
    """An inclusive range of sizes."""

    first: float = 1
    last: float = math.inf

    def __contains__(self, size: float) -> bool:
        return self.first <= size <= self.last

    def __str__(self) -> str:
        return f"[{self.first}, {self.last}]"


@dataclass(frozen=True)
class Choice:
    """An engine with a value for each of its settings."""

    engine: str
    settings: tuple[tuple[str, Setting], ...] = field(default=(), compare=False)
    # Compared in place of `settings`: their order is only for show, and JSON does not keep it.
    _unordered: frozenset[tuple[str, Setting]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_unordered", frozenset(self.settings))

    def __str__(self) -> str:
        shown = ((name, list(v) if isinstance(v, tuple) else v) for name, v in self.settings)
        return " ".join([self.engine, *(f"{name}={value}" for name, value in shown)])


@dataclass(frozen=True)
class Route:
    spans: Mapping[str, Span]  # By axis.
    choice: Choice


AnyRoute = TypeVar("AnyRoute", bound=Route, covariant=True)


@dataclass(frozen=True)
class RouteTable(Generic[AnyRoute]):
    """Routes for cards with at least this compute capability and shared memory a block."""

    capability: int
    shared_memory: int
    routes: Sequence[AnyRoute]
    axes: tuple[str, ...] = DEFAULT_AXES

    def route(self, *sizes: float) -> AnyRoute:
        """The first route that holds the sizes, which come in the order of `axes`."""
        if len(sizes) != len(self.axes):
            raise TypeError(f"expected a size for each of {self.axes}, and got {sizes}")
        for route in self.routes:
            for axis, span in route.spans.items():
                if sizes[self.axes.index(axis)] not in span:
                    break
            else:
                return route
        shape = dict(zip(self.axes, sizes, strict=True))
        raise LookupError(f"the route table has no route for {shape}")


def as_setting(value: object) -> Setting:
    if isinstance(value, list | tuple):
        return tuple(map(as_setting, value))
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    kinds = "a finite number, a string, true, false or a list of those"
    raise ValueError(f"must be {kinds}, not {value!r}")


def as_span(value: object) -> Span:
    match value:
        case [first, last] if type(first) is int and (type(last) is int or last == math.inf):
            if first < 1:
                raise ValueError(f"starts at {first}, but sizes start at 1")
            if last < first:
                raise ValueError(f"is empty: it ends at {last}, before it starts at {first}")
            return Span(first, last)
    raise ValueError("must be two whole numbers, [first, last]; the last may be inf")


def is_axis_name(name: object) -> bool:
    is_word = isinstance(name, str) and name.isascii() and name.isidentifier()
    return is_word and name not in ROUTE_KEYS


def as_axes(names: object) -> tuple[str, ...]:
    if not (isinstance(names, list | tuple) and names):
        raise ValueError("must list at least one axis")
    for name in names:
        if not is_axis_name(name):
            rule = "an identifier, in ASCII, other than `engine` and `settings`"
            raise ValueError(f"names {name!r}, but an axis must be {rule}")
        if names.count(name) > 1:
            raise ValueError(f"names {name} twice")
    return tuple(names)


def parse_route_table(text: str) -> RouteTable[Route]:
    """Raises ValueError if the text is malformed. It may leave shapes without a route."""
    try:
        table = tomllib.loads(text)
        if (version := _take(table, "version", int)) not in ROUTE_FORMATS:
            raise ValueError(f"a route table has version {version}, not in {ROUTE_FORMATS}")
        axes = _take(table, "axes", as_axes, DEFAULT_AXES if version == 1 else None)
        card = _take(table, "capability", int), _take(table, "shared_memory", int)
        routes = [_parse_route(row, axes) for row in _take(table, "route", list)]
    except RecursionError:
        raise ValueError("its arrays or tables are nested too deeply") from None
    _refuse_rest(table)
    if min(card) < 0:
        raise ValueError("`capability` and `shared_memory` must be 0 or more")
    return RouteTable(card[0], card[1], routes, axes)


def _parse_route(row: object, axes: tuple[str, ...]) -> Route:
    if not isinstance(row, dict):
        raise ValueError(f"a route must be a table, not {row!r}")
    spans = {axis: _take(row, axis, as_span, Span()) for axis in axes}
    engine, given = _take(row, "engine", str), _take(row, "settings", dict, {})
    settings = tuple((name, _take(given, name, as_setting)) for name in list(given))
    _refuse_rest(row)
    return Route(spans, Choice(engine, settings))


def _take(table: dict[str, Any], key: str, kind: Callable[[Any], Any], default: Any = None) -> Any:
    """Remove a key. `kind` is its value's type, or a function that converts the value."""
    if key not in table:
        if default is None:
            raise ValueError(f"`{key}` is missing")
        return default
    value = table.pop(key)
    if isinstance(kind, type) and type(value) is not kind:
        raise ValueError(f"`{key}` must be of type {kind.__name__}, not {value!r}")
    try:
        return kind(value)
    except ValueError as error:
        raise ValueError(f"`{key}` {error}") from None


def _refuse_rest(table: Mapping[str, Any]) -> None:
    if table:
        raise ValueError(f"`{next(iter(table))}` is an unknown key")


def table_for_card(
    tables: Iterable[RouteTable[AnyRoute]], capability: int, shared_memory: int
) -> RouteTable[AnyRoute]:
    """The most demanding table that the card can run."""
    fitting = [t for t in tables if t.capability <= capability and t.shared_memory <= shared_memory]
    if not fitting:
        card = f"capability {capability} and {shared_memory} bytes of shared memory"
        raise LookupError(f"no route table fits a card of {card}")
    return max(fitting, key=lambda table: (table.capability, table.shared_memory))
