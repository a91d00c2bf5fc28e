"""Put the project's headers in the place of the includes that name them.

Conditions are left to the compiler. A header is therefore copied at every include, unless the
compiler would skip it there whichever way the conditions fall.
"""

import functools
import re
from itertools import takewhile
from pathlib import Path

from cholkit.bundle.cuda.flags import defined_macros
from cholkit.bundle.cuda.guards import Guards
from cholkit.bundle.cuda.headers import Headers
from cholkit.bundle.cuda.lexer import LogicalLine, Unit
from cholkit.bundle.cuda.listing import Listing
from cholkit.bundle.cuda.undefined import without_macros
from cholkit.bundle.manifest import Extension
from cholkit.bundle.sources import Sources
from cholkit.bundle.text import Line
from cholkit.errors import Location, SourceError

MAX_DEPTH = 200  # As in GCC.

_INCLUDE_BYTES = 32
_HEADER = r'"[^"]+"|<[^>]+>'
_HAS_INCLUDE = re.compile(rf"\b__has_include\s*\(\s*({_HEADER})?\s*(\))?")
_NO_MACROS = "the bundler expands no macro; write the header's name here"


def inline_includes(sources: Sources, extension: Extension, path: Path) -> list[Line]:
    """The extension's defines, then the file at `path` with its headers."""
    inliner = _Inliner(sources, extension)
    for macro, origin in defined_macros([*extension.flags, *extension.cpp_flags]):
        if macro in sources.manifest.variant.undefined:
            raise SourceError(origin, f"a flag defines {macro}, which is listed in `undefined`")
        inliner.guards.define(macro)
    for define in extension.defines:
        inliner.listing.add([define])
        inliner.guards.define(define.text.split()[1])
    whole, defined = Location(sources.name(path)), len(inliner.listing.lines)
    inliner.include(path, whole)
    if len(inliner.listing.lines) == defined:
        raise SourceError(whole, "holds no code")
    return inliner.listing.lines


class _Inliner:
    def __init__(self, sources: Sources, extension: Extension) -> None:
        self.sources, self.headers, self.guards = sources, Headers(sources, extension), Guards()
        # Under torch's own cache, marks that name absent files would make every import rebuild.
        self.listing = Listing(sources.size, has_marks=not extension.load_inline)
        self.once_macros: dict[Path, str] = {}
        self.open_files: list[Path] = []
        self.lines_read = 0
        undefined = sources.manifest.variant.undefined
        self.parse = functools.cache(
            lambda path: without_macros(Unit.parse(sources.read(path)), undefined)
        )
        self.identity = functools.cache(Path.resolve)

    def include(self, path: Path, where: Location) -> None:
        unit, file = self.parse(path), self.identity(path)
        if self.guards.is_set(file) or (unit.guard and self.guards.is_set(unit.guard)):
            return
        if file in self.open_files:
            cause = "includes itself; give it `#pragma once` or an include guard"
            raise SourceError(where, f"{self.sources.name(path)} {cause}")
        if len(self.open_files) == MAX_DEPTH:
            raise SourceError(where, f"includes are nested more than {MAX_DEPTH} deep")
        # Even what adds no line must count, or includes could multiply without end.
        self.sources.size.add(where.path, _INCLUDE_BYTES)
        self.lines_read += len(unit.body)
        if self.lines_read > (limit := self.sources.size.limit):
            raise SourceError(where, f"the includes come to more than {limit:,} lines")
        self.open_files.append(file)
        once_macro = self._once_macro(file, unit)
        if once_macro:
            self.listing.add_own(f"#ifndef {once_macro}", where)
        self._copy(path, unit, once_macro)
        if once_macro:
            self.listing.add_own("#endif", where)
        self.open_files.pop()

    def _once_macro(self, file: Path, unit: Unit) -> str | None:
        """A guard to stand in for `#pragma once`, if a condition decides which copy is read."""
        depth = int(self.guards.is_conditional)
        for line in (line for line in unit.body if line.directive):
            depth += line.opens_branch - line.closes_branch
            if line.is_once and depth:
                self.once_macros.setdefault(file, f"CHOLKIT_ONCE_{len(self.once_macros) + 1}")
        return self.once_macros.get(file)

    def _copy(self, path: Path, unit: Unit, once_macro: str | None) -> None:
        file, depth = self.identity(path), 0
        heading = _heading(unit) if self.listing.has_marks else []
        for line in unit.body[len(heading) :]:
            where = line.lines[0].origin
            for macro in line.popped:
                self.guards.undefine(macro)
                self.guards.define(macro)
            if not (line.directive or heading):
                self.listing.add(line.lines)
                continue
            if line.is_once:
                self.guards.set_once(file)
                if once_macro:
                    self.listing.add_own(f"#define {once_macro}", where)
            elif header := self._included(line, path):
                self.include(header, where)
            elif not heading or line.lines[0].text.strip():
                self.listing.add(self._with_known_headers(line, path), heading)
                heading = []

            if line.closes_branch:
                self.listing.close_branch()
                self.guards.close_branch()
                depth -= 1
            if line.opens_branch:
                self.listing.open_branch()
                if unit.guard and not depth:
                    self.guards.open_guard(unit.guard, file)
                else:
                    self.guards.open_branch()
                depth += 1
            elif line.directive == "define":
                self.guards.define(line.macro, file if line.macro == unit.guard else None)
            elif line.directive == "undef":
                self.guards.undefine(line.macro)
        for comment in heading:  # The file has no code of its own.
            self.listing.add([comment])

    def _included(self, line: LogicalLine, includer: Path) -> Path | None:
        """The project's header that the line includes. Any other is left to the compiler."""
        if line.directive not in ("include", "include_next", "import"):
            return None
        where = line.lines[0].origin
        if not (name := re.match(_HEADER, line.argument)):
            raise SourceError(where, _NO_MACROS)
        header = self.headers.find(name[0], includer)
        if header and line.directive != "include":
            raise SourceError(
                where, f"a header of the project takes #include, not #{line.directive}"
            )
        if not header and not self.headers.may_be_the_servers(name[0], includer):
            cause = "there is no such file in the project (the server's headers take <>)"
            error = SourceError(where, f"cannot include {name[0]}: {cause}")
            if not self.guards.is_conditional:
                raise error
            self.sources.notes.append(f"{error}; the compiler will fail if it gets here")
        return header

    def _with_known_headers(self, line: LogicalLine, includer: Path) -> list[Line]:
        """The compiler will not find the project's headers, so `__has_include` is answered here."""
        where = line.lines[0].origin

        def answer(test: re.Match[str]) -> str:
            if not all(test.groups()):
                raise SourceError(where, _NO_MACROS)
            return "1" if self.headers.find(test[1], includer) else test[0]

        argument = _HAS_INCLUDE.sub(answer, line.argument)
        if argument == line.argument:
            return line.lines
        return [Line(f"#{line.directive} {argument}", where)]


def _heading(unit: Unit) -> list[Line]:
    """The `//` lines that open a file. They move below its includes, to stay with its code."""
    comments = takewhile(
        lambda c: len(c.lines) == 1 and c.lines[0].text.startswith("//"), unit.body
    )
    return [comment.lines[0] for comment in comments]
