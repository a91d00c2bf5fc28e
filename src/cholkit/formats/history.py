"""record.json: a run, with what was run, when and where. docs/submit.md has the format."""

import json
from datetime import datetime
from enum import StrEnum

from pydantic import AwareDatetime, field_serializer, field_validator

from cholkit.formats.reading import Stored
from cholkit.formats.results import Run

_YEARS = range(1970, 9999)  # Nearer the calendar's ends, local time may not exist.


class Runner(StrEnum):
    """What ran the file."""

    EVAL = "eval"
    SERVER = "server"
    MODAL = "modal"


class Record(Stored):
    version: int = 1
    time: AwareDatetime
    commit: str | None
    modified: bool
    sha256: str
    runner: Runner
    board: str
    submission_id: str | None
    run: Run

    @field_validator("time")
    @classmethod
    def _check_year(cls, time: datetime) -> datetime:
        if time.year not in _YEARS:
            raise ValueError(f"is in the year {time.year}, outside {_YEARS[0]} to {_YEARS[-1]}")
        return time

    @field_serializer("time")
    def _time_text(self, time: datetime) -> str:
        return time.isoformat(timespec="seconds")

    def to_bytes(self) -> bytes:
        return f"{json.dumps(self.model_dump(), indent=2)}\n".encode()
