"""What a child prints, in bounded memory however much it is."""

import re
from collections.abc import Callable, Iterable

TAIL_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 24
TAIL_LINES, WARNING_LINES, LINE_CHARACTERS = 25, 5, 2000

_WARNING = re.compile(r"warning\b", re.IGNORECASE)
_GAP = re.compile(r"\[([0-9]{1,18}) lines left out\]")


class Log:
    """Keeps the tail of a child's output, and of the rest the first warnings and a count."""

    def __init__(self) -> None:
        self._tail = bytearray()
        self._warnings: list[str] = []
        self._dropped_lines = 0

    def feed(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > 2 * TAIL_BYTES:
            # At a line's end if there is one, so that no warning is cut in two.
            cut = self._tail.rfind(b"\n", TAIL_BYTES // 2, TAIL_BYTES) + 1 or TAIL_BYTES
            dropped, self._tail = self._tail[:cut], self._tail[cut:]
            self._dropped_lines += dropped.count(b"\n")
            if len(self._warnings) < WARNING_LINES and b"warning" in dropped.lower():
                lines = dropped.decode(errors="replace").split("\n")
                self._warnings = _first_warnings([*self._warnings, *lines])

    def text(self) -> str:
        left_out = self._dropped_lines - len(self._warnings)
        gap = [f"[{left_out} lines left out]"] if left_out > 0 else []
        return "\n".join([*self._warnings, *gap, self._tail.decode(errors="replace")])


class LineReader:
    """Delivers whole lines. What one holds beyond `MAX_LINE_BYTES` is dropped."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self._on_line = on_line
        self._partial = bytearray()

    def feed(self, data: bytes) -> None:
        for index, piece in enumerate(data.split(b"\n")):
            if index > 0:
                line, self._partial = self._partial, bytearray()
                self._on_line(line.decode(errors="replace"))
            self._partial += piece[: MAX_LINE_BYTES - len(self._partial)]


def log_excerpt(text: str) -> str:
    """The last lines, and the first warnings among the rest."""
    lines = text.strip("\n").splitlines()
    earlier, tail = lines[:-TAIL_LINES], lines[-TAIL_LINES:]
    warnings = _first_warnings(earlier)
    count = sum(int(gap[1]) if (gap := _GAP.fullmatch(line)) else 1 for line in earlier)
    left_out = [f"[{count - len(warnings)} lines left out]"] if earlier else []
    return "\n".join(f"  {shorten(line)}" for line in [*warnings, *left_out, *tail])


def shorten(text: str, limit: int = LINE_CHARACTERS) -> str:
    """Both ends of a text that is too long."""
    half = (limit - 5) // 2
    return text if len(text) <= limit else f"{text[:half]} ... {text[-half:]}"


def _first_warnings(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(shorten, filter(_WARNING.search, lines))))[:WARNING_LINES]
