"""What a run found: rows within phases, and their form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from statistics import geometric_mean

from cholkit.grade.problem import Case

JSON_VERSION = 1


class Status(StrEnum):
    PASS = "pass"
    TORCH = "torch"  # Right, but computed by torch and not by the file's own kernels.
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNCOUNTED = "uncounted"  # Torch fails on this input, so it is not held against the file.
    NOT_RUN = "not run"


FAILURES = (Status.FAIL, Status.CRASH, Status.TIMEOUT)


@dataclass
class Row:
    case: Case
    status: Status = Status.NOT_RUN
    message: str | None = None
    units: float | None = None
    runs: int | None = None
    mean_ns: float | None = None
    std_ns: float | None = None
    err_ns: float | None = None
    best_ns: float | None = None
    worst_ns: float | None = None
    baseline_ns: float | None = None
    frobenius: float | None = None
    upper: float | None = None
    median_ns: float | None = None
    initial_loss: float | None = None
    loss: float | None = None
    baseline_loss: float | None = None


@dataclass
class Phase:
    name: str
    rows: list[Row]
    passed: bool = False
    error: str | None = None  # Why the child stopped early.
    seconds: float = 0.0

    def geomean_ns(self) -> float | None:
        return self._geomean([row.mean_ns for row in self.rows])

    def baseline_geomean_ns(self) -> float | None:
        return self._geomean([row.baseline_ns for row in self.rows])

    def _geomean(self, times: list[float | None]) -> float | None:
        """None unless every row counts: a mean of the survivors would flatter a failed run."""
        known = [time for time in times if time]
        return geometric_mean(known) if self.passed and 0 < len(known) == len(times) else None


@dataclass
class Run:
    submission: str
    mode: str
    seed: int | None
    quick: bool
    device: str | None = None
    torch: str | None = None
    import_seconds: float | None = None
    interrupted: bool = False
    phases: list[Phase] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.interrupted and all(phase.passed for phase in self.phases)

    def to_json(self) -> str:
        document = {"version": JSON_VERSION, **asdict(self), "passed": self.passed}
        document["phases"] = [
            {
                "name": phase.name,
                "passed": phase.passed,
                "error": phase.error,
                "seconds": phase.seconds,
                "geomean_ns": phase.geomean_ns(),
                "baseline_geomean_ns": phase.baseline_geomean_ns(),
            }
            for phase in self.phases
        ]
        document["rows"] = [
            {"phase": phase.name, **asdict(row)} for phase in self.phases for row in phase.rows
        ]
        return json.dumps(document, indent=2) + "\n"
