"""Coordinate descent on one shape.

The search keeps no state: it walks from the start over the results so far, and stops at the first
trial that they lack. So resuming needs no code, and a discarded candidate is simply walked around.
"""

from dataclasses import dataclass

from cholkit.formats.candidates import Candidates
from cholkit.formats.cases import Shape
from cholkit.formats.ranking import Time
from cholkit.grade.comparison import within_noise
from cholkit.routing import Choice
from cholkit.tune.results import Kind, Results, Trial

# An engine that starts this many times slower than the leader is not searched.
HOPELESS = 1.5


@dataclass(frozen=True)
class Verdict:
    winner: Choice | None  # None when every candidate was discarded.
    time: Time | None = None
    incumbent_time: Time | None = None


class _Unmeasured(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


@dataclass(frozen=True)
class Search:
    shape: Shape
    incumbent: Choice
    candidates: Candidates
    results: Results

    def step(self) -> Trial | Verdict:
        """The trial to run next, or the verdict if none is needed."""
        try:
            return self._decide()
        except _Unmeasured as unmeasured:
            return unmeasured.trial

    def _decide(self) -> Verdict:
        self._measure(Kind.CHECK, self.incumbent)  # First, since it also raises the clocks.
        leader, baseline = self._leader(), self._time(self.incumbent)
        if self._time(leader) is None:
            return Verdict(None)
        if leader != self.incumbent:
            self._measure(Kind.CHECK, leader)
            if baseline is None:
                return Verdict(leader, self._time(leader))
            # The best of many timings flatters its owner, so the two are timed afresh.
            time, baseline = self._measure(Kind.DUEL, leader, self.incumbent)
            if _is_faster(time, baseline):
                return Verdict(leader, time, baseline)
        return Verdict(self.incumbent, baseline, baseline)

    def _leader(self) -> Choice:
        leader = self._descend(self.incumbent)
        for engine in self.candidates.engines:
            start = self.candidates.start(engine, self.shape, like=leader)
            if start is None or engine == self.incumbent.engine:
                continue
            time, best = self._time(start), self._time(leader)
            if not (time and best and time.mean_ns > HOPELESS * best.mean_ns):
                leader = self._better(leader, self._descend(start))
        return leader

    def _descend(self, choice: Choice) -> Choice:
        """Change one setting at a time, until no change wins."""
        self._time(choice)
        before = None
        while choice != before:
            before = choice
            for name, _ in before.settings:
                for variant in self.candidates.variants(choice, name, self.shape):
                    choice = self._better(choice, variant)
        return choice

    def _better(self, holder: Choice, rival: Choice) -> Choice:
        return rival if _is_faster(self._time(rival), self._time(holder)) else holder

    def _time(self, choice: Choice) -> Time | None:
        return next(iter(self._measure(Kind.TIME, choice)), None)

    def _measure(self, kind: Kind, *choices: Choice) -> tuple[Time, ...]:
        if self.results.is_discarded(self.shape, choices[0]):
            return ()
        trial = Trial(kind, self.shape, choices)
        if trial not in self.results.outcomes:
            raise _Unmeasured(trial)
        return self.results.outcomes[trial].times


def _is_faster(time: Time | None, other: Time | None) -> bool:
    if time is None or other is None:
        return time is not None
    return time.mean_ns < other.mean_ns and not within_noise(time, other)
