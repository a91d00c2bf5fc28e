"""What has been measured, and the file that keeps it from one run to the next."""

import json
import math
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from cholkit.errors import CholkitError
from cholkit.files import write_atomically
from cholkit.formats.cases import Shape
from cholkit.formats.ranking import Time
from cholkit.routing import Choice

VERSION = 1


class Kind(StrEnum):
    CHECK = "check"
    TIME = "time"
    DUEL = "duel"


@dataclass(frozen=True)
class Trial:
    kind: Kind
    shape: Shape
    choices: tuple[Choice, ...]  # One, or in a duel the rival and then the incumbent.

    def to_document(self) -> dict[str, Any]:
        choices = [{"engine": c.engine, "settings": dict(c.settings)} for c in self.choices]
        return {"kind": self.kind, "shape": self.shape, "choices": choices}


@dataclass(frozen=True)
class Outcome:
    times: tuple[Time, ...] = ()  # One for each choice, unless the trial is a check or failed.
    error: str | None = None

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Outcome":
        times = tuple(Time(float(mean), float(err)) for mean, err in document.get("times", ()))
        return cls(times, document.get("error"))

    def to_document(self) -> dict[str, Any]:
        return {"times": [[time.mean_ns, time.err_ns] for time in self.times], "error": self.error}


@dataclass
class Results:
    setup: str = ""  # The card, torch, kernels and problem that the outcomes hold for.
    outcomes: dict[Trial, Outcome] = field(default_factory=dict)

    def is_discarded(self, shape: Shape, choice: Choice) -> bool:
        return any(
            outcome.error is not None and (trial.shape, trial.choices[0]) == (shape, choice)
            for trial, outcome in self.outcomes.items()
        )

    def save(self, path: Path) -> None:
        trials = [key.to_document() | value.to_document() for key, value in self.outcomes.items()]
        document = {"version": VERSION, "setup": self.setup, "trials": trials}
        write_atomically(path, json.dumps(document).encode() + b"\n")


def load_results(path: Path) -> Results:
    if not path.exists():
        return Results()
    refusal = f"{path} does not hold results of `cholkit tune`"
    remedy = "move it away, or name another file with --results"
    try:
        document = json.loads(path.read_bytes())
        if (version := document["version"]) != VERSION:
            raise CholkitError(f"{path} has version {version!r}, and not {VERSION}; {remedy}")
        return Results(str(document["setup"]), dict(map(_entry, document["trials"])))
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise CholkitError(f"{refusal}: it lacks the key {error}; {remedy}") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise CholkitError(f"{refusal}: {error}; {remedy}") from None


def _entry(document: dict[str, Any]) -> tuple[Trial, Outcome]:
    shape = tuple(map(int, document["shape"]))
    choices = tuple(Choice(c["engine"], tuple(c["settings"].items())) for c in document["choices"])
    trial, outcome = Trial(Kind(document["kind"]), shape, choices), Outcome.of(document)
    is_timed = trial.kind is not Kind.CHECK and outcome.error is None
    if not choices or len(outcome.times) != len(choices) * is_timed:
        raise ValueError("the times do not match the choices")
    for time in outcome.times:
        if not (0 < time.mean_ns < math.inf and 0 <= time.err_ns < math.inf):
            raise ValueError(f"{time.mean_ns} with an error of {time.err_ns} is not a time")
    return trial, outcome
