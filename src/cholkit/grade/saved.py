"""Reads files of results: one run as `Run.to_document` gives it, or several under `runs`.

Grading must work without pydantic, so only `compare` and `history` import this.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from cholkit.errors import CholkitError
from cholkit.grade.declaration import Declaration
from cholkit.grade.problem import BUILTIN, declaration_by_name
from cholkit.grade.profile.records import KernelCounters, KernelTime, Profile, Route
from cholkit.grade.ranking import Ranking
from cholkit.grade.results import JSON_VERSION, Phase, Row, Run, Status


class Schema(BaseModel, strict=True, allow_inf_nan=False):
    def named(self, *leaving_out: str) -> dict[str, Any]:
        """The values of the schema's own fields."""
        return {key: getattr(self, key) for key in type(self).model_fields.keys() - leaving_out}


class _Profile(Schema, extra="allow"):
    __pydantic_extra__: dict[str, dict[str, int] | None]  # The tallies.
    kernels: list[KernelTime]
    route: Route | None = None


class _Row(Schema, extra="allow"):
    __pydantic_extra__: dict[str, float | None]  # The metrics.
    phase: str
    case: dict[str, Any]
    status: Status
    message: str | None = None
    runs: int | None = None
    mean_ns: float | None = None
    std_ns: float | None = None
    err_ns: float | None = None
    best_ns: float | None = None
    worst_ns: float | None = None
    baseline_ns: float | None = None
    profile: _Profile | None = None
    counters: list[KernelCounters] | None = None

    def read(self) -> Row:
        row = Row(**self.named("phase", "profile"), metrics=self.__pydantic_extra__)
        if self.profile:
            row.profile = Profile(**self.profile.named(), tallies=self.profile.__pydantic_extra__)
        return row


class _Phase(Schema):
    name: str
    passed: bool
    error: str | None = None
    seconds: float = 0.0


class SavedRun(Schema):
    submission: str
    mode: str
    seed: int | None = None
    quick: bool = False
    problem: str = BUILTIN
    ranking: Ranking = Field(Ranking.GEOM, alias="ranking_by")
    device: str | None = None
    torch: str | None = None
    import_seconds: float | None = None
    interrupted: bool = False
    phases: list[_Phase]
    rows: list[_Row]

    def read(self, declare: Callable[[str], Declaration] = declaration_by_name) -> Run:
        run = Run(**self.named("phases", "rows"), declaration=declare(self.problem))
        for phase in self.phases:
            rows = [row.read() for row in self.rows if row.phase == phase.name]
            run.phases.append(Phase(**phase.named(), rows=rows))
        return run


class _Several(Schema):
    runs: list[SavedRun] = Field(min_length=1)


class Header(Schema):
    version: Any
    runs: Any = None


def load_runs(path: Path) -> list[Run]:
    try:
        text = path.read_bytes()
        header = Header.model_validate_json(text)
        check_version(path, header, JSON_VERSION)
        if header.runs is None:
            return [SavedRun.model_validate_json(text).read()]
        return [run.read() for run in _Several.model_validate_json(text).runs]
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        cause = first_fault(error)
        raise CholkitError(f"{path} is not a file of `cholkit eval --json`: {cause}") from None


def check_version(path: Path, header: Header, version: int) -> None:
    if header.version != version:
        raise CholkitError(
            f"{path} has version {header.version!r}, and this cholkit reads version {version}"
        )


def first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return f"{place}: {first['msg']}" if place else first["msg"]
