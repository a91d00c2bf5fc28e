"""The server's end of the leaderboard's protocol: cases go out, `key: value` lines come back.

docs/evaluator.md lists the optional keys that are read besides the board's own.
"""

import math
import re
import signal
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from cholkit.children.output import shorten
from cholkit.formats.cases import Case, spec_line
from cholkit.formats.results import FAILURES, Phase, Profile, Row, Status
from cholkit.grade.declaration import Metric
from cholkit.grade.process import Ending
from cholkit.harness.pipe import Exit

ROW_KEY = re.compile(r"(?:test|benchmark)\.([0-9]+)\.([\w-]+)")
TIME_KEYS = ("mean", "std", "err", "best", "worst", "baseline")
FACT_KEYS = ("check", "device", "torch", "error", "test-count", "benchmark-count")
MESSAGE_CHARACTERS = 20_000
EXIT_MEANINGS = {
    Exit.CUDA_FAILURE: "a CUDA failure",
    Exit.NO_PIPE: "no result pipe",
    Exit.BAD_SPEC: "a bad case",
    114: "a timeout",
}


def spec_text(cases: Sequence[Case]) -> str:
    return "".join(f"{spec_line(case)}\n" for case in cases)


def new_phase(name: str, cases: Sequence[Case], metrics: Sequence[Metric]) -> Phase:
    """Every declared metric has a key in every row, measured or not."""
    unmeasured = dict.fromkeys(metric.name for metric in metrics)
    rows = [Row(case=case) for case in cases]
    for row in rows:
        row.metrics.update(unmeasured)
    return Phase(name=name, rows=rows)


class Transcript:
    """Fills a phase's rows from the lines of its child."""

    def __init__(
        self,
        phase: Phase,
        metrics: Sequence[Metric],
        timeout_s: float,
        on_row: Callable[[int], None],
    ) -> None:
        self.phase, self.timeout_s, self.on_row = phase, timeout_s, on_row
        self.facts: dict[str, str] = {}  # The keys that belong to no row.
        self._metric_names = {metric.key: metric.name for metric in metrics}
        self._extension_s = 0.0
        self._unfinished: Row | None = None
        self._explained: Row | None = None  # Whose message the last line was part of.
        self._computed_by_torch: set[int] = set()

    def time_limit(self) -> float:
        return self.timeout_s + self._extension_s

    def feed(self, line: str) -> None:
        key, _, value = (part.strip() for part in line.partition(":"))
        explained, self._explained = self._explained, None
        if match := ROW_KEY.fullmatch(key):
            if int(match[1]) < len(self.phase.rows):
                self._feed_row(int(match[1]), match[2], value)
        elif key == "extend-timeout":
            self._extension_s += _number(value) or 0
        elif key in FACT_KEYS:
            self.facts[key] = shorten(value, MESSAGE_CHARACTERS)
        elif explained:  # Some evaluators send a message with its line breaks.
            explained.message = shorten(f"{explained.message}\n{line}".rstrip(), MESSAGE_CHARACTERS)
            self._explained = explained

    def _feed_row(self, index: int, key: str, value: str) -> None:
        row = self.phase.rows[index]
        if key == "spec" and row.status is Status.NOT_RUN:
            self._unfinished = row
        elif key in ("message", "error"):
            row.message, self._explained = shorten(value, MESSAGE_CHARACTERS), row
        elif key == "computed-by" and value == "torch":
            self._computed_by_torch.add(index)
        elif key == "profile":
            row.profile = _profile(value)
        elif key in self._metric_names:
            row.metrics[self._metric_names[key]] = _number(value)
        elif key == "runs":
            row.runs = int(_number(value) or 0)
        elif key in TIME_KEYS:
            setattr(row, f"{key}_ns", _number(value))

        # A benchmark that passes has no status: its time says so.
        if key in ("status", "mean"):
            passed = Status.TORCH if index in self._computed_by_torch else Status.PASS
            verdicts = {"pass": passed, "skip": Status.NOT_RUN, "uncounted": Status.UNCOUNTED}
            row.status = passed if key == "mean" else verdicts.get(value, Status.FAIL)
            self._unfinished = None
            self.on_row(index)

    def close(self, ending: Ending) -> None:
        """Give the verdict, and blame an early end on the row that was running."""
        phase = self.phase
        phase.seconds = ending.seconds
        phase.error = self.early_end(ending)
        if phase.error and self._unfinished and not ending.interrupted:
            self._unfinished.status = Status.TIMEOUT if ending.timed_out else Status.CRASH
        phase.passed = (
            phase.error is None
            and ending.exit_code == 0
            and self.facts["check"] == "pass"
            and not any(row.status in FAILURES for row in phase.rows)
        )

    def early_end(self, ending: Ending) -> str | None:
        if ending.interrupted:
            return "interrupted"
        if ending.timed_out:
            return f"timed out after {self.timeout_s:g} s"
        if "error" in self.facts:
            return self.facts["error"]
        if ending.exit_code not in (Exit.OK, Exit.WRONG_RESULT):
            return f"the process {describe_exit(ending.exit_code)}"
        return None if "check" in self.facts else "the process ended without a verdict"


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    meaning = f" ({EXIT_MEANINGS[code]})" if code in EXIT_MEANINGS else ""
    return f"exited with code {code}{meaning}"


def _profile(text: str) -> Profile | None:
    """Anything else under that key is no profile."""
    try:
        profile = Profile.model_validate_json(text)
    except ValidationError:
        return None
    profile.kernels.sort(key=lambda kernel: -kernel.total_ns)
    return profile


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
