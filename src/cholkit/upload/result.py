"""The client's result. Its exit status says nothing about whether the runs passed."""

import json
import math
from dataclasses import dataclass

MODES = ("test", "benchmark", "leaderboard")


@dataclass(frozen=True)
class Run:
    mode: str
    secret: bool
    passed: bool | None  # None when the result lacks this run
    score: float | None = None  # seconds

    @property
    def name(self) -> str:
        return f"secret {self.mode}" if self.secret else self.mode

    @property
    def state(self) -> str:
        return {True: "passed", False: "failed", None: "is missing"}[self.passed]


@dataclass(frozen=True)
class Result:
    submission_id: str
    runs: list[Run]

    @property
    def is_ranked(self) -> bool:
        """Whether the public run, by which the board ranks, has a time."""
        scores = [run.score for run in self.runs if run.name == "leaderboard"]
        return any(score is not None and 0 < score < math.inf for score in scores)


def read_result(output: str, mode: str) -> Result | None:
    """Every run that is reported or that `mode` calls for. None without a finished result."""
    try:
        # Lines of text may precede the JSON, and the client unescapes newlines inside it.
        start = f"\n{output}".index("\n{")
        fields, _ = json.JSONDecoder(strict=False).raw_decode(output, start)
        runs = [
            Run(
                str(run["mode"]),
                run["secret"] is True,
                run["passed"] is True,
                None if run.get("score") is None else float(run["score"]),
            )
            for run in fields["runs"]
        ]
        submission_id, done = str(fields["submission_id"]), fields["done"]
    except (ValueError, KeyError, TypeError):
        return None
    return Result(submission_id, _with_missing(runs, mode)) if done is True else None


def _with_missing(runs: list[Run], mode: str) -> list[Run]:
    # A ranked entry runs every phase twice: with the public seeds, and with the secret one.
    ranked = [(phase, secret) for secret in (False, True) for phase in MODES]
    expected = ranked if mode == "leaderboard" else [(mode, False)]
    ordered = []
    for key in expected:
        ordered += [run for run in runs if (run.mode, run.secret) == key] or [Run(*key, None)]
    return ordered + [run for run in runs if (run.mode, run.secret) not in expected]
