"""Records each trial with its conditions, and reuses a saved one only where they still hold."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cholkit.formats.cases import Case, Shape
from cholkit.formats.tuning import Failure, Kind, SavedChoice, SavedTrial
from cholkit.routing import Choice
from cholkit.terminal import escape_controls
from cholkit.tune.results import Outcome, Results, Trial
from cholkit.tune.store import Store
from cholkit.tune.worker import Message


@dataclass(frozen=True)
class Ledger:
    store: Store  # It has already set aside the trials of another card, torch, build or problem.
    compilers: str
    timeout_s: float
    incumbents: Mapping[Shape, Choice]  # Of the shapes that are tuned.
    tests_of: Callable[[Trial], list[Case]]
    results: Results = field(default_factory=Results)

    def resume(self) -> None:
        latest = {Trial.of(saved): saved for saved in self.store.fold() if self._holds(saved)}
        for trial, saved in latest.items():
            self.results.add(trial, Outcome.of(saved))

    def record(self, trial: Trial, reply: Message) -> Outcome:
        if any(mean <= 0 for mean, _ in reply.get("times", ())):
            reply = {"error": "it took no time, so it cannot have run"}
        has_failed = "error" in reply
        saved = SavedTrial(
            kind=trial.kind,
            shape=trial.shape,
            choices=[SavedChoice(**choice) for choice in trial.to_document()["choices"]],
            times=[(mean, err) for mean, err in reply.get("times", ())],
            error=escape_controls(reply["error"]) if has_failed else None,
            failure=_failure(reply) if has_failed else None,
            compilers=self.compilers,
            timeout_s=self.timeout_s,
            tests=self._tests_digest(trial),
        )
        self.store.append(saved)
        self.results.add(trial, outcome := Outcome.of(saved))
        return outcome

    def _holds(self, saved: SavedTrial) -> bool:
        trial = Trial.of(saved)
        if trial.shape not in self.incumbents or saved.tests != self._tests_digest(trial):
            return False
        if saved.error is None:
            return saved.compilers in (self.compilers, None)  # Version 1 does not name them.
        if saved.compilers != self.compilers or saved.failure is Failure.UNAVAILABLE:
            return False
        if trial.choices[0] == self.incumbents[trial.shape]:  # Or the shape is never tuned.
            return Outcome.of(saved).is_proof
        return saved.failure is not Failure.TIMEOUT or self.timeout_s <= saved.timeout_s

    def _tests_digest(self, trial: Trial) -> str:
        tests = self.tests_of(trial) if trial.kind is Kind.CHECK else []
        text = json.dumps(tests, sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:16] if tests else ""


def _failure(reply: Message) -> Failure:
    flags = {"wrong": Failure.WRONG, "timed_out": Failure.TIMEOUT, "died": Failure.DIED}
    for flag, failure in flags.items():
        if reply.get(flag):
            return failure
    is_unavailable = reply["error"].startswith(("OutOfMemoryError:", "LookupError:", "Unserved:"))
    return Failure.UNAVAILABLE if is_unavailable else Failure.RAISED
