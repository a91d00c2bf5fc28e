"""Coordinate descent on one shape.

The search's only state is the results: it walks from the start over them, and yields each trial
that they lack. So resuming needs no code, and a discarded candidate is simply walked around.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

from cholkit.formats.candidates import Candidates
from cholkit.formats.cases import Shape
from cholkit.formats.ranking import Time
from cholkit.formats.tuning import Kind
from cholkit.grade.comparison import within_noise
from cholkit.routing import Choice
from cholkit.tune.results import Results, Trial

# An engine that starts this many times slower than the leader is not searched.
HOPELESS = 1.5

T = TypeVar("T")
Walk = Generator[Trial, None, T]  # It repeats a trial until the results hold it.


@dataclass(frozen=True)
class Verdict:
    winner: Choice | None  # None when every candidate was discarded.
    time: Time | None = None  # None too when the incumbent stays because it could not be timed.
    incumbent_time: Time | None = None


@dataclass(frozen=True)
class Search:
    shape: Shape
    incumbent: Choice
    candidates: Candidates
    results: Results

    def steps(self) -> Generator[Trial | Verdict, None, None]:
        """Each trial to run, and then the verdict."""
        while (verdict := (yield from self._decide())) is None:
            pass
        yield verdict

    def _decide(self) -> Walk[Verdict | None]:
        """None if the leader has just been discarded."""
        yield from self._measure(Kind.CHECK, self.incumbent)  # It also raises the clocks.
        baseline = yield from self._time(self.incumbent)
        if baseline is None and not self.results.discards[self.shape, self.incumbent].is_proof:
            return Verdict(self.incumbent)
        leader = yield from self._leader()
        if (time := (yield from self._time(leader))) is None:
            return Verdict(None)
        if leader != self.incumbent:
            yield from self._measure(Kind.CHECK, leader)
            # The best of many timings flatters its owner, so the two are timed afresh.
            if baseline and (duel := (yield from self._measure(Kind.DUEL, leader, self.incumbent))):
                time, baseline = duel
            if (self.shape, leader) in self.results.discards:
                return None
            if _is_faster(time, baseline):
                return Verdict(leader, time, baseline)
        return Verdict(self.incumbent, baseline, baseline)

    def _leader(self) -> Walk[Choice]:
        leader = yield from self._descend(self.incumbent)
        for engine in self.candidates.engines:
            start = self.candidates.start(engine, self.shape, like=leader)
            if start is None or engine == self.incumbent.engine:
                continue
            time, best = (yield from self._time(start)), (yield from self._time(leader))
            if not (time and best and time.mean_ns > HOPELESS * best.mean_ns):
                leader = yield from self._better(leader, (yield from self._descend(start)))
        return leader

    def _descend(self, choice: Choice) -> Walk[Choice]:
        """Change one setting at a time, until no change wins."""
        yield from self._time(choice)
        before = None
        while choice != before:
            before = choice
            for name, _ in before.settings:
                for variant in self.candidates.variants(choice, name, self.shape):
                    choice = yield from self._better(choice, variant)
        return choice

    def _better(self, holder: Choice, rival: Choice) -> Walk[Choice]:
        wins = _is_faster((yield from self._time(rival)), (yield from self._time(holder)))
        return rival if wins else holder

    def _time(self, choice: Choice) -> Walk[Time | None]:
        return next(iter((yield from self._measure(Kind.TIME, choice))), None)

    def _measure(self, kind: Kind, *choices: Choice) -> Walk[tuple[Time, ...]]:
        if (self.shape, choices[0]) in self.results.discards:
            return ()
        trial = Trial(kind, self.shape, choices)
        while trial not in self.results.outcomes:
            yield trial
        return self.results.outcomes[trial].times


def _is_faster(time: Time | None, other: Time | None) -> bool:
    if time is None or other is None:
        return time is not None
    return time.mean_ns < other.mean_ns and not within_noise(time, other)
