"""Reads and checks route tables, while a mistake can still be traced to its line."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from cholkit.bundle.gaps import distances, find_gap
from cholkit.bundle.text import Line
from cholkit.bundle.tomlfile import Table, suggest, table_of_versions
from cholkit.errors import SourceError
from cholkit.routing import DEFAULT_AXES, Choice, Route, RouteTable, Setting, Span

_TABLE_KEYS = ("capability", "shared_memory", "route")
_FORMATS = {1: _TABLE_KEYS, 2: (*_TABLE_KEYS, "axes")}
_ROUTE_KEYS = ("engine", "settings")  # Beside its axes.


@dataclass(frozen=True)
class Engine:
    """What a project declares of an engine. The limits say where the tuner may try it."""

    settings: list[str]
    capability: int = 0
    limits: Mapping[str, Span] = field(default_factory=dict)  # By axis.
    source: Table | None = field(default=None, compare=False)


@dataclass(frozen=True)
class CheckedRoute(Route):
    source: Table


Engines = dict[str, Engine]
CheckedTable = RouteTable[CheckedRoute]


def read_engine(engines: Table, name: str) -> Engine:
    """From a table, or from a list of its settings alone."""
    if not isinstance(engines.get(name), dict):
        return Engine(engines.strings(name))
    # The axes are known only once the tables are read, so a range is taken for one until then.
    axes = [key for key, value in engines.get(name).items() if _starts_with_number(value)]
    table = engines.table(name, ("settings", "capability", *axes))
    settings = table.strings("settings") if "settings" in table else []
    return with_limits(Engine(settings, source=table), table, axes)


def _starts_with_number(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], int | float)


def with_limits(engine: Engine, table: Table, axes: Iterable[str]) -> Engine:
    capability = table.whole_number("capability") if "capability" in table else engine.capability
    limits = {**engine.limits, **read_limits(table, axes)}
    return replace(engine, capability=capability, limits=limits)


def read_limits(table: Table, axes: Iterable[str]) -> dict[str, Span]:
    return {axis: read_span(table, axis) for axis in axes if axis in table}


def setting_names(engines: Engines) -> list[str]:
    return sorted({name for engine in engines.values() for name in engine.settings})


def check_route_tables(files: Iterable[list[Line]], engines: Engines | None) -> list[CheckedTable]:
    """Refuse a malformed table. Without `engines`, any engine and any setting may be named."""
    owners: dict[tuple[int, int], str] = {}
    tables: list[CheckedTable] = []
    for lines in files:
        top = table_of_versions(lines, _FORMATS)
        card = top.whole_number("capability"), top.whole_number("shared_memory")
        version = top.get("version")
        axes = DEFAULT_AXES if version == 1 else _axes(top)
        if tables and axes != tables[0].axes:
            other = f"{next(iter(owners.values()))} has {list(tables[0].axes)}"
            raise top.error("axes", f"are {list(axes)}, but {other}; all tables need the same")
        _check_limited_axes(engines or {}, axes)
        rows = top.tables("route", (*axes, *_ROUTE_KEYS))
        routes = [
            CheckedRoute(_spans(row, axes, version), _choice(row, engines, version), row)
            for row in rows
        ]
        _check_coverage(routes, axes)
        if card in owners:
            cause = f"and `shared_memory` are those of {owners[card]}, so one table is never used"
            raise top.error("capability", cause)
        owners[card] = lines[0].origin.path
        tables.append(RouteTable(*card, routes, axes))
    return tables


def is_axis_name(name: str) -> bool:
    return bool(re.fullmatch(r"(?!\d)\w+", name, re.ASCII)) and name not in _ROUTE_KEYS


def _axes(top: Table) -> tuple[str, ...]:
    axes = top.strings("axes")
    if not axes:
        raise top.error("axes", "must name at least one axis")
    for name in axes:
        if not is_axis_name(name):
            rule = "an identifier, in ASCII, other than `engine` and `settings`"
            raise top.error("axes", f"names {name!r}, but an axis must be {rule}")
        if axes.count(name) > 1:
            raise top.error("axes", f"names {name} twice")
    return tuple(axes)


def _check_limited_axes(engines: Engines, axes: tuple[str, ...]) -> None:
    for engine in engines.values():
        for axis in engine.limits:
            if engine.source and axis not in axes:
                raise engine.source.error(axis, f"is not an axis; {suggest(axis, axes)}")


def _spans(row: Table, axes: tuple[str, ...], version: int) -> dict[str, Span]:
    given = {*row, "n"} if version == 1 else {*row}  # Version 1 requires n.
    return {axis: read_span(row, axis) if axis in given else Span() for axis in axes}


def _choice(row: Table, engines: Engines | None, version: int) -> Choice:
    engine = row.string("engine")
    if engines is not None and engine not in engines:
        raise row.error("engine", f"names an unknown engine, {engine}; {suggest(engine, engines)}")
    names = None if engines is None else engines[engine].settings
    settings = row.table("settings", names)
    read = Table.whole_number if version == 1 else _setting
    return Choice(engine, tuple((name, read(settings, name)) for name in names or settings))


def is_setting(value: object) -> TypeGuard[Setting]:
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))


def _setting(settings: Table, name: str) -> Setting:
    if is_setting(value := settings.get(name)):
        return value
    raise settings.error(name, f"must be a finite number, a string, true or false, not {value!r}")


def read_span(row: Table, key: str) -> Span:
    match row.get(key):
        case [first, last] if type(first) is int and (type(last) is int or last == math.inf):
            if first < 1:
                raise row.error(key, f"starts at {first}, but sizes start at 1")
            if last < first:
                raise row.error(key, f"is empty: it ends at {last}, before it starts at {first}")
            return Span(first, last)
    raise row.error(key, "must be two whole numbers, [first, last]; the last may be inf")


def _check_coverage(routes: list[CheckedRoute], axes: tuple[str, ...]) -> None:
    boxes = [tuple(route.spans.values()) for route in routes]
    if (gap := find_gap(boxes)) is None:
        return
    apart = [distances(box, gap) for box in boxes]
    # The last axis counts most, so in version 1 a route for the same n is the nearest.
    nearest = min(apart, key=lambda each: each[::-1])
    where = routes[apart.index(nearest)].source.locate(axes[nearest.index(max(nearest))])
    sizes = [f"{axis} = {span}" for axis, span in zip(axes, gap, strict=True) if span != Span()]
    raise SourceError(where, f"a gap: no route serves {' with '.join(sizes)}")
