"""From the winners at a few shapes to a route table for all shapes."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import groupby, pairwise

from cholkit.bundle.routes import CheckedTable
from cholkit.errors import Location, SourceError
from cholkit.grade.cases import Shape
from cholkit.routing import DEFAULT_AXES, Choice, Route, Span
from cholkit.tune.candidates import Candidates
from cholkit.tune.worker import Card

VERSION = 1  # Of the tables that it writes, which need nothing of version 2.


def check_tunable(table: CheckedTable, name: str) -> None:
    """Refuse what a table of that version cannot hold."""
    if table.axes != DEFAULT_AXES:
        only = f"`cholkit tune` handles only the axes {list(DEFAULT_AXES)}"
        raise SourceError(Location(name), f"its axes are {list(table.axes)}, and {only}")
    for route in table.routes:
        for setting, value in route.choice.settings:
            if type(value) is not int or value < 0:
                cause = f"is {value!r}, and `cholkit tune` handles only whole numbers"
                raise route.source.inner("settings").error(setting, cause)


def check_limits(table: CheckedTable, candidates: Candidates) -> None:
    """Refuse a table that already breaks a limit, since its routes would be written again."""
    for n, batch in _cells(table, [], candidates):
        route = table.route(batch.first, n.first)
        if not candidates.allows(route.choice, n.first):
            cause = f"gives n = {n} to `{route.choice}`, which the candidates file forbids there"
            raise route.source.error("n", cause)


def plan_routes(
    incumbent: CheckedTable,
    winners: Mapping[Shape, Choice],
    shapes: Collection[Shape],
    candidates: Candidates,
) -> list[Route]:
    """`incumbent` with each winner in its territory. All `shapes` hold one, tuned or not."""
    before = {shape: incumbent.route(*shape).choice for shape in shapes}
    claims = {shape: _territory(shape, before, winner) for shape, winner in winners.items()}

    def choose(n: float, batch: float) -> Choice:
        old = incumbent.route(batch, n).choice
        for shape, claim in claims.items():
            inside = n in claim.spans["n"] and batch in claim.spans["batch"]
            # A winner has beaten one choice, and says nothing about the table's others.
            if inside and old == before[shape] and candidates.allows(claim.choice, n):
                return claim.choice
        return old

    cells = _cells(incumbent, claims.values(), candidates)
    return _merge([_route(n, batch, choose(n.first, batch.first)) for n, batch in cells])


def table_text(card: Card, routes: Iterable[Route]) -> str:
    lines = [
        f"# Written by `cholkit tune` on: {card.name}.",
        "# The first route whose ranges hold the batch and n wins.",
        f"version = {VERSION}",
        f"capability = {card.capability}",
        f"shared_memory = {card.shared_memory}",
        "route = [",
        *(f"  {_route_text(route)}," for route in routes),
        "]",
    ]
    return "\n".join(lines) + "\n"


def _route(n: Span, batch: Span, choice: Choice) -> Route:
    return Route({"batch": batch, "n": n}, choice)


def _route_text(route: Route) -> str:
    keys = [f"n = {route.spans['n']}"]
    if (batch := route.spans["batch"]) != Span():
        keys.append(f"batch = {batch}")
    keys.append(f'engine = "{route.choice.engine}"')
    if pairs := ", ".join(f"{name} = {value}" for name, value in route.choice.settings):
        keys.append(f"settings = {{ {pairs} }}")
    return f"{{ {', '.join(keys)} }}"


def _territory(shape: Shape, before: Mapping[Shape, Choice], winner: Choice) -> Route:
    """The sizes down to the next smaller shape's, and the batches nearest to this one by ratio.

    It reaches down because a larger n may need more shared memory than the one that was tried.
    """
    batch, n = shape
    sizes = {size for _, size in before}
    first_n = max((size + 1 for size in sizes if size < n), default=1)
    batches = [other for other, size in before if size == n and before[other, n] == before[shape]]
    first = max((math.isqrt(other * batch) + 1 for other in batches if other < batch), default=1)
    last = min((math.isqrt(other * batch) for other in batches if other > batch), default=math.inf)
    return _route(Span(first_n, n if n < max(sizes) else math.inf), Span(first, last), winner)


def _cells(
    table: CheckedTable, claims: Iterable[Route], candidates: Candidates
) -> list[tuple[Span, Span]]:
    """All (n, batch), cut so that no route, claim or limit starts or ends inside a cell."""
    regions = [*table.routes, *claims]
    sizes = _pieces(
        [span for r in regions for span in (r.spans["n"], *candidates.limits(r.choice))]
    )
    batches = _pieces([region.spans["batch"] for region in regions])
    return [(n, batch) for n in sizes for batch in batches]


def _pieces(spans: list[Span]) -> list[Span]:
    """All sizes, cut wherever one of the spans starts or ends."""
    cuts = sorted({1, math.inf, *(s.first for s in spans), *(s.last + 1 for s in spans)})
    return [Span(first, following - 1) for first, following in pairwise(cuts)]


def _merge(cells: list[Route]) -> list[Route]:
    """Join equal neighbours, first along the batch and then along n."""
    routes: list[Route] = []
    for (n, choice), group in groupby(cells, lambda cell: (cell.spans["n"], cell.choice)):
        run = [cell.spans["batch"] for cell in group]
        batch = Span(run[0].first, run[-1].last)
        if batch.last == math.inf:
            batch = Span()  # Sorted behind the smaller batches, it needs no range.
        for index, route in enumerate(routes):
            below = route.spans["n"]
            if (below.last + 1, route.spans["batch"], route.choice) == (n.first, batch, choice):
                routes[index] = _route(Span(below.first, n.last), batch, choice)
                break
        else:
            routes.append(_route(n, batch, choice))
    return sorted(routes, key=lambda route: route.spans["batch"] == Span())
