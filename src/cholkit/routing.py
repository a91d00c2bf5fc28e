"""Route tables: which engine serves which sizes on which GPU. A bundle may import this module."""

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

ROUTE_FORMATS = (1, 2)
DEFAULT_AXES = ("batch", "n")  # Those of version 1, which names none.

Setting = bool | int | float | str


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
        return " ".join([self.engine, *(f"{name}={value}" for name, value in self.settings)])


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
        shape = dict(zip(self.axes, sizes, strict=True))
        for route in self.routes:
            if all(shape[axis] in span for axis, span in route.spans.items()):
                return route
        raise LookupError(f"the route table has no route for {shape}")


def parse_route_table(text: str) -> RouteTable[Route]:
    """For a table that the bundler has checked."""
    table = tomllib.loads(text)
    if table["version"] not in ROUTE_FORMATS:
        raise ValueError(f"a route table has version {table['version']}, not in {ROUTE_FORMATS}")
    axes = tuple(table.get("axes", DEFAULT_AXES))
    routes = [
        Route(
            {axis: Span(*row.get(axis, ())) for axis in axes},
            Choice(row["engine"], tuple(row.get("settings", {}).items())),
        )
        for row in table["route"]
    ]
    return RouteTable(table["capability"], table["shared_memory"], routes, axes)


def table_for_card(
    tables: Iterable[RouteTable[AnyRoute]], capability: int, shared_memory: int
) -> RouteTable[AnyRoute]:
    """The most demanding table that the card can run."""
    fitting = [t for t in tables if t.capability <= capability and t.shared_memory <= shared_memory]
    if not fitting:
        card = f"capability {capability} and {shared_memory} bytes of shared memory"
        raise LookupError(f"no route table fits a card of {card}")
    return max(fitting, key=lambda table: (table.capability, table.shared_memory))
