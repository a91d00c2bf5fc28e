"""Lines from many files, with `#line` marks that make the compiler name each one's source."""

import json

from cholkit.bundle.size import SizeLimit
from cholkit.bundle.text import Line
from cholkit.errors import Location


class Listing:
    def __init__(self, size: SizeLimit, has_marks: bool) -> None:
        self.lines: list[Line] = []
        self.has_marks = has_marks
        self._size = size
        # Where the compiler believes that the next line comes from.
        self._position: tuple[str, int] | None = None
        self._marks = 0
        self._marks_before_branch: list[int] = []

    def add(self, lines: list[Line], heading: list[Line] | None = None) -> None:
        """Add a logical line. A `heading` of comments goes right above it."""
        heading = heading or []
        if not self.has_marks:
            self._append([*heading, *lines])
            return
        path, number = lines[0].origin.path, lines[0].origin.line or 1
        if len(heading) >= number:  # A template has multiplied the comments.
            self._append(heading)
            self._position, heading = None, []
        if heading or (path, number) != self._position:
            if len(lines) == 1 and not lines[0].text.strip():
                return
            mark = f"#line {number - len(heading)} {json.dumps(path, ensure_ascii=False)}"
            self._append([Line(mark, Location(path)), *heading])
            self._marks += 1
        self._append(lines)
        self._position = (path, number + len(lines))

    def add_own(self, directive: str, cause: Location) -> None:
        """Add a directive that no source holds."""
        self._append([Line(directive, cause)])
        self._position = None

    def open_branch(self) -> None:
        self._marks_before_branch.append(self._marks)

    def close_branch(self) -> None:
        # The preprocessor ignores the marks in a branch that it skips.
        if self._marks_before_branch.pop() != self._marks:
            self._position = None

    def _append(self, lines: list[Line]) -> None:
        for line in lines:
            self._size.add(line.origin.path, len(line.text.encode()) + 1)
        self.lines += lines
