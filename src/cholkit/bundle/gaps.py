"""Finds shapes that no route serves. A box holds one span for each axis of a table."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from cholkit.routing import Span

Box = tuple[Span, ...]


def find_gap(boxes: Sequence[Box]) -> Box | None:
    """A box that meets none of `boxes` and cannot grow, if they do not cover all shapes.

    Regions are halved until one box holds each, as in a k-d tree. The grid that all the edges
    make has far too many cells to visit.
    """
    pending = [(tuple(Span() for _ in boxes[0]), boxes)]
    while pending:
        region, nearby = pending.pop()
        inside = [box for box in nearby if _meet(box, region)]
        if not inside:
            return _grow(region, boxes)
        if not any(_holds(box, region) for box in inside):
            _, axis, cut = min(_cuts(region, inside))
            for half in (Span(cut, region[axis].last), Span(region[axis].first, cut - 1)):
                pending.append((_with(region, axis, half), inside))
    return None


def distances(box: Box, other: Box) -> list[float]:
    """Along each axis, and 0 where they overlap."""
    return [max(0, a.first - b.last, b.first - a.last) for a, b in zip(box, other, strict=True)]


def _meet(box: Box, other: Box) -> bool:
    return all(a.first <= b.last and b.first <= a.last for a, b in zip(box, other, strict=True))


def _holds(box: Box, other: Box) -> bool:
    return all(a.first <= b.first and b.last <= a.last for a, b in zip(box, other, strict=True))


def _with(box: Box, axis: int, span: Span) -> Box:
    return (*box[:axis], span, *box[axis + 1 :])


def _cuts(region: Box, boxes: Sequence[Box]) -> Iterator[tuple[float, int, float]]:
    """The cost, axis and position of each edge inside the region.

    A cheap cut goes through few boxes, and among those it leaves the most even halves.
    """
    for axis, span in enumerate(region):
        firsts = sorted(box[axis].first for box in boxes)
        lasts = sorted(box[axis].last for box in boxes)
        for cut in {*firsts, *(last + 1 for last in lasts if last < span.last)}:
            if cut > span.first:
                below, above = bisect_left(firsts, cut), len(boxes) - bisect_left(lasts, cut)
                yield below + above + abs(below - above) / len(boxes), axis, cut


def _grow(gap: Box, boxes: Sequence[Box]) -> Box:
    for axis, span in enumerate(gap):
        in_line = [box[axis] for box in boxes if _meet(box, _with(gap, axis, Span()))]
        first = max((s.last + 1 for s in in_line if s.last < span.first), default=1)
        last = min((s.first - 1 for s in in_line if s.first > span.last), default=math.inf)
        gap = _with(gap, axis, Span(first, last))
    return gap
