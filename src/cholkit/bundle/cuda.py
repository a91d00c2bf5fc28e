"""Inline a CUDA or C++ file's quoted includes, each once."""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from cholkit.bundle.text import Line, join, read_lines, relative_name
from cholkit.bundle.variant import Variant
from cholkit.errors import Location, SourceError

# Strings are matched too, so that a "/*" inside one opens no comment.
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'\\?.'|(//[^\n]*|/\*.*?\*/)""", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*?)\s*$")
_INCLUDE_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\s*\n.*#\s*endif\s*$", re.S)

# The `#if` branches around a line, outermost first.
Branches = tuple[Location, ...]


def inline_includes(root: Path, path: Path, variant: Variant) -> list[Line]:
    inliner = _Inliner(root, variant)
    inliner.add_file(path, ())
    return inliner.output


@dataclass
class _Inliner:
    root: Path
    variant: Variant
    output: list[Line] = field(default_factory=list)
    inlined: dict[Path, Branches] = field(default_factory=dict)
    # Where the compiler believes that the next line of output comes from.
    position: Location | None = None

    def add_file(self, path: Path, outer: Branches) -> None:
        self.inlined[path.resolve()] = outer
        lines = read_lines(self.root, path)
        code = _without_comments(join(lines))
        guards = 1 if _INCLUDE_GUARD.match(code) else 0
        opened: list[Location] = []
        self.position = None
        heading = _heading(lines)
        rows = list(zip(lines, code.split("\n"), strict=True))[len(heading) :]
        for line, bare in rows:
            found = _DIRECTIVE.match(bare)
            word, argument = found.groups() if found else ("", "")
            is_include = word == "include" and argument.startswith('"')
            if is_include or (word, argument) == ("pragma", "once"):
                self._keep_comment(line.text[: len(bare) - len(bare.lstrip())], line.origin)
                if is_include:
                    branches = (*outer, *opened[guards:])
                    self._include(path, argument.strip('"'), line.origin, branches)
                self._keep_comment(line.text[len(bare.rstrip()) :], line.origin)
            elif not heading:
                self._emit(line)
            elif line.text.strip():
                self._emit_heading(heading, line)
                heading = []
            if word.startswith(("el", "endif")) and opened:
                self._close_branch(opened.pop())
            if word.startswith(("el", "if")):
                opened.append(line.origin)
        for line in heading:  # The file has no code of its own.
            self._emit(line)

    def _include(self, includer: Path, name: str, where: Location, branches: Branches) -> None:
        path = self.variant.source(Path(os.path.normpath(includer.parent / name)), includer)
        shown = relative_name(self.root, path)
        if not path.is_file():
            cause = f'cannot include "{name}": there is no {shown} (system headers take <>)'
            raise SourceError(where, cause)
        earlier = self.inlined.get(path.resolve())
        if earlier is None:
            self.add_file(path, branches)
        elif branches[: len(earlier)] != earlier:
            raise SourceError(
                where,
                f"{shown} is inlined once, under the condition at {earlier[-1]}, so it may be "
                "missing here; include it before that condition",
            )

    def _keep_comment(self, text: str, origin: Location) -> None:
        """Beside a dropped directive, a block comment may begin or end that spans other lines."""
        if "/*" in text or "*/" in text:
            self._emit(Line(text.strip(), origin))

    def _close_branch(self, opening: Location) -> None:
        # The preprocessor ignores the marks in a branch that it skips.
        for line in reversed(self.output):
            if line.text.startswith("#line "):
                self.position = None
            if line.origin == opening:
                return

    def _emit_heading(self, heading: list[Line], first: Line) -> None:
        """A file's opening comment follows its includes, so that it stays next to its code."""
        path, number = first.origin.path, (first.origin.line or 1) - len(heading)
        self.output += [_mark(path, number), *heading]
        self.position = first.origin
        self._emit(first)

    def _emit(self, line: Line) -> None:
        path, number = line.origin.path, line.origin.line or 1
        if line.origin != self.position:
            if not line.text.strip():
                return
            self.output.append(_mark(path, number))
        self.output.append(line)
        self.position = Location(path, number + 1)


def _mark(path: str, number: int) -> Line:
    return Line(f'#line {number} "{path}"', Location(path))


def _heading(lines: list[Line]) -> list[Line]:
    """The `//` lines that open a file. One that runs on into the next line cannot be moved."""
    return list(takewhile(lambda line: re.fullmatch(r"//(.*[^\\])?", line.text.rstrip()), lines))


def _without_comments(text: str) -> str:
    """`text` with spaces in place of its comments, so that lines and columns stay put."""
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)
