"""Runs the searches' trials in turn, in as many children as it takes, until time is up."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.formats.cases import Shape, shape_text
from cholkit.tune import report
from cholkit.tune.project import Project
from cholkit.tune.results import Outcome, Results, Trial, load_results
from cholkit.tune.search import Search, Verdict
from cholkit.tune.table import check_limits, reach
from cholkit.tune.target import Target
from cholkit.tune.worker import START_LIMIT_S, Card, Dialogue, Message, converse


@dataclass(frozen=True)
class Job:
    project: Project
    target: Target
    shapes: Sequence[Shape]  # Those to tune.
    results_file: Path
    budget_s: float
    timeout_s: float

    @property
    def landmarks(self) -> set[Shape]:
        """The shapes among which all sizes are shared out, whether they are tuned now or not."""
        return {*self.shapes, *self.target.shapes(), *self.project.candidates.shapes}


class Tuner:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.card: Card | None = None
        self.verdicts: dict[Shape, Verdict] = {}
        self.skipped: dict[Shape, str] = {}  # Not saved: the card may have room another time.
        self._results = load_results(job.results_file)
        self._digest = job.project.kernels_digest()
        self._fingerprint = job.target.fingerprint()
        self._searches: list[Search] = []
        self._deadline = math.inf

    def run(self) -> None:
        while self.card is None or self._next_trial():
            converse(self.job.target.problem, self.job.project.submission, self._dialogue())

    def _dialogue(self) -> Dialogue:
        """All that one child is asked. It ends early when a reply says that the child is spoilt."""
        card = Card(**_require((yield None, START_LIMIT_S)))
        engines = self.job.project.candidates.engines
        fitting = [name for name, engine in engines.items() if engine.capability <= card.capability]
        probe = _require((yield {"kind": "probe", "engines": fitting}, START_LIMIT_S))
        if self.card is None:
            self._begin(card, engines.keys() - fitting, probe["absent"])
        loaded: Shape | None = None
        reply: Message = {}
        while not reply.get("spoilt") and (trial := self._next_trial()):
            if trial.shape == loaded:
                reply = yield self._request(trial), self.job.timeout_s
                self._record(trial, reply)
            else:
                loaded, case = trial.shape, self.job.target.case(trial.shape)
                reply = yield {"kind": "load", "case": case}, self.job.timeout_s
                if "error" in reply:
                    self._skip(loaded, f"its inputs could not be made: {reply['error']}")
                elif (found := tuple(reply.get("shape", loaded))) != loaded:
                    report.misread(loaded, found)

    def _begin(self, card: Card, too_new: set[str], absent: list[str]) -> None:
        project = self.job.project
        path, table = project.incumbent(card)
        check_limits(table, project.candidates, str(path))
        if absent:
            cause = f"the submission lacks or cannot compile {', '.join(absent)}"
            # Otherwise a missing compiler would hand every shape to the slowest engine.
            if any(route.choice.engine in absent for route in table.routes):
                raise CholkitError(f"{cause}, and {path.name} needs that; try `cholkit doctor`")
            report.say(f"{cause}; tuning the other engines")
        report.say(f"{card.name}: starting from {path.name}, for {self.job.budget_s:g} s")
        setup = f"{card.name}, torch {card.torch}, kernels {self._digest}"
        self._adopt_results(setup + self._fingerprint)
        candidates = project.candidates.without({*too_new, *absent})
        self._searches = [
            Search(shape, table.route(*shape).choice, candidates, self._results)
            for shape in self.job.shapes
        ]
        self.card, self._deadline = card, time.monotonic() + self.job.budget_s

    def _adopt_results(self, setup: str) -> None:
        path = self.job.results_file
        if self._results.setup == setup:
            report.say(f"resuming from {len(self._results.outcomes)} trials in {path}")
            return
        if self._results.outcomes:
            old = path.with_name(f"{path.name}.old")
            self._results.save(old)
            report.say(f"{path} is of another card, torch, build or problem; moved to {old}")
        self._results = Results(setup)

    def _next_trial(self) -> Trial | None:
        """Also collects every verdict that the results allow, which costs the GPU nothing."""
        in_time = time.monotonic() < self._deadline
        for number, search in enumerate(self._searches, 1):
            if search.shape in self.verdicts or search.shape in self.skipped:
                continue
            step = search.step()
            if isinstance(step, Verdict):
                self.verdicts[search.shape] = step
                left_s = max(self._deadline - time.monotonic(), 0)
                report.decided(f"{number}/{len(self._searches)}", search.shape, step, left_s)
            elif in_time:
                return step
        return None

    def stop(self) -> None:
        """Spend no more time, and collect the verdicts that an earlier run's trials give."""
        self._deadline = -math.inf
        self._next_trial()

    def _request(self, trial: Trial) -> Message:
        # The board's tests have other sizes and harder inputs, and a winner may be routed to them.
        nearby = self.job.target.tests(reach(trial.shape, self.job.landmarks))
        allows = self.job.project.candidates.allows
        tests = [case for shape, case in nearby if allows(trial.choices[0], shape)]
        return {**trial.to_document(), "tests": tests}

    def _record(self, trial: Trial, reply: Message) -> None:
        if reply.get("too_large"):
            self._skip(trial.shape, "the card has too little memory to check it")
            return
        outcome = self._results.outcomes[trial] = Outcome.of(reply)
        self._results.save(self.job.results_file)
        report.tried(trial, outcome)

    def _skip(self, shape: Shape, cause: str) -> None:
        self.skipped[shape] = cause
        report.say(f"{shape_text(shape)} is skipped: {cause}")


def _require(reply: Message) -> Message:
    if "error" in reply:
        raise CholkitError(f"cannot start tuning: {reply['error']}")
    return reply
