"""What has been measured, as the search looks it up."""

from dataclasses import dataclass
from typing import Any

from cholkit.formats.cases import Shape
from cholkit.formats.ranking import Time
from cholkit.formats.tuning import Failure, Kind, SavedTrial
from cholkit.routing import Choice


@dataclass(frozen=True)
class Trial:
    kind: Kind
    shape: Shape
    choices: tuple[Choice, ...]  # One, or in a duel the rival and then the incumbent.

    @classmethod
    def of(cls, saved: SavedTrial) -> "Trial":
        choices = (Choice(each.engine, tuple(each.settings.items())) for each in saved.choices)
        return cls(saved.kind, saved.shape, tuple(choices))

    def to_document(self) -> dict[str, Any]:
        choices = list(map(choice_document, self.choices))
        return {"kind": self.kind, "shape": self.shape, "choices": choices}


def choice_document(choice: Choice) -> dict[str, Any]:
    return {"engine": choice.engine, "settings": dict(choice.settings)}


@dataclass(frozen=True)
class Outcome:
    times: tuple[Time, ...] = ()  # One for each choice, unless the trial is a check or failed.
    error: str | None = None
    is_proof: bool = False  # Whether the error shows that the candidate cannot serve the shape.

    @classmethod
    def of(cls, saved: SavedTrial) -> "Outcome":
        # A check comes first, so what raises only when it is timed has already served the shape.
        raised = saved.failure is Failure.RAISED and saved.kind is Kind.CHECK
        times = tuple(Time(*pair) for pair in saved.times)
        return cls(times, saved.error, raised or saved.failure is Failure.WRONG)


class Results:
    def __init__(self) -> None:
        self.outcomes: dict[Trial, Outcome] = {}
        self.discards: dict[tuple[Shape, Choice], Outcome] = {}

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self.outcomes[trial] = outcome
        if outcome.error is not None:
            self.discards[trial.shape, trial.choices[0]] = outcome
