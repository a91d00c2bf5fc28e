"""A file as the preprocessor reads it: in logical lines, without comments or raw strings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cholkit.bundle.text import Line
from cholkit.errors import SourceError

_JOINT = "\0"  # A line break inside a comment or a raw string. No source holds this character.
# Numbers and ordinary literals are matched only so that nothing inside them opens a comment.
# As in GCC, a quote with no partner, such as the apostrophe of prose, takes the rest of its line.
TOKEN = re.compile(
    r"""
      (?P<comment> //[^\n]* | /\*.*?(?:\*/|(?P<open_comment>\Z)) )
    | (?P<raw> \b(?:u8|[uUL])?R"(?P<tag>[^\s()\\]{0,16})\(.*?(?:\)(?P=tag)"|(?P<open_raw>\Z)) )
    | \b\d(?:[\w.]|'\w)*
    | "(?:\\.|[^"\\\n])*"?
    | '(?:\\.|[^'\\\n])*'?
    """,
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\s*(?:#|%:)\s*(\w+)(.*)", re.DOTALL)
_ALTERNATIVES = ("else", "elif", "elifdef", "elifndef")
_ONCE_OPERATOR = re.compile(r'\s*_Pragma\s*\(\s*"once"\s*\)\s*')
_GUARD_TEST = re.compile(r"ifndef (\w+)|if !\s*defined\b\s*+\(?\s*+(\w+)\s*+\)?")
_POP_MACRO = re.compile(r'\bpop_macro\s*\(\s*\\?"(\w+)')


class LogicalLine(NamedTuple):
    """Lines that a backslash, a comment or a raw string joins. Nothing may come between them."""

    lines: list[Line]
    is_blank: bool  # apart from comments
    directive: str = ""  # such as "include"
    argument: str = ""
    popped: tuple[str, ...] = ()  # the macros that it names in a `pop_macro`, `_Pragma`'s too

    @property
    def opens_branch(self) -> bool:
        return self.directive in ("if", "ifdef", "ifndef", *_ALTERNATIVES)

    @property
    def closes_branch(self) -> bool:
        return self.directive in ("endif", *_ALTERNATIVES)

    @property
    def macro(self) -> str:
        """The name that a `#define`, an `#undef` or an `#ifdef` is about."""
        return re.split(r"\W", self.argument, maxsplit=1)[0]

    @property
    def is_once(self) -> bool:
        return (self.directive, self.argument) == ("pragma", "once")


@dataclass(frozen=True)
class Unit:
    """One file."""

    body: list[LogicalLine]
    guard: str | None  # the macro of its include guard

    @classmethod
    def parse(cls, lines: list[Line]) -> "Unit":
        body = list(_without_dead_directives(_logical_lines(lines)))
        code = [line for line in body if not line.is_blank and not line.is_once]
        ends = _branch_ends(code)
        if len(code) > 2 and ends.get(0) == len(code) - 1 and code[1].directive == "define":
            test = _GUARD_TEST.fullmatch(f"{code[0].directive} {code[0].argument}")
            if test and code[1].macro in test.groups():
                return cls(body, code[1].macro)
        return cls(body, None)


def _logical_lines(lines: list[Line]) -> list[LogicalLine]:
    spliced: list[list[Line]] = [[]]
    for line in lines:
        spliced[-1].append(line)
        if not line.text.rstrip().endswith("\\"):
            spliced.append([])
    if dangling := spliced.pop():
        raise SourceError(dangling[-1].origin, "the file ends with a backslash")
    text = "\n".join(
        "".join(line.text.rstrip()[:-1] for line in group[:-1]) + group[-1].text
        for group in spliced
    )

    def blank(token: re.Match[str]) -> str:
        if token["open_comment"] is not None or token["open_raw"] is not None:
            where = spliced[text.count("\n", 0, token.start())][0].origin
            raise SourceError(
                where, f"this {'raw string' if token['raw'] else 'comment'} never ends"
            )
        if not (token["comment"] or token["raw"]):
            return token[0]
        return ('""' if token["raw"] else " ") + _JOINT * token[0].count("\n")

    groups, body = iter(spliced), []
    for row in TOKEN.sub(blank, text).split("\n"):
        joined = [line for _ in range(row.count(_JOINT) + 1) for line in next(groups)]
        code = "#pragma once" if _ONCE_OPERATOR.fullmatch(row) else row.replace(_JOINT, "")
        found = _DIRECTIVE.match(code)
        words = (found[1], found[2].strip()) if found else ("", "")
        body.append(LogicalLine(joined, not code.strip(), *words, tuple(_POP_MACRO.findall(code))))
    return body


def _without_dead_directives(body: list[LogicalLine]) -> Iterator[LogicalLine]:
    """Under `#if 0` only conditions count. Any other line there is plain text."""
    depth = 0  # of the conditions from the `#if 0` inwards
    for line in body:
        if depth and not (line.opens_branch or line.closes_branch):
            line = LogicalLine(line.lines, line.is_blank)
        depth = max(0, depth - line.closes_branch)
        if depth:
            depth += line.opens_branch
        elif line.directive in ("if", "elif") and line.argument == "0":
            depth = 1
        yield line


def _branch_ends(code: list[LogicalLine]) -> dict[int, int]:
    """The index of the line that closes each branch, by that of the line that opens it."""
    ends: dict[int, int] = {}
    opened: list[int] = []
    for index, line in enumerate(code):
        if not line.directive:
            continue
        if line.closes_branch:
            if not opened:
                raise SourceError(line.lines[0].origin, f"this #{line.directive} has no #if")
            ends[opened.pop()] = index
        if line.opens_branch:
            opened.append(index)
    if opened:
        line = code[opened[-1]]
        raise SourceError(line.lines[0].origin, f"this #{line.directive} has no #endif")
    return ends
