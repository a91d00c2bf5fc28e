"""The search, against times that a function makes up."""

from dataclasses import replace

import pytest

from cholkit.formats.ranking import Time
from cholkit.formats.tuning import Kind
from cholkit.tune.results import Outcome, Results
from cholkit.tune.search import Search, Verdict
from tests.tune.helpers import CANDIDATES, choice, dataflow


def search(cost, fails=lambda trial: False, err=0.0, candidates=CANDIDATES):
    """The verdict at 64x1024, and the trials that led to it."""
    results = Results()
    steps = Search((64, 1024), dataflow(), candidates, results).steps()
    while not isinstance(step := next(steps), Verdict):
        assert step not in results.outcomes
        times = tuple(Time(cost(each, step.kind), err) for each in step.choices)
        results.add(step, Outcome((), "failed", is_proof=True) if fails(step) else Outcome(times))
    return step, list(results.outcomes)


def costs(table, others=200):
    return lambda each, kind: {dataflow(): 100, **table}.get(each, others)


def test_descent_returns_to_a_setting_after_another_has_moved():
    best = dataflow(height=1, group=4)
    verdict, trials = search(costs({dataflow(group=4): 90, best: 80}))
    assert verdict == Verdict(best, Time(80), Time(100))
    assert [t.choices[0] for t in trials if t.kind is Kind.CHECK] == [dataflow(), best]


@pytest.mark.parametrize(("time", "err", "wins"), [(99.5, 0, False), (95, 3, False), (95, 1, True)])
def test_a_rival_must_win_by_more_than_the_noise(time, err, wins):
    verdict, _ = search(costs({dataflow(fast=1): time}), err=err)
    assert verdict.winner == dataflow(fast=int(wins))


def test_a_lucky_timing_loses_the_duel():
    verdict, trials = search(lambda c, kind: 50 if (c.engine, kind) == ("triton", "time") else 100)
    assert trials[-1].choices == (choice("triton"), dataflow())
    assert verdict.winner == dataflow()


@pytest.mark.parametrize("kind", Kind)
def test_the_runner_up_replaces_a_leader_that_fails(kind):
    leader = choice("triton")
    cost = costs({leader: 10, dataflow(height=1): 90})
    verdict, _ = search(cost, lambda trial: (trial.kind, trial.choices[0]) == (kind, leader))
    assert verdict.winner == dataflow(height=1)


def test_an_incumbent_that_fails_gives_way_to_a_slower_rival():
    verdict, _ = search(costs({dataflow(height=1): 150}), lambda t: t.choices[0] == dataflow())
    assert verdict == Verdict(dataflow(height=1), Time(150))


@pytest.mark.parametrize(("start", "wins"), [(120, True), (160, False)])
def test_another_engine_is_searched_unless_it_starts_far_behind(start, wins):
    first, best = (choice("wide", width=512, group=group) for group in (16, 1))
    verdict, _ = search(costs({first: start, best: 50}))
    assert verdict.winner == (best if wins else dataflow())


def test_nothing_wins_when_everything_fails():
    assert search(costs({}), lambda trial: True)[0].winner is None


def test_the_work_is_linear_in_the_trials(monkeypatch):
    lookups, measure = [], Search._measure
    monkeypatch.setattr(Search, "_measure", lambda *a: lookups.append(a) or measure(*a))
    values = CANDIDATES.values | {"height": {value: {} for value in range(1, 500)}}
    _, trials = search(costs({}), candidates=replace(CANDIDATES, values=values))
    assert len(trials) > 500 and len(lookups) < 3 * len(trials)
