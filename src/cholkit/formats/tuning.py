"""The file in which `cholkit tune` keeps its trials."""

import math
from enum import StrEnum

from pydantic import BaseModel, model_validator

from cholkit.formats.cases import Shape
from cholkit.formats.reading import Stored
from cholkit.formats.routes import Value


class Kind(StrEnum):
    CHECK = "check"
    TIME = "time"
    DUEL = "duel"


class Failure(StrEnum):
    WRONG = "wrong"
    RAISED = "raised"
    TIMEOUT = "timeout"
    DIED = "died"
    UNAVAILABLE = "unavailable"  # For lack of memory, or because the build does not serve it.


class SavedChoice(BaseModel, strict=True):
    engine: str
    settings: dict[str, Value]


class SavedTrial(BaseModel, strict=True):
    kind: Kind
    shape: Shape
    choices: list[SavedChoice]
    times: list[tuple[float, float]] = []  # Each choice's mean and its error, in nanoseconds.
    error: str | None = None
    # The rest is new in version 2, whose defaults are thus the upgrade.
    failure: Failure | None = None
    compilers: str | None = None
    timeout_s: float = 0
    tests: str = ""  # A digest of the cases that a check also ran, if there were any.

    @model_validator(mode="after")
    def _check_times(self) -> "SavedTrial":
        is_timed = self.kind is not Kind.CHECK and self.error is None
        if not self.choices or len(self.times) != len(self.choices) * is_timed:
            raise ValueError("has times that do not match its choices")
        for mean, err in self.times:
            if not (0 < mean < math.inf and 0 <= err < math.inf):
                raise ValueError(f"has {mean} with an error of {err}, which is not a time")
        return self


class TuningResults(Stored):
    VERSION = 2

    setup: str  # The card, torch, kernels and problem that the trials hold for.
    trials: list[SavedTrial]
