"""Route tables: which engine serves which sizes on which GPU."""

import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass

ROUTE_FORMAT = 1


@dataclass(frozen=True)
class Route:
    """An engine and its settings, for inclusive ranges of n and of the batch."""

    engine: str
    settings: dict[str, int]
    n: tuple[float, float]
    batch: tuple[float, float]


@dataclass(frozen=True)
class RouteTable:
    """Routes for cards with at least this compute capability and shared memory per block."""

    capability: int
    shared_memory: int
    routes: tuple[Route, ...]

    def route(self, batch: int, n: int) -> Route:
        for route in self.routes:
            if route.n[0] <= n <= route.n[1] and route.batch[0] <= batch <= route.batch[1]:
                return route
        raise LookupError(f"the route table has no route for a batch of {batch} with n = {n}")


def parse_route_table(text: str) -> RouteTable:
    table = tomllib.loads(text)
    if table["version"] != ROUTE_FORMAT:
        raise ValueError(f"a route table has version {table['version']}, not {ROUTE_FORMAT}")
    routes = tuple(
        Route(
            row["engine"],
            row.get("settings", {}),
            tuple(row["n"]),
            tuple(row.get("batch", (1, math.inf))),
        )
        for row in table["route"]
    )
    return RouteTable(table["capability"], table["shared_memory"], routes)


def table_for_card(tables: Iterable[RouteTable], capability: int, shared_memory: int) -> RouteTable:
    """The most demanding table that the card can run."""
    fitting = [t for t in tables if t.capability <= capability and t.shared_memory <= shared_memory]
    if not fitting:
        card = f"capability {capability} and {shared_memory} bytes of shared memory"
        raise LookupError(f"no route table fits a card of {card}")
    return max(fitting, key=lambda table: (table.capability, table.shared_memory))
