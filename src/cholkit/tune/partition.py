"""Cuts the space of all shapes into boxes, in each of which a function is constant."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

from cholkit.formats.cases import Shape
from cholkit.formats.routes import Box
from cholkit.routing import Span

T = TypeVar("T")
Cells = list[tuple[Box, T]]


def slabs(
    axes: Sequence[str], regions: Sequence[Box], label: Callable[[Shape], T]
) -> list[tuple[Span, Cells[T]]]:
    """The ranges of the last axis, each with its cells over the other axes.

    `label` is asked at one corner of a cell, so it may change only at an edge of a region. A
    region cuts only the slabs that it meets: the full grid of all edges could be huge.
    """
    *inner, axis = axes
    spans = [region.get(axis, Span()) for region in regions]

    def cells(size: int) -> Cells[T]:
        if not inner:
            return [({}, label((size,)))]
        nearby = [region for region, span in zip(regions, spans, strict=True) if size in span]
        return join(inner[-1], slabs(inner, nearby, lambda corner: label((*corner, size))))

    cuts = sorted({1, math.inf, *(s.first for s in spans), *(s.last + 1 for s in spans)})
    return [(Span(first, after - 1), cells(int(first))) for first, after in pairwise(cuts)]


def join(axis: str, layers: list[tuple[Span, Cells[T]]]) -> Cells[T]:
    """Stack slabs along their axis. A cell that the next slab repeats grows through it."""
    joined: Cells[T] = []
    for span, cells in layers:
        for box, label in cells:
            for index, (below, other) in enumerate(joined):
                adjoining = {**box, axis: Span(below[axis].first, span.first - 1)}
                if (below, other) == (adjoining, label):
                    joined[index] = {**box, axis: Span(below[axis].first, span.last)}, label
                    break
            else:
                joined.append(({**box, axis: span}, label))
    return joined
