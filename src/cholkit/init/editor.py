"""Edits to a module's text that leave the rest of it as its author wrote it."""

import ast
import io
import tokenize
from itertools import accumulate

Located = ast.expr | ast.stmt | ast.keyword


class Editor:
    """Offsets count bytes, as those of `ast` do."""

    def __init__(self, text: str) -> None:
        self._data = text.encode()
        self._rows = self._data.split(b"\n")
        self._starts = list(accumulate((len(row) + 1 for row in self._rows), initial=0))
        self._edits: list[tuple[int, int, str]] = []
        self.comments = {  # By line. Each ends its line.
            token.start[0]: token.string
            for token in tokenize.generate_tokens(io.StringIO(text).readline)
            if token.type == tokenize.COMMENT
        }

    def source(self, node: Located) -> str:
        start, end = self._span(node)
        return self._data[start:end].decode()

    def indentation(self, line: int) -> str:
        row = self._rows[line - 1]
        return row.removesuffix(row.lstrip()).decode()

    def is_only_comment(self, line: int) -> bool:
        return self._rows[line - 1].decode().lstrip() == self.comments[line]

    def comments_in(self, node: Located) -> dict[int, str]:
        lines = range(node.lineno, node.end_lineno or 0)
        return {line: self.comments[line] for line in lines if line in self.comments}

    def replace(self, node: Located, text: str) -> None:
        self._edits.append((*self._span(node), text))

    def insert_above(self, line: int, text: str) -> None:
        self._edits.append((self._starts[line - 1], self._starts[line - 1], text))

    def remove_lines(self, first: int, last: int) -> None:
        """The blank lines after them go too, if a blank line or nothing comes before them."""
        if first == 1 or not self._rows[first - 2].strip():
            while last < len(self._rows) and not self._rows[last].strip():
                last += 1
        self._edits.append((self._starts[first - 1], self._starts[last], ""))

    def remove(self, statement: ast.stmt) -> None:
        start, end = self._span(statement)
        first, last = statement.lineno, statement.end_lineno or 0
        before, after = self._data[self._starts[first - 1] : start], self._data[end:]
        if before.strip() or after.lstrip(b" \t").startswith(b";"):
            self.replace(statement, "pass")
        elif last in self.comments:
            self._edits.append((start, self._data.index(b"#", end), ""))
        else:
            self.remove_lines(first, last)

    def result(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self._edits):
            parts += [self._data[position:start].decode(), text]
            position = max(position, end)
        return ("".join(parts) + self._data[position:].decode()).lstrip("\n")

    def _span(self, node: Located) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[node.end_lineno - 1] + node.end_col_offset
