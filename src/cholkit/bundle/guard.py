"""KernelGuard's verdict on a file, and the lines that cause it.

KernelGuard names rules but no lines. To find them we mask the words of more and more lines, which
keeps the syntax valid, and bisect for the line whose masking makes the complaint go away.
"""

import contextlib
import functools
import keyword
import re
import time
import warnings
from bisect import bisect_left
from typing import Any

import kernelguard

from cholkit.bundle.syntax import deep_recursion, parse_python
from cholkit.bundle.text import Line, join
from cholkit.bundle.timelimit import OutOfTime, cpu_limit
from cholkit.errors import Location, SourceError

_NEWER_SYNTAX = (
    "this Python is too old for this syntax, so KernelGuard skips its rules that need a parse; "
    "run cholkit with Python 3.13 to apply them"
)
# Some of its patterns take minutes on one long string. Ordinary code needs a fraction of this.
TIME_LIMIT_S, TIME_PER_LINE_S = 3.0, 0.002
# Past this, the search settles for the one line that it has already found.
_SECOND_SEARCH_DEADLINE_S = 3.0
# A word, unless the syntax needs it: an escape, a conversion, an exponent or a string's prefix.
_WORD = re.compile(r"""(?<![\\!])(?<!\d\.)\b(?![bBfFrRuU]{1,2}["'])[^\W\d]\w*""")
_KEYWORDS = {*keyword.kwlist, *keyword.softkwlist}


def guard_violations(lines: list[Line]) -> list[SourceError]:
    with deep_recursion(lines):
        return _violations(lines)


def _violations(lines: list[Line]) -> list[SourceError]:
    report = _analyze(join(lines) + "\n")
    if report is None or not report["should_filter"]:
        return []
    # Some matches are only advisory. Report one that would refuse the file by itself.
    worst = max(report["matched_patterns"], key=lambda match: kernelguard.classify([match])[1])
    cause = _describe(worst)
    culprits = []
    with contextlib.suppress(OutOfTime):
        culprits = [lines[row].origin for row in _culprits(lines, worst["pattern"])]
    if not culprits:
        return [SourceError(Location(lines[-1].origin.path), f"{cause} (no one line causes it)")]
    if len(culprits) > 1:
        cause += f" (together with {culprits[1]})"
    return [SourceError(culprits[0], cause)]


def guard_advice(lines: list[Line]) -> list[str]:
    """The matches in a file that KernelGuard lets pass. They are not worth a search for lines."""
    path = lines[0].origin.path
    with deep_recursion(lines):
        report = _analyze(join(lines) + "\n")
    advice = map(_describe, report["matched_patterns"] if report else ())
    return [*(f"{path}: {each}" for each in advice), *guard_gaps(lines)]


def guard_gaps(lines: list[Line]) -> list[str]:
    """Says so if the verdict here may differ from the server's."""
    if _analyze(join(lines) + "\n") is None:
        longest = max(lines, key=lambda line: len(line.text)).origin
        cause = f"KernelGuard did not finish in {_time_limit(len(lines)):.0f} s"
        return [f"{longest}: {cause}, so its verdict is missing; this is the longest line"]
    try:
        parse_python(lines)
    except SourceError as error:
        return [f"{error.location}: {_NEWER_SYNTAX}"]
    return []


def _describe(match: dict[str, Any]) -> str:
    return f"KernelGuard rule {match['pattern']}: {match['evidence']}"


def _time_limit(lines: int) -> float:
    return TIME_LIMIT_S + TIME_PER_LINE_S * lines


@functools.lru_cache(maxsize=1)  # The verdict, the advice and the gaps are of one text.
def _analyze(text: str) -> dict[str, Any] | None:
    """None if it runs out of time."""
    limit = cpu_limit(_time_limit(text.count("\n")))
    with contextlib.suppress(OutOfTime), limit, warnings.catch_warnings(action="ignore"):
        return dict(kernelguard.analyze_code(text, compute_structural_hash=False))
    return None


def _culprits(lines: list[Line], rule: str) -> list[int]:
    """The first and last of the lines that `rule` needs, as indices."""
    deadline = time.monotonic() + _SECOND_SEARCH_DEADLINE_S
    plain = [line.text for line in lines]
    masked = [_mask(text, row) for row, text in enumerate(plain)]
    rows = [row for row in range(len(lines)) if plain[row] != masked[row]]

    def fires(start: int, stop: int) -> bool:
        """Whether the rule still matches when only the lines in [start, stop) are unmasked."""
        report = _analyze("\n".join([*masked[:start], *plain[start:stop], *masked[stop:], ""]))
        if report is None:
            raise OutOfTime
        return any(match["pattern"] == rule for match in report["matched_patterns"])

    index = bisect_left(rows, True, key=lambda row: not fires(row + 1, len(lines)))
    if index == len(rows):
        return []
    first, later = rows[index], rows[index + 1 :]
    if fires(first, first + 1) or time.monotonic() > deadline:
        return [first]
    index = bisect_left(later, True, key=lambda row: fires(first, row + 1))
    return [first, *later[index : index + 1]]


def _mask(text: str, row: int) -> str:
    # Rules follow calls from `custom_kernel`, so definitions keep their names.
    if text.lstrip().startswith(("def ", "class ")):
        return text
    return _WORD.sub(lambda word: word[0] if word[0] in _KEYWORDS else f"w{row}", text)
