"""Leaves out the branches that need a macro which a build promises never to define."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from cholkit.bundle.cuda.lexer import LogicalLine, Unit
from cholkit.errors import SourceError


def without_macros(unit: Unit, macros: Collection[str]) -> Unit:
    """Settles each `#ifdef` and `#ifndef` of these. Other conditions stay for the compiler."""
    return replace(unit, body=list(_kept_lines(unit.body, macros))) if macros else unit


def _kept_lines(body: list[LogicalLine], macros: Collection[str]) -> Iterator[LogicalLine]:
    # For each open condition, whether its present branch is taken. None if it is not settled here.
    taken: list[bool | None] = []
    dropped = 0  # How many of them are False.
    for line in body:
        where, is_settled = line.lines[0].origin, False
        dropped -= line.closes_branch and taken[-1] is False
        if line.closes_branch and taken[-1] is not None:
            if line.directive not in ("else", "endif"):
                cause = f"#{line.directive} cannot follow a test of a macro in `undefined`"
                raise SourceError(where, f"{cause}; write #else, and then #if")
            taken[-1], is_settled = not taken[-1], True
        elif line.opens_branch and not line.closes_branch:
            is_settled = line.directive != "if" and line.macro in macros
            taken.append(line.directive == "ifndef" if is_settled else None)
        if line.directive == "endif":
            taken.pop()
        dropped += line.opens_branch and taken[-1] is False
        if is_settled or dropped:
            continue
        if line.directive == "define" and line.macro in macros:
            raise SourceError(where, f"defines {line.macro}, which is listed in `undefined`")
        yield line
