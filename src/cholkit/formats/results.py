"""What a run found: rows within phases. The same models are filled in, saved and read back."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from cholkit.formats.cases import Case
from cholkit.formats.ranking import Ranking, Time
from cholkit.formats.reading import Document, Stored, fault, from_json, parse_json, read_text

BUILTIN = "cholkit's own"  # The name of the problem that ships with cholkit.
TIMED = ("benchmark", "leaderboard")  # The modes, and their phases, that give a score.
# How torch's profiler names the work that is not a kernel, and which Nsight Compute does not see.
TRANSFERS = ("Memcpy ", "Memset ")


class Status(StrEnum):
    PASS = "pass"
    TORCH = "torch"  # Right, but computed by torch and not by the file's own kernels.
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNCOUNTED = "uncounted"  # Torch fails on this input, so it is not held against the file.
    NOT_RUN = "not run"


FAILURES = (Status.FAIL, Status.CRASH, Status.TIMEOUT)


class _Model(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class KernelTime(_Model):
    name: str
    launches: int
    total_ns: float


class Route(_Model):
    engine: str
    settings: dict[str, Any]
    in_place_of: str | None = None  # The table's engine, when it could not be built.


class Profile(_Model, extra="allow"):
    __pydantic_extra__: dict[str, dict[str, int] | None] = Field(init=False)
    kernels: list[KernelTime]
    route: Route | None = None

    @property
    def tallies(self) -> dict[str, dict[str, int] | None]:
        """What else the evaluator counted, by label. Each name is a key of its own."""
        return self.__pydantic_extra__

    @property
    def kernel_launches(self) -> int:
        return sum(each.launches for each in self.kernels if not each.name.startswith(TRANSFERS))


@dataclass(frozen=True)
class KernelCounters:
    """Nsight Compute's figures for all launches of a kernel. None was not measured."""

    name: str
    launches: int
    total_ns: float | None = None
    read_bytes: float | None = None
    written_bytes: float | None = None
    percent_of_peak: dict[str, float | None] = field(default_factory=dict)
    highest: str | None = None  # A key of `percent_of_peak`.
    occupancy: float | None = None
    registers: float | None = None


class Row(_Model, extra="allow"):
    __pydantic_extra__: dict[str, float | None] = Field(init=False)
    phase: str = Field(default="", exclude=True)  # As a file gives it.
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
    profile: Profile | None = Field(default=None, exclude_if=lambda value: value is None)
    counters: list[KernelCounters] | None = Field(default=None, exclude_if=lambda v: v is None)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Those that the problem declares, by `Metric.name`. Each is a key of its own."""
        return self.__pydantic_extra__

    @property
    def time(self) -> Time | None:
        return None if self.status in FAILURES else _time(self.mean_ns, self.err_ns)

    @property
    def baseline(self) -> Time | None:
        return _time(self.baseline_ns)


def _time(mean_ns: float | None, err_ns: float | None = None) -> Time | None:
    return Time(mean_ns, err_ns or 0.0) if mean_ns and mean_ns > 0 else None


class Phase(_Model):
    name: str
    passed: bool = False
    error: str | None = None  # Why the child stopped early.
    seconds: float = 0.0
    rows: list[Row] = Field(default=[], exclude=True)

    def score_ns(self, ranking: Ranking) -> float | None:
        return self._score(ranking, [row.time for row in self.rows])

    def baseline_score_ns(self, ranking: Ranking) -> float | None:
        return self._score(ranking, [row.baseline for row in self.rows])

    def _score(self, ranking: Ranking, times: list[Time | None]) -> float | None:
        score = ranking.score(times)
        return score.mean_ns if score and self.passed else None


class Run(Stored, _Model):
    """A file lists all rows under the run, each with its phase's name, and adds the scores."""

    version: int = 1
    submission: str
    mode: str
    seed: int | None = None
    quick: bool = False
    problem: str = BUILTIN
    ranking_by: Ranking = Ranking.GEOM
    device: str | None = None
    torch: str | None = None
    import_seconds: float | None = None
    interrupted: bool = False
    phases: list[Phase] = []
    source: bytes = Field(default=b"", exclude=True, repr=False)  # The file as it ran.
    listed_rows: list[Row] = Field(default=[], validation_alias="rows", exclude=True)

    @property
    def passed(self) -> bool:
        return not self.interrupted and all(phase.passed for phase in self.phases)

    @property
    def timed_phase(self) -> Phase | None:
        """The last one, which gives the score."""
        return next((phase for phase in reversed(self.phases) if phase.name in TIMED), None)

    @property
    def timed_rows(self) -> dict[str, Row]:
        """By a text that is the same for equal cases."""
        rows = self.timed_phase.rows if self.timed_phase else []
        return {repr(sorted(row.case.items())): row for row in rows}

    @model_validator(mode="after")
    def _deal_rows(self, info: ValidationInfo) -> Self:
        if info.mode == "json":
            for key, name in (("phases", "phases"), ("rows", "listed_rows")):
                if name not in self.model_fields_set:
                    raise fault("is missing", key)
            names = [phase.name for phase in self.phases]
            for index, row in enumerate(self.listed_rows):
                if row.phase not in names:
                    raise fault(
                        f"is {row.phase!r:.60}, which `phases` lacks", "rows", index, "phase"
                    )
            for phase in self.phases:
                phase.rows = [row for row in self.listed_rows if row.phase == phase.name]
        return self

    @model_serializer(mode="wrap")
    def _document(self, serialize: SerializerFunctionWrapHandler) -> Document:
        document: Document = serialize(self)
        for entry, phase in zip(document["phases"], self.phases, strict=True):
            entry["geomean_ns"] = phase.score_ns(Ranking.GEOM)
            entry["baseline_geomean_ns"] = phase.baseline_score_ns(Ranking.GEOM)
            if self.problem != BUILTIN:
                entry["score_ns"] = phase.score_ns(self.ranking_by)
        if self.problem == BUILTIN:
            del document["problem"], document["ranking_by"]
        rows = [{"phase": p.name, **row.model_dump()} for p in self.phases for row in p.rows]
        return document | {"passed": self.passed, "rows": rows}


class Runs(Stored):
    """The file of several submissions."""

    version: int = 1
    runs: list[Run] = Field(min_length=1)


def load_runs(path: Path) -> list[Run]:
    document = parse_json(read_text(path), str(path))
    if "runs" in document:
        return from_json(Runs, document, str(path)).runs
    return [from_json(Run, document, str(path))]
