"""The rules by which the leaderboard refuses a file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from cholkit.bundle.directives import DIRECTIVE, DIRECTIVE_KEYS
from cholkit.bundle.guard import guard_advice, guard_violations
from cholkit.bundle.size import MAX_BYTES
from cholkit.bundle.syntax import check_syntax
from cholkit.bundle.text import Line, decode, join, read_bytes, split
from cholkit.errors import CholkitError, Location, SourceError
from cholkit.formats.reading import Key

BANNED_WORD = "stream"

_BYTE_ORDER_MARK = "\ufeff"
_SETS_PRECISION = re.compile(
    r"""[^#]*(\.fp32_precision\s*=(?!=)|setattr\([^,]*, *.fp32_precision)"""
)


class RuleViolations(CholkitError):
    """Everything for which the leaderboard would refuse one file."""

    def __init__(self, violations: Sequence[SourceError]) -> None:
        listed = "".join(f"\n{violation}" for violation in violations)
        super().__init__(f"the leaderboard would refuse this file:{listed}")
        self.violations = violations


def lint_file(path: Path) -> bytes:
    """The file's bytes, which have passed every rule."""
    name = str(path)
    data = read_bytes(path, name)
    check(split(decode(data, name), name), len(data))
    return data


def advice_on(data: bytes, name: str) -> list[str]:
    """What deserves a warning in a file that has passed the rules."""
    first, *others = split(decode(data, name), name)
    lines = [Line(first.text.removeprefix(_BYTE_ORDER_MARK), first.origin), *others]
    return [*guard_advice(lines), *precision_advice(lines)]


def precision_advice(lines: list[Line]) -> list[str]:
    cause = (
        "once `fp32_precision` is set, torch may raise when a checker reads `allow_tf32`, as the "
        "cholesky board's does; set `allow_tf32` instead"
    )
    return [f"{line.origin}: {cause}" for line in lines if _SETS_PRECISION.match(line.text)]


def check(lines: list[Line], size: int) -> None:
    """Apply every rule to a file of `size` bytes."""
    _refuse(list(_size(lines, size)))
    _refuse([*_text_violations(lines), *guard_violations(lines)])


def check_text(lines: list[Line]) -> None:
    """Apply only the quick rules that point at a line."""
    _refuse(_text_violations(lines))


def _refuse(violations: Sequence[SourceError]) -> None:
    if violations:
        raise RuleViolations(violations)


def _text_violations(lines: list[Line]) -> list[SourceError]:
    return [*_syntax(lines), *_directives(lines), *_banned_word(lines)]


def _size(lines: list[Line], size: int) -> Iterator[SourceError]:
    if not join(lines).lstrip(_BYTE_ORDER_MARK).strip():
        yield SourceError(Location(lines[0].origin.path), "the file is empty")
    if size > MAX_BYTES:
        shares: Counter[str] = Counter()
        for line in lines:
            shares[line.origin.path] += len(line.text.encode()) + 1
        cause = f"the file has {size:,} bytes and the limit is {MAX_BYTES:,}"
        if len(shares) > 1:
            cause += "; this is its largest source"
        yield SourceError(Location(shares.most_common(1)[0][0]), cause)


def _syntax(lines: list[Line]) -> Iterator[SourceError]:
    first = Line(lines[0].text.removeprefix(_BYTE_ORDER_MARK), lines[0].origin)
    try:
        check_syntax([first, *lines[1:]])
    except SourceError as error:
        yield error


def _banned_word(lines: list[Line]) -> Iterator[SourceError]:
    reported = set()
    for line in lines:
        found = re.search(rf"\w{{0,40}}{BANNED_WORD}\w{{0,40}}", line.text.lower())
        if found and line.origin not in reported:
            reported.add(line.origin)
            place = (
                "" if line.origin.line or isinstance(line.origin, Key) else " in this file's name"
            )
            cause = f"`{found[0]}`{place}: the letters `{BANNED_WORD}` are banned, even in comments"
            yield SourceError(line.origin, cause)


def _directives(lines: list[Line]) -> Iterator[SourceError]:
    # The server reads directives in the opening comments only, but the client reads them anywhere.
    seen: dict[str, Location] = {}
    for line in lines:
        found = DIRECTIVE.match(line.text.removeprefix(_BYTE_ORDER_MARK))
        if not found:
            continue
        mark, key, values = found[1], found[2], found[3].split()
        known = DIRECTIVE_KEYS.get(key.lower())
        if known is None:
            yield SourceError(line.origin, f"{mark} takes `leaderboard` or `gpu`, not `{key}`")
        elif not values:
            yield SourceError(line.origin, f"{mark} {key} needs a value")
        elif known in seen:
            yield SourceError(line.origin, f"{mark} {known} is already set at {seen[known]}")
        elif known == "gpu" and len(values) > 1:
            yield SourceError(line.origin, "the client submits to one GPU at a time; name only one")
        if known is not None:
            seen.setdefault(known, line.origin)
