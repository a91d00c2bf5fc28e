"""Format the file with black, and keep each line's origin."""

import re
from bisect import bisect_right
from itertools import accumulate

import black
from black.mode import TargetVersion
from black.parsing import InvalidInput

from cholkit.bundle.python.tokens import lone_strings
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
            texts = _format(join(draft) + "\n").removesuffix("\n").split("\n")
        except InvalidInput as error:
            found = re.search(r"(\d+):\d+", str(error))
            where = draft[min(int(found[1]), len(draft)) - 1].origin if found else Location("black")
            raise SourceError(where, "black cannot format this line; rewrite it") from None
    ends = list(accumulate(_letters(line.text) for line in draft))
    starts = accumulate(map(_letters, texts), initial=0)
    rows = (min(bisect_right(ends, start), len(draft) - 1) for start in starts)
    return [Line(text, draft[row].origin) for text, row in zip(texts, rows, strict=False)]


def _format(text: str) -> str:
    """Black tidies the text of a docstring, so it gets a stand-in with as many lines."""
    mark = "_"
    while f'"""{mark}' in text:
        mark += "_"
    strings, parts, end = [], [], 0
    for span in lone_strings(text):
        stand_in = mark + "\n." * text.count("\n", span.start, span.stop)
        strings.append(text[span])
        parts += [text[end : span.start], f'"""{stand_in}"""']
        end = span.stop
    formatted = black.format_str("".join([*parts, text[end:]]), mode=_STYLE)
    originals = iter(strings)
    return re.sub(rf'"""{mark}[\s.]*"""', lambda _: next(originals), formatted)


def _letters(text: str) -> int:
    return len(_NOT_KEPT.sub("", text))
