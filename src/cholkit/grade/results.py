"""What a run found: rows within phases, and their form as JSON."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from cholkit.grade.problem import Case
from cholkit.grade.profile.records import KernelCounters, Profile
from cholkit.grade.ranking import Ranking, Time

JSON_VERSION = 1
TIMED = ("benchmark", "leaderboard")  # The modes, and their phases, that give a score.
PROFILE_KEYS = ("profile", "counters")  # Of a row. Its JSON has them only where they are set.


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
    profile: Profile | None = None
    counters: list[KernelCounters] | None = None

    @property
    def time(self) -> Time | None:
        return None if self.status in FAILURES else _time(self.mean_ns, self.err_ns)

    @property
    def baseline(self) -> Time | None:
        return _time(self.baseline_ns)

    def to_document(self) -> dict[str, Any]:
        items = asdict(self).items()
        return {key: value for key, value in items if value is not None or key not in PROFILE_KEYS}


def _time(mean_ns: float | None, err_ns: float | None = None) -> Time | None:
    return Time(mean_ns, err_ns or 0.0) if mean_ns and mean_ns > 0 else None


@dataclass
class Phase:
    name: str
    rows: list[Row]
    passed: bool = False
    error: str | None = None  # Why the child stopped early.
    seconds: float = 0.0

    def score_ns(self, ranking: Ranking) -> float | None:
        return self._score(ranking, [row.time for row in self.rows])

    def baseline_score_ns(self, ranking: Ranking) -> float | None:
        return self._score(ranking, [row.baseline for row in self.rows])

    def _score(self, ranking: Ranking, times: list[Time | None]) -> float | None:
        score = ranking.score(times)
        return score.mean_ns if score and self.passed else None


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
    problem: str | None = None  # The name of its folder, unless it is cholkit's own.
    ranking: Ranking = Ranking.GEOM

    @property
    def passed(self) -> bool:
        return not self.interrupted and all(phase.passed for phase in self.phases)

    def to_document(self) -> dict[str, Any]:
        document = {"version": JSON_VERSION, **asdict(self), "passed": self.passed}
        del document["problem"], document["ranking"]
        if self.problem is not None:
            document |= {"problem": self.problem, "ranking_by": self.ranking}
        document["phases"] = [
            {
                "name": phase.name,
                "passed": phase.passed,
                "error": phase.error,
                "seconds": phase.seconds,
                "geomean_ns": phase.score_ns(Ranking.GEOM),
                "baseline_geomean_ns": phase.baseline_score_ns(Ranking.GEOM),
            }
            | ({} if self.problem is None else {"score_ns": phase.score_ns(self.ranking)})
            for phase in self.phases
        ]
        document["rows"] = [
            {"phase": phase.name, **row.to_document()}
            for phase in self.phases
            for row in phase.rows
        ]
        return document
