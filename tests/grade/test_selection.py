"""Which cases `--case` and `--where` choose, for each phase."""

from dataclasses import replace

import click
import pytest

from cholkit.formats.ranking import Ranking
from cholkit.grade.problem import Problem, declaration_by_name
from cholkit.grade.selection import plan_phases

OURS = Problem.builtin()
# Each case's seed serves as its name.
OTHER = replace(
    OURS,
    declaration=declaration_by_name("matmul"),
    ranking=Ranking.LAST,
    lists={
        "tests": [{"m": 1, "k": 1, "seed": 1}, {"m": 8, "k": 1, "seed": 2}],
        "benchmarks": [
            {"m": 8, "k": 2, "seed": 11, "masked": True},
            {"m": 16, "k": 2, "seed": 12, "masked": False},
            {"m": 16, "k": [3, 4], "seed": 13},
        ],
    },
)


def plan(mode, problem=OTHER, quick=False, shape=(), case=(), where=()):
    phases = plan_phases(problem, mode, quick, shape, case, where)
    return [[each["seed"] for each in cases] for cases in phases.values()]


@pytest.mark.parametrize(
    ("mode", "options", "seeds"),
    [
        ("benchmark", {}, [[13]]),
        ("benchmark", {"quick": True}, [[11, 12, 13]]),
        ("profile", {}, [[11, 12, 13]]),
        ("test", {"case": ["2"]}, [[2]]),
        ("benchmark", {"case": ["1", "3"]}, [[11, 13]]),
        ("leaderboard", {"case": ["2"]}, [[12]] * 3),
        ("benchmark", {"where": ["m=16"]}, [[12, 13]]),
        ("benchmark", {"where": ["m=16", "k=2"]}, [[12]]),
        ("benchmark", {"where": ["seed=13", "seed=11"]}, [[11, 13]]),
        ("benchmark", {"where": ["masked=false"]}, [[12]]),
        ("benchmark", {"where": ["masked="]}, [[13]]),
        ("benchmark", {"where": ["k=[3,4]"]}, [[13]]),
        ("benchmark", {"case": ["1", "2"], "where": ["m=16"]}, [[12]]),
        ("leaderboard", {"where": ["m=8"]}, [[2], [11], [11]]),
        ("leaderboard", {"where": ["m=16"]}, [[12, 13]] * 3),
    ],
)
def test_cases_are_chosen_on_any_board(mode, options, seeds):
    assert plan(mode, **options) == seeds


@pytest.mark.parametrize("mode", ["test", "benchmark", "stress", "validate", "profile"])
def test_each_of_our_modes_takes_a_number_and_a_condition(mode):
    listed = OURS.listed(mode)
    assert plan(mode, OURS, case=["3"]) == [[listed[2]["seed"]]]
    seeds = [case["seed"] for case in listed if case["n"] == 512]
    assert seeds and plan(mode, OURS, where=["n=512"]) == [seeds]


def test_a_condition_narrows_a_shape():
    assert plan("test", OURS, shape=["4x512"], where=["case=rowscale"]) == [[32525]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"case": ["0"]}, "no case 0: it has 3, counted from 1"),
        ({"case": ["4"]}, "2  m=16 k=2 seed=12 masked=False"),
        ({"case": ["big"]}, "'big' is not the number of a case"),
        ({"where": ["m"]}, "'m' is not KEY=VALUE"),
        ({"where": ["n=8"]}, "the key n; the keys are m, k, seed, masked"),
        ({"where": ["m=1"]}, "m=1; the values of m are 8, 16"),
        ({"where": ["m=8", "seed=12"]}, "m=8 together with seed=12"),
        ({"case": ["1"], "shape": ["1x8"]}, "not both"),
    ],
)
def test_a_choice_of_nothing_says_what_there_is(options, cause):
    with pytest.raises(click.UsageError) as refusal:
        plan("benchmark", **options)
    assert cause in refusal.value.message
