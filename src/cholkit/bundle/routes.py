"""The checks of a project's route tables that go beyond one table's keys."""

from collections.abc import Iterable

from cholkit.bundle.gaps import distances, find_gap
from cholkit.bundle.text import Line, join
from cholkit.formats.reading import Key, suggest
from cholkit.formats.routes import Engines, read_route_table
from cholkit.paths import MANIFEST
from cholkit.routing import Route, RouteTable, Span

CheckedTable = RouteTable[Route]  # It serves every shape, and names only declared engines.


def check_route_tables(files: Iterable[list[Line]], engines: Engines | None) -> list[CheckedTable]:
    """Refuse a malformed table. Without `engines`, any engine and any setting may be named."""
    owners: dict[tuple[int, int], str] = {}
    tables: list[CheckedTable] = []
    for lines in files:
        top = Key(lines[0].origin.path)
        table = read_route_table(join(lines), top.path, engines)
        if tables and table.axes != tables[0].axes:
            other = f"{next(iter(owners.values()))} has {list(tables[0].axes)}"
            cause = f"are {list(table.axes)}, but {other}; all tables need the same"
            raise top.at("axes").error(cause)
        _check_limited_axes(engines or {}, table.axes)
        _check_coverage(table, top)
        if (card := (table.capability, table.shared_memory)) in owners:
            cause = f"and `shared_memory` are those of {owners[card]}, so one table is never used"
            raise top.at("capability").error(cause)
        owners[card] = top.path
        tables.append(table)
    return tables


def _check_limited_axes(engines: Engines, axes: tuple[str, ...]) -> None:
    for name, engine in engines.items():
        for axis in engine.limits:
            if axis not in axes:
                cause = f"the engine {name} has a range of `{axis}`, which is not an axis"
                raise Key(MANIFEST).error(f"{cause}; {suggest(axis, axes)}")


def _check_coverage(table: CheckedTable, top: Key) -> None:
    boxes = [tuple(route.spans.values()) for route in table.routes]
    if (gap := find_gap(boxes)) is None:
        return
    # The last axis counts most, so over batch and n a route for the same n is the nearest.
    nearest = min(range(len(boxes)), key=lambda index: distances(boxes[index], gap)[::-1])
    pairs = zip(table.axes, gap, strict=True)
    sizes = " with ".join(f"{axis} = {span}" for axis, span in pairs if span != Span())
    raise top.error(f"a gap beside `route[{nearest}]`: no route serves {sizes}")
