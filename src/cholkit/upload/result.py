"""The client's result. Its exit status says nothing about whether the runs passed."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cholkit.formats.ranking import Ranking
from cholkit.formats.results import Row
from cholkit.upload.rows import read_rows

PHASES = ("test", "benchmark", "leaderboard")
MODES = (*PHASES, "profile")


@dataclass(frozen=True)
class Run:
    mode: str
    secret: bool
    passed: bool | None  # None when the result lacks this run
    score: float | None = None  # seconds
    rows: Sequence[Row] = ()
    error: str | None = None  # Why it has no rows.

    @property
    def score_ns(self) -> float | None:
        """The score, if it is a time."""
        return self.score * 1e9 if self.score is not None and 0 < self.score < math.inf else None

    @property
    def name(self) -> str:
        return f"secret {self.mode}" if self.secret else self.mode

    @property
    def state(self) -> str:
        return {True: "passed", False: "failed", None: "is missing"}[self.passed]


@dataclass(frozen=True)
class Result:
    submission_id: str | None
    runs: list[Run]
    text: str  # The client's own account of times and failures.
    ranking: Ranking = Ranking.GEOM  # Only a ranked run on Modal says what the board's rule is.

    @property
    def is_ranked(self) -> bool:
        """Whether the public run, by which the board ranks, has a time."""
        return any(run.score_ns for run in self.runs if run.name == "leaderboard")


def read_result(output: str, mode: str) -> Result | None:
    """Every run that is reported or that `mode` calls for. None without a finished result."""
    # From the end, since a kernel's error, which precedes the JSON, may hold braces too.
    for brace in reversed(list(re.finditer(r"(?m)^\{", output))):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            # Not strict, because the client unescapes newlines inside the JSON.
            fields, _ = json.JSONDecoder(strict=False).raw_decode(output, brace.start())
            text = output[: brace.start()].strip()
            return _result(fields, text, mode) if fields["done"] is True else None
    return None


def read_profile_result(output: str) -> Result | None:
    """The client lists the reports that it has saved. None if there is none."""
    if not re.search(r"(?m)\.ncu-rep$", output):
        return None
    return Result(None, [Run("profile", secret=False, passed=True)], output.strip())


def _result(fields: dict[str, Any], text: str, mode: str) -> Result:
    runs = [
        Run(
            str(run["mode"]),
            run["secret"] is True,
            run["passed"] is True,
            None if run.get("score") is None else float(run["score"]),
        )
        for run in fields["runs"]
    ]
    runs = _with_missing(runs, mode)
    if mode != "leaderboard":  # There the text holds only scores.
        runs[0] = replace(runs[0], rows=read_rows(text))
    job_error = (fields.get("job") or {}).get("error") or ""
    return Result(str(fields["submission_id"]), runs, f"{text}\n\n{job_error}".strip())


def _with_missing(runs: list[Run], mode: str) -> list[Run]:
    # A ranked entry runs every phase twice: with the public seeds, and with the secret one.
    ranked = [(phase, secret) for secret in (False, True) for phase in PHASES]
    expected = ranked if mode == "leaderboard" else [(mode, False)]
    ordered = []
    for key in expected:
        ordered += [run for run in runs if (run.mode, run.secret) == key] or [Run(*key, None)]
    return ordered + [run for run in runs if (run.mode, run.secret) not in expected]
