"""What a run found: rows within phases, and their form as JSON."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from cholkit.grade.cases import Case
from cholkit.grade.declaration import Declaration
from cholkit.grade.problem import BUILTIN
from cholkit.grade.profile.records import KernelCounters, Profile
from cholkit.grade.ranking import Ranking, Time

JSON_VERSION = 1
TIMED = ("benchmark", "leaderboard")  # The modes, and their phases, that give a score.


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
    runs: int | None = None
    mean_ns: float | None = None
    std_ns: float | None = None
    err_ns: float | None = None
    best_ns: float | None = None
    worst_ns: float | None = None
    baseline_ns: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)  # By `Metric.name`.
    profile: Profile | None = None
    counters: list[KernelCounters] | None = None

    @property
    def time(self) -> Time | None:
        return None if self.status in FAILURES else _time(self.mean_ns, self.err_ns)

    @property
    def baseline(self) -> Time | None:
        return _time(self.baseline_ns)

    def to_document(self, declaration: Declaration) -> dict[str, Any]:
        """Every declared metric has a key. `profile` and `counters` have one where they are set."""
        document = asdict(self)
        del document["metrics"], document["profile"], document["counters"]
        document |= dict.fromkeys(metric.name for metric in declaration.metrics) | self.metrics
        if self.profile:
            document["profile"] = self.profile.to_document()
        if self.counters is not None:
            document["counters"] = [asdict(kernel) for kernel in self.counters]
        return document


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
    problem: str
    declaration: Declaration
    ranking: Ranking
    device: str | None = None
    torch: str | None = None
    import_seconds: float | None = None
    interrupted: bool = False
    phases: list[Phase] = field(default_factory=list)
    source: bytes = field(default=b"", repr=False)  # The file as it ran. It is not in the JSON.

    @property
    def passed(self) -> bool:
        return not self.interrupted and all(phase.passed for phase in self.phases)

    def to_document(self) -> dict[str, Any]:
        phases = [
            {
                "name": phase.name,
                "passed": phase.passed,
                "error": phase.error,
                "seconds": phase.seconds,
                "geomean_ns": phase.score_ns(Ranking.GEOM),
                "baseline_geomean_ns": phase.baseline_score_ns(Ranking.GEOM),
            }
            for phase in self.phases
        ]
        document = {
            "version": JSON_VERSION,
            "submission": self.submission,
            "mode": self.mode,
            "seed": self.seed,
            "quick": self.quick,
            "device": self.device,
            "torch": self.torch,
            "import_seconds": self.import_seconds,
            "interrupted": self.interrupted,
            "phases": phases,
            "passed": self.passed,
        }
        # Version 1 takes a run that names no problem to be of the built-in one.
        if self.problem != BUILTIN:
            document |= {"problem": self.problem, "ranking_by": self.ranking}
            for entry, phase in zip(phases, self.phases, strict=True):
                entry["score_ns"] = phase.score_ns(self.ranking)
        document["rows"] = [
            {"phase": phase.name, **row.to_document(self.declaration)}
            for phase in self.phases
            for row in phase.rows
        ]
        return document
