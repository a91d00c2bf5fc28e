"""Reads records, and finds the best of those that are alike."""

import hashlib
import os
from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field, InstanceOf, ValidationError

from cholkit.errors import CholkitError
from cholkit.grade.comparison import Entry
from cholkit.grade.declaration import Declaration
from cholkit.grade.problem import declaration_by_name
from cholkit.grade.results import TIMED, Run
from cholkit.grade.saved import Header, SavedRun, Schema, check_version, first_fault
from cholkit.history.recorder import Runner
from cholkit.history.store import FOLDER, RECORD, VERSION, entries
from cholkit.paths import SUBMISSION


class _Facts(Schema):
    time: AwareDatetime = Field(
        ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC)
    )
    commit: str | None
    modified: bool
    sha256: str
    runner: Runner
    board: str
    submission_id: str | None


class _SavedRecord(_Facts):
    run: SavedRun


class Record(_Facts):
    folder: Path
    run: InstanceOf[Run]

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @cached_property
    def copy_state(self) -> Literal["intact", "edited", "missing"]:
        """Whether the copy is still the file that ran."""
        try:
            data = (self.folder / SUBMISSION).read_bytes()
        except OSError:
            return "missing"
        return "intact" if hashlib.sha256(data).hexdigest() == self.sha256 else "edited"

    @property
    def score_ns(self) -> float | None:
        timed = [phase for phase in self.run.phases if phase.name in TIMED]
        return timed[-1].score_ns(self.run.ranking) if timed and self.run.passed else None

    @property
    def conditions(self) -> Hashable:
        """All that must be equal before two scores say which file is faster."""
        run = self.run
        cases = frozenset(Entry("", run).rows)
        task = self.board, run.problem, run.ranking, cases, run.seed
        return task, self.runner, run.device, run.mode, run.quick


def load_record(home: Path, number: int) -> Record:
    folder = home / FOLDER / str(number)
    if not os.path.lexists(folder / RECORD):
        raise CholkitError(f"{home} has no record {number}; `cholkit history` lists its records")
    return _load(folder, declaration_by_name)


def load_records(home: Path, warn: Callable[[str], None]) -> list[Record]:
    """Those that can be read. `warn` hears of each of the others."""
    declare = cache(declaration_by_name)  # Slower than reading a record.
    records = []
    for folder in entries(home):
        try:
            if os.path.lexists(folder / RECORD):
                records.append(_load(folder, declare))
        except CholkitError as error:
            warn(str(error))
    return records


def best_numbers(records: Sequence[Record]) -> set[int]:
    """Under each set of conditions, the lowest score with an intact copy; of equals, the first."""
    best: dict[Hashable, int] = {}
    for record in sorted(records, key=lambda record: (record.score_ns or 0, record.number)):
        if record.score_ns and record.copy_state == "intact":
            best.setdefault(record.conditions, record.number)
    return set(best.values())


def _load(folder: Path, declare: Callable[[str], Declaration]) -> Record:
    path = folder / RECORD
    try:
        text = path.read_bytes()
        check_version(path, Header.model_validate_json(text), VERSION)
        saved = _SavedRecord.model_validate_json(text)
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        raise CholkitError(f"{path} is damaged: {first_fault(error)}") from None
    return Record(folder=folder, **saved.named("run"), run=saved.run.read(declare))
