"""From the winners at a few shapes to a route table for all shapes."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from cholkit.bundle.routes import CheckedTable
from cholkit.formats.candidates import Candidates
from cholkit.formats.cases import Shape
from cholkit.formats.reading import Key
from cholkit.formats.routes import Box
from cholkit.routing import DEFAULT_AXES, Choice, Route, Span
from cholkit.tune.partition import Cells, join, slabs
from cholkit.tune.worker import Card


def check_limits(table: CheckedTable, candidates: Candidates, name: str) -> None:
    """Refuse a table that already breaks a limit, since its routes would be written again."""

    def offender(shape: Shape) -> Route | None:
        route = table.route(*shape)
        return None if candidates.allows(route.choice, shape) else route

    last = table.axes[-1]
    for box, route in join(last, slabs(table.axes, _regions(table.routes, candidates), offender)):
        if route:
            sizes = " with ".join(f"{axis} = {span}" for axis, span in _limited(box).items())
            cause = f"gives {sizes} to `{route.choice}`, which the candidates file forbids there"
            raise Key(name).at("route", table.routes.index(route)).error(cause)


def plan_routes(
    incumbent: CheckedTable,
    winners: Mapping[Shape, Choice],
    shapes: Collection[Shape],
    candidates: Candidates,
) -> list[Route]:
    """`incumbent` with each winner in its territory. All `shapes` hold one, tuned or not."""
    axes, before = incumbent.axes, {shape: incumbent.route(*shape).choice for shape in shapes}
    claims = {
        shape: Route(_territory(axes, shape, before), winner) for shape, winner in winners.items()
    }

    def choose(corner: Shape) -> Choice:
        old = incumbent.route(*corner).choice
        for shape, claim in claims.items():
            inside = candidates.holds(claim.spans, corner)
            # A winner has beaten one choice, and says nothing about the table's others.
            if inside and old == before[shape] and candidates.allows(claim.choice, corner):
                return claim.choice
        return old

    layers = slabs(axes, _regions([*incumbent.routes, *claims.values()], candidates), choose)
    cells = join(axes[-1], [(span, _with_catch_all(cells)) for span, cells in layers])
    cells.sort(key=lambda cell: cell[0].keys() == {axes[-1]})
    return [Route(box, choice) for box, choice in cells]


def reach(shape: Shape, shapes: Collection[Shape]) -> Span:
    """The sizes on the last axis that a shape's winner takes: down to the next smaller shape's.

    It reaches down because a larger size may need more shared memory than the one that was tried.
    """
    size, sizes = shape[-1], {other[-1] for other in shapes}
    first = max((other + 1 for other in sizes if other < size), default=1)
    return Span(first, size if size < max(sizes) else math.inf)


def table_text(card: Card, routes: Sequence[Route], axes: tuple[str, ...] = DEFAULT_AXES) -> str:
    """In version 1 where that can hold it, so that an earlier cholkit still builds the project."""
    values = [value for route in routes for _, value in route.choice.settings]
    is_plain = axes == DEFAULT_AXES and all(type(value) is int and value >= 0 for value in values)
    lines = [
        f"# Written by `cholkit tune` on: {card.name}.",
        "# The first route whose ranges hold the shape wins.",
        *(["version = 1"] if is_plain else ["version = 2", f"axes = {json.dumps(axes)}"]),
        f"capability = {card.capability}",
        f"shared_memory = {card.shared_memory}",
        "route = [",
        *(f"  {_route_text(route, is_plain)}," for route in routes),
        "]",
    ]
    return "\n".join(lines) + "\n"


def _route_text(route: Route, needs_n: bool) -> str:
    spans = ({"n": route.spans["n"]} if needs_n else {}) | _limited(route.spans)
    keys = [f"{axis} = {span}" for axis, span in spans.items()]
    keys.append(f"engine = {_toml(route.choice.engine)}")
    pairs = [
        f"{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _toml(name)} = {_toml(value)}"
        for name, value in route.choice.settings
    ]
    if pairs:
        keys.append(f"settings = {{ {', '.join(pairs)} }}")
    return f"{{ {', '.join(keys)} }}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _limited(box: Box) -> dict[str, Span]:
    return {axis: span for axis, span in box.items() if span != Span()}


def _regions(routes: Iterable[Route], candidates: Candidates) -> list[Box]:
    return [box for route in routes for box in (route.spans, *candidates.limits(route.choice))]


def _with_catch_all(cells: Cells[Choice]) -> Cells[Choice]:
    """Sorted behind the others, the cells that agree with the unbounded one need no ranges."""
    rest = next(choice for box, choice in cells if all(math.inf in s for s in box.values()))
    return [*(cell for cell in cells if cell[1] != rest), ({}, rest)]


def _territory(axes: Sequence[str], shape: Shape, before: Mapping[Shape, Choice]) -> Box:
    """Its reach, and on each earlier axis the sizes nearest by ratio, among shapes still tied."""
    box = {axes[-1]: reach(shape, before)}
    peers = [other for other in before if before[other] == before[shape]]
    for index, (axis, size) in enumerate(zip(axes[:-1], shape, strict=False)):
        sizes = [other[index] for other in peers if other[index + 1 :] == shape[index + 1 :]]
        first = max((math.isqrt(other * size) + 1 for other in sizes if other < size), default=1)
        last = min((math.isqrt(other * size) for other in sizes if other > size), default=math.inf)
        box[axis] = Span(first, last)
    return box
