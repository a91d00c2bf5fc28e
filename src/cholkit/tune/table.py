"""From the winners at a few shapes to a route table for all shapes."""

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence

import tomli_w

from cholkit.bundle.routes import CheckedTable
from cholkit.card import Card
from cholkit.formats.candidates import Candidates
from cholkit.formats.cases import Shape, shape_text
from cholkit.formats.reading import Key
from cholkit.formats.routes import Box
from cholkit.routing import DEFAULT_AXES, ROUTE_FORMATS, Choice, Route, Span
from cholkit.terminal import escape_controls
from cholkit.tune.partition import Cells, join, slabs

_TUNED = "# Tuned at: "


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
    beaten: CheckedTable,
) -> list[Route]:
    """`incumbent` with each winner in its territory. All `shapes` hold one, tuned or not.

    `beaten` is the table that the winners were timed against, and checked in place of.
    """
    axes, before = incumbent.axes, {shape: incumbent.route(*shape).choice for shape in shapes}
    claims = {
        shape: Route(_territory(axes, shape, before), winner) for shape, winner in winners.items()
    }
    rivals = {shape: beaten.route(*shape).choice for shape in winners}

    def choose(corner: Shape) -> Choice:
        old, first = incumbent.route(*corner).choice, beaten.route(*corner).choice
        for shape, claim in claims.items():
            # A winner has beaten one choice, and says nothing about the table's others.
            was_beaten = old == before[shape] and first == rivals[shape]
            if was_beaten and _takes(claim, corner, candidates):
                return claim.choice
        return old

    routes = [*incumbent.routes, *beaten.routes, *claims.values()]
    layers = slabs(axes, _regions(routes, candidates), choose)
    cells = join(axes[-1], [(span, _with_catch_all(cells)) for span, cells in layers])
    cells.sort(key=lambda cell: cell[0].keys() == {axes[-1]})
    return [Route(box, choice) for box, choice in cells]


def _takes(claim: Route, shape: Shape, candidates: Candidates) -> bool:
    return candidates.holds(claim.spans, shape) and candidates.allows(claim.choice, shape)


def reach(shape: Shape, shapes: Collection[Shape]) -> Span:
    """The sizes on the last axis that a shape's winner takes: down to the next smaller shape's.

    It reaches down because a larger size may need more shared memory than the one that was tried.
    """
    size, sizes = shape[-1], {other[-1] for other in shapes}
    first = max((other + 1 for other in sizes if other < size), default=1)
    return Span(first, size if size < max(sizes) else math.inf)


def table_text(
    card: Card,
    routes: Sequence[Route],
    axes: tuple[str, ...] = DEFAULT_AXES,
    tuned: Collection[Shape] = (),
) -> str:
    """With a line for each route. `tuned_shapes` reads `tuned` back."""
    listed = textwrap.wrap(" ".join(map(shape_text, sorted(tuned))), 100 - len(_TUNED))
    limits = {"capability": card.capability, "shared_memory": card.shared_memory}
    lines = [
        f"# Written by `cholkit tune` on: {escape_controls(' '.join(card.name.split()))}.",
        *(_TUNED + line for line in listed),
        "# The first route whose ranges hold the shape wins.",
        *_pairs({"version": max(ROUTE_FORMATS), "axes": axes, **limits}),
        "route = [",
        *(f"  {_route_text(route)}," for route in routes),
        "]",
    ]
    return "\n".join(lines) + "\n"


def tuned_shapes(text: str, axes: Sequence[str]) -> set[Shape]:
    """Those that earlier runs decided, wherever they kept their trials."""
    words = (word for line in re.findall(f"(?m)^{_TUNED}(.*)", text) for word in line.split())
    form = "x".join(["[1-9][0-9]{0,18}"] * len(axes))
    return {tuple(map(int, word.split("x"))) for word in words if re.fullmatch(form, word)}


def _route_text(route: Route) -> str:
    spans = {axis: [span.first, span.last] for axis, span in _limited(route.spans).items()}
    pairs = _pairs({**spans, "engine": route.choice.engine})
    if settings := _pairs(dict(route.choice.settings)):
        pairs.append(f"settings = {{ {', '.join(settings)} }}")
    return f"{{ {', '.join(pairs)} }}"


def _pairs(table: Mapping[str, object]) -> list[str]:
    """Each `key = value` on one line. tomli_w gives every item of a list a line of its own."""
    text = re.sub(r",\n *\]", "]", tomli_w.dumps(table))
    return re.sub(r"\[\n *", "[", re.sub(r",\n *", ", ", text)).split("\n")[:-1]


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
