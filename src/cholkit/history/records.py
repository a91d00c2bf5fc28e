"""Reads records, and finds the best of those that are alike."""

import hashlib
import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from cholkit.errors import CholkitError
from cholkit.formats.history import Record
from cholkit.formats.reading import from_json, read_text
from cholkit.history.store import FOLDER, RECORD, entries
from cholkit.paths import SUBMISSION


class Entry(Record):
    """A record in its numbered folder."""

    folder: Path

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
        timed = self.run.timed_phase
        return timed.score_ns(self.run.ranking_by) if timed and self.run.passed else None

    @property
    def conditions(self) -> Hashable:
        """All that must be equal before two scores say which file is faster."""
        run = self.run
        cases = frozenset(run.timed_rows)
        task = self.board, run.problem, run.ranking_by, cases, run.seed
        return task, self.runner, run.device, run.mode, run.quick


def load_record(home: Path, number: int) -> Entry:
    folder = home / FOLDER / str(number)
    if not os.path.lexists(folder / RECORD):
        raise CholkitError(f"{home} has no record {number}; `cholkit history` lists its records")
    return _load(folder)


def load_records(home: Path, warn: Callable[[str], None]) -> list[Entry]:
    """Those that can be read. `warn` hears of each of the others."""
    records = []
    for folder in entries(home):
        try:
            if os.path.lexists(folder / RECORD):
                records.append(_load(folder))
        except CholkitError as error:
            warn(str(error))
    return records


def best_numbers(records: Sequence[Entry]) -> set[int]:
    """Under each set of conditions, the lowest score with an intact copy; of equals, the first."""
    best: dict[Hashable, int] = {}
    for record in sorted(records, key=lambda record: (record.score_ns or 0, record.number)):
        if record.score_ns and record.copy_state == "intact":
            best.setdefault(record.conditions, record.number)
    return set(best.values())


def _load(folder: Path) -> Entry:
    path = folder / RECORD
    return Entry(folder=folder, **dict(from_json(Record, read_text(path), str(path))))
