"""Reads and checks route tables, while a mistake can still be traced to its line."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from cholkit.bundle.text import Line
from cholkit.bundle.tomlfile import Table, suggest, versioned_table
from cholkit.errors import SourceError
from cholkit.routing import ROUTE_FORMAT, Choice, Route, RouteTable, Span


@dataclass(frozen=True)
class Engine:
    """What a project declares of an engine. The limits say where the tuner may try it."""

    settings: list[str]
    capability: int = 0
    n: Span = field(default_factory=Span)


@dataclass(frozen=True)
class CheckedRoute(Route):
    source: Table


Engines = dict[str, Engine]
CheckedTable = RouteTable[CheckedRoute]


def read_engine(engines: Table, name: str) -> Engine:
    """From a table, or from a list of its settings alone."""
    if not isinstance(engines.get(name), dict):
        return Engine(engines.strings(name))
    table = engines.table(name, ("settings", "capability", "n"))
    return with_limits(Engine(table.strings("settings") if "settings" in table else []), table)


def with_limits(engine: Engine, table: Table) -> Engine:
    capability = table.whole_number("capability") if "capability" in table else engine.capability
    return Engine(engine.settings, capability, read_span(table, "n") if "n" in table else engine.n)


def setting_names(engines: Engines) -> list[str]:
    return sorted({name for engine in engines.values() for name in engine.settings})


def check_route_tables(files: Iterable[list[Line]], engines: Engines | None) -> list[CheckedTable]:
    """Refuse a malformed table. Without `engines`, any engine and any setting may be named."""
    owners: dict[tuple[int, int], str] = {}
    tables = []
    for lines in files:
        top = versioned_table(lines, ROUTE_FORMAT, ("capability", "shared_memory", "route"))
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


def _route(row: Table, engines: Engines | None) -> CheckedRoute:
    engine = row.string("engine")
    if engines is not None and engine not in engines:
        raise row.error("engine", f"names an unknown engine, {engine}; {suggest(engine, engines)}")
    names = None if engines is None else engines[engine].settings
    settings = row.table("settings", names)
    choice = Choice(
        engine, tuple((name, settings.whole_number(name)) for name in names or settings)
    )
    n = read_span(row, "n")
    return CheckedRoute(n, read_span(row, "batch") if "batch" in row else Span(), choice, row)


def read_span(row: Table, key: str) -> Span:
    match row.get(key):
        case [first, last] if type(first) is int and (type(last) is int or last == math.inf):
            if first < 1:
                raise row.error(key, f"starts at {first}, but sizes start at 1")
            if last < first:
                raise row.error(key, f"is empty: it ends at {last}, before it starts at {first}")
            return Span(first, last)
    raise row.error(key, "must be two whole numbers, [first, last]; the last may be inf")


def _check_coverage(routes: list[CheckedRoute]) -> None:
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
