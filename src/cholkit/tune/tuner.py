"""Runs the searches' trials in turn, in as many children as it takes, until time is up."""

import functools
import math
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.routes import CheckedTable
from cholkit.card import Card
from cholkit.errors import CholkitError
from cholkit.formats.cases import Case, Shape, shape_text
from cholkit.formats.tuning import Kind
from cholkit.tune import report
from cholkit.tune.ledger import Ledger
from cholkit.tune.project import Project
from cholkit.tune.results import Trial
from cholkit.tune.search import Search, Verdict
from cholkit.tune.store import Store, load_results
from cholkit.tune.table import check_limits, reach
from cholkit.tune.target import Target
from cholkit.tune.worker import START_LIMIT_S, Dialogue, Message, converse


@dataclass(frozen=True)
class Job:
    project: Project
    target: Target
    shapes: Sequence[Shape]  # Those to tune.
    results_file: Path
    budget_s: float
    timeout_s: float

    @functools.cached_property
    def landmarks(self) -> set[Shape]:
        """The shapes among which all sizes are shared out, whether they are tuned now or not."""
        return {*self.shapes, *self.target.shapes(), *self.project.candidates.shapes}

    def tests(self, table: CheckedTable, trial: Trial) -> list[Case]:
        """The board's other cases that would be routed to the trial's candidate if it won."""
        incumbent, allows = table.route(*trial.shape).choice, self.project.candidates.allows
        nearby = self.target.neighbours(trial.shape, reach(trial.shape, self.landmarks))
        return [
            case
            for shape, case in nearby
            if table.route(*shape).choice == incumbent and allows(trial.choices[0], shape)
        ]


@dataclass(frozen=True)
class Start:
    """What is known once the first child has answered."""

    card: Card
    tuned_table: Path | None  # Where the file reads this card's table as it runs, if it does.
    table: CheckedTable  # It names the incumbents.
    ledger: Ledger


class Tuner:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.start: Start | None = None
        self.verdicts: dict[Shape, Verdict] = {}
        self.skipped: dict[Shape, str] = {}  # Not saved: the card may have room another time.
        load_results(job.results_file)  # A foreign file is refused before the long start.
        self._source = job.project.submission.read_bytes()
        self._digest = job.project.kernels_digest()
        self._searches: deque[tuple[int, Shape, Iterator[Trial | Verdict]]] = deque()
        self._deadline = math.inf

    def run(self) -> None:
        # From a copy, so that every child times the same file even if it is rebuilt meanwhile.
        with tempfile.TemporaryDirectory(prefix="cholkit-") as folder:
            (submission := Path(folder, self.job.project.submission.name)).write_bytes(self._source)
            while self.start is None or self._next_trial():
                converse(self.job.target.problem, submission, self._dialogue())

    def _dialogue(self) -> Dialogue:
        """All that one child is asked. It ends early when a reply says that the child is spoilt."""
        machine = _require((yield None, START_LIMIT_S))
        card = Card(*(machine[key] for key in Card._fields))
        engines = self.job.project.candidates.engines
        fitting = [name for name, engine in engines.items() if engine.capability <= card.capability]
        probe = _require((yield {"kind": "probe", "engines": fitting}, START_LIMIT_S))
        if self.start is None:
            self.start = self._begin(card, machine, engines.keys() - fitting, probe["absent"])
        ledger = self.start.ledger
        loaded: Shape | None = None
        reply: Message = {}
        while not reply.get("spoilt") and (trial := self._next_trial()):
            if trial.shape == loaded:
                tests = ledger.tests_of(trial) if trial.kind is Kind.CHECK else []
                reply = yield {**trial.to_document(), "tests": tests}, self.job.timeout_s
                if reply.get("too_large"):
                    self._skip(loaded, "the card has too little memory to check it")
                else:
                    report.tried(trial, ledger.record(trial, reply))
            else:
                loaded, case = trial.shape, self.job.target.case(trial.shape)
                reply = yield {"kind": "load", "case": case}, self.job.timeout_s
                if "error" in reply:
                    self._skip(loaded, f"its inputs could not be made: {reply['error']}")
                elif (found := tuple(reply.get("shape", loaded))) != loaded:
                    report.misread(loaded, found)

    def _begin(self, card: Card, machine: Message, too_new: set[str], absent: list[str]) -> Start:
        job, project = self.job, self.job.project
        tuned_table = Path(machine["table"]) if machine.get("table") else None
        path, table = project.incumbent(card, tuned_table)
        check_limits(table, project.candidates, str(path))
        if absent:
            cause = f"the submission lacks or cannot compile {', '.join(absent)}"
            # Otherwise a missing compiler would hand every shape to the slowest engine.
            if any(route.choice.engine in absent for route in table.routes):
                raise CholkitError(f"{cause}, and {path.name} needs that; try `cholkit doctor`")
            report.say(f"{cause}; tuning the other engines")
        report.say(f"{card.name}: starting from {path.name}, for {job.budget_s:g} s")
        setup = f"{card.name}, torch {machine['torch']}, kernels {self._digest}"
        ledger = Ledger(
            Store(job.results_file, setup + job.target.fingerprint()),
            f"Triton {machine['triton'] or 'absent'}, nvcc {machine['nvcc'] or 'absent'}",
            job.timeout_s,
            {shape: table.route(*shape).choice for shape in job.shapes},
            functools.cache(functools.partial(job.tests, table)),
        )
        ledger.resume()
        if count := len(ledger.results.outcomes):
            report.say(f"resuming from {count} trials in {job.results_file}")
        candidates = project.candidates.without({*too_new, *absent})
        self._searches = deque(
            (number, shape, Search(shape, incumbent, candidates, ledger.results).steps())
            for number, (shape, incumbent) in enumerate(ledger.incumbents.items(), 1)
        )
        self._deadline = time.monotonic() + job.budget_s
        return Start(card, tuned_table, table, ledger)

    def _next_trial(self) -> Trial | None:
        """Also collects every verdict that the results allow, which costs the GPU nothing."""
        while self._searches:
            number, shape, steps = self._searches[0]
            left_s = self._deadline - time.monotonic()
            # An interrupt inside a search has ended it.
            step = None if shape in self.skipped else next(steps, None)
            if isinstance(step, Verdict):
                self.verdicts[shape] = step
                report.decided(f"{number}/{len(self.job.shapes)}", shape, step, max(left_s, 0))
            elif step and left_s > 0:
                return step
            self._searches.popleft()
        return None

    def stop(self) -> None:
        """Spend no more time, and collect the verdicts that an earlier run's trials give."""
        self._deadline = -math.inf
        self._next_trial()

    def _skip(self, shape: Shape, cause: str) -> None:
        self.skipped[shape] = cause
        report.say(f"{shape_text(shape)} is skipped: {cause}")


def _require(reply: Message) -> Message:
    if "error" in reply:
        raise CholkitError(f"cannot start tuning: {reply['error']}")
    return reply
