"""Format the file with black, and keep each line's origin."""

import re
from bisect import bisect_right
from itertools import accumulate

import black
from black.mode import TargetVersion
from black.parsing import InvalidInput

from cholkit.bundle.syntax import check_syntax, deep_recursion
from cholkit.bundle.text import Line, join
from cholkit.errors import Location, SourceError

# Fixed here, so that neither a project's settings nor the running Python changes the bytes.
_STYLE = black.Mode(target_versions={TargetVersion.PY311, TargetVersion.PY313}, line_length=100)
# Black adds and removes spaces, digits, punctuation and the prefix `u`, but no other letter.
_NOT_KEPT = re.compile(r"[\W\d_uU]+")


def format_lines(draft: list[Line]) -> list[Line]:
    """A new line takes the origin of its first letter."""
    check_syntax(draft)
    with deep_recursion(draft):
        try:
            texts = black.format_str(join(draft) + "\n", mode=_STYLE).removesuffix("\n").split("\n")
        except InvalidInput as error:
            found = re.search(r"(\d+):\d+", str(error))
            where = draft[min(int(found[1]), len(draft)) - 1].origin if found else Location("black")
            raise SourceError(where, "black cannot format this line; rewrite it") from None
    ends = list(accumulate(_letters(line.text) for line in draft))
    starts = accumulate(map(_letters, texts), initial=0)
    rows = (min(bisect_right(ends, start), len(draft) - 1) for start in starts)
    return [Line(text, draft[row].origin) for text, row in zip(texts, rows, strict=False)]


def _letters(text: str) -> int:
    return len(_NOT_KEPT.sub("", text))
