"""What has served the calls of torch's functions."""

import collections
from typing import NamedTuple

import torch

# By operator, dtype, engine and reason. No reason names a size, so this stays small.
CALLS: collections.defaultdict[tuple[str, torch.dtype, str, str], int] = collections.defaultdict(
    int
)


class ReportRow(NamedTuple):
    operator: str
    dtype: torch.dtype
    engine: str
    calls: int
    reason: str  # Why torch served. It is empty for our engines.


class Report(list[ReportRow]):
    def __repr__(self) -> str:
        if not self:
            return "No call on a GPU has reached torch's Cholesky or its solves since install()."
        rows = [
            ReportRow._fields,
            *([str(cell).removeprefix("torch.") for cell in row] for row in self),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def count_call(operator: str, dtype: torch.dtype, engine: str, reason: str) -> None:
    CALLS[operator, dtype, engine, reason if engine == "torch" else ""] += 1


def report() -> Report:
    """The calls of torch's functions since `install()`, the most frequent first."""
    rows = (ReportRow(*key[:3], calls, key[3]) for key, calls in CALLS.copy().items())
    return Report(sorted(rows, key=lambda row: -row.calls))
