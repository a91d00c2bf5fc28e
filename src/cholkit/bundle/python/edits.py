"""Replace spans of a text, while each line keeps its row and its origin."""

from bisect import bisect_left

from cholkit.bundle.python.outline import Span
from cholkit.bundle.text import Line


class Edits:
    """An edit inside the span of another is dropped."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self._edits: dict[Span, str] = {}

    def replace(self, span: Span, text: str) -> None:
        self._edits[span] = text

    def quote(self, spans: list[Span]) -> None:
        """Turn each span, as edited so far, into a string."""
        edits = self._sorted()
        for span in spans:
            first, last = (bisect_left(edits, at, key=lambda e: e.start) for at in span)
            text = "\n".join(row for row in self._apply(span, edits[first:last]) if row is not None)
            self.replace(span, repr(f"({text})" if "\n" in text else text))

    def rows(self) -> list[str | None]:
        """Each row's new text. None for a row that an edit has joined to the one above."""
        last = len(self._lines) - 1
        return self._apply(Span((0, 0), (last, len(self._lines[last].text))), self._sorted())

    def _sorted(self) -> list[Span]:
        # An insertion goes ahead of what starts at its place, and otherwise the longer edit does.
        return sorted(self._edits, key=lambda e: (e.start, e.start != e.end, -e.end[0], -e.end[1]))

    def _apply(self, whole: Span, edits: list[Span]) -> list[str | None]:
        pieces: dict[int, list[str]] = {whole.row: []}
        (row, column), current = whole.start, whole.row
        for edit in (*edits, Span(whole.end, whole.end)):
            if edit.start < (row, column):
                continue
            while row < edit.row:
                pieces[current].append(self._lines[row].text[column:])
                current = row = row + 1
                column, pieces[current] = 0, []
            pieces[current] += [self._lines[row].text[column : edit.start[1]]]
            pieces[current] += [self._edits.get(edit, "")]
            row, column = edit.end
        rows = range(whole.row, whole.end[0] + 1)
        return ["".join(pieces[row]) if row in pieces else None for row in rows]
