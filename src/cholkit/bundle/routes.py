"""Reads and checks route tables, while a mistake can still be traced to its line."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from cholkit.bundle.text import Line
from cholkit.bundle.tomlfile import Table, suggest, versioned_table
from cholkit.errors import SourceError

VERSION = 1

Engines = dict[str, list[str]]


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
    settings: tuple[tuple[str, int], ...] = field(default=(), compare=False)
    # Compared in place of `settings`: their order is only for show, and JSON does not keep it.
    _unordered: frozenset[tuple[str, int]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_unordered", frozenset(self.settings))

    def __str__(self) -> str:
        return " ".join([self.engine, *(f"{name}={value}" for name, value in self.settings)])


@dataclass(frozen=True)
class Route:
    n: Span
    batch: Span
    choice: Choice
    source: Table


@dataclass(frozen=True)
class RouteTable:
    capability: int
    shared_memory: int
    routes: list[Route]

    def route(self, batch: float, n: float) -> Route:
        return next(route for route in self.routes if n in route.n and batch in route.batch)


def check_route_tables(files: Iterable[list[Line]], engines: Engines | None) -> list[RouteTable]:
    """Refuse a malformed table. Without `engines`, any engine and any setting may be named."""
    owners: dict[tuple[int, int], str] = {}
    tables = []
    for lines in files:
        top = versioned_table(lines, VERSION, ("capability", "shared_memory", "route"))
        card = top.whole_number("capability"), top.whole_number("shared_memory")
        rows = top.tables("route", ("n", "batch", "engine", "settings"))
        routes = [_route(row, engines) for row in rows]
        _check_coverage(routes)
        if card in owners:
            cause = f"and `shared_memory` are those of {owners[card]}, so one table is never used"
            raise top.error("capability", cause)
        owners[card] = lines[0].origin.path
        tables.append(RouteTable(*card, routes))
    return tables


def _route(row: Table, engines: Engines | None) -> Route:
    engine = row.string("engine")
    if engines is not None and engine not in engines:
        raise row.error("engine", f"names an unknown engine, {engine}; {suggest(engine, engines)}")
    names = None if engines is None else engines[engine]
    settings = row.table("settings", names)
    choice = Choice(
        engine, tuple((name, settings.whole_number(name)) for name in names or settings)
    )
    n = read_span(row, "n")
    return Route(n, read_span(row, "batch") if "batch" in row else Span(), choice, row)


def read_span(row: Table, key: str) -> Span:
    match row.get(key):
        case [first, last] if type(first) is int and (type(last) is int or last == math.inf):
            if first < 1:
                raise row.error(key, f"starts at {first}, but sizes start at 1")
            if last < first:
                raise row.error(key, f"is empty: it ends at {last}, before it starts at {first}")
            return Span(first, last)
    raise row.error(key, "must be two whole numbers, [first, last]; the last may be inf")


def _check_coverage(routes: list[Route]) -> None:
    if gaps := _gaps([route.n for route in routes]):
        beside = min(routes, key=lambda route: _distance(route.n, gaps[0]))
        raise SourceError(beside.source.locate("n"), f"a gap: no route serves n = {gaps[0]}")
    for sizes in pieces([route.n for route in routes]):
        serving = [route for route in routes if sizes.first in route.n]
        if gaps := _gaps([route.batch for route in serving]):
            beside = min(serving, key=lambda route: _distance(route.batch, gaps[0]))
            cause = f"a gap: no route serves n = {sizes} with batch = {gaps[0]}"
            raise SourceError(beside.source.locate("batch"), cause)


def pieces(spans: list[Span]) -> list[Span]:
    """All sizes, cut wherever one of the spans starts or ends."""
    cuts = sorted({1, math.inf, *(s.first for s in spans), *(s.last + 1 for s in spans)})
    return [Span(first, following - 1) for first, following in pairwise(cuts)]


def _gaps(spans: list[Span]) -> list[Span]:
    return [piece for piece in pieces(spans) if not any(piece.first in span for span in spans)]


def _distance(span: Span, gap: Span) -> float:
    return gap.first - span.last if span.last < gap.first else span.first - gap.last
