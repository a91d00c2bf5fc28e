"""Candidates and tables over a project's own axes, with settings of any type."""

import itertools
import random

import pytest

from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import split
from cholkit.card import Card
from cholkit.errors import SourceError
from cholkit.formats.candidates import read_candidates
from cholkit.formats.routes import Engine
from cholkit.routing import Route, Span, parse_route_table
from cholkit.tune.table import plan_routes, table_text
from tests.tune.helpers import choice

AXES = ("m", "n", "k")
ENGINES = {
    "tiled": Engine(settings=["order", "split"]),
    "small": Engine(settings=["waves", "atomic"]),
}
CANDIDATES = """\
version = 2
shapes = [[1, 2, 3]]
at_most = { split = "k" }

[engines]
tiled = {}
small = { m = [1, 20] }

[settings]
order = ["rows", { value = 'by "columns"', n = [8, inf] }]
split = [1, 8]
waves = [1.5, -2]
atomic = [true, false]
"""
INCUMBENT = """\
version = 2
axes = ["m", "n", "k"]
capability = 0
shared_memory = 0
route = [
  { m = [3, 6], k = [5, 40], engine = "tiled", settings = { order = "rows", split = 8 } },
  { engine = "tiled", settings = { order = "rows", split = 1 } },
]
"""
SHAPES = [(4, 4, 4), (16, 16, 16), (16, 64, 16), (64, 64, 16), (4, 8, 32), (64, 64, 64)]
OLD = choice("tiled", order="rows", split=1)
COLUMNS = choice("tiled", order='by "columns"', split=1)
SMALL = choice("small", waves=1.5, atomic=True)


def candidates(text=CANDIDATES):
    return read_candidates(text, "file", ENGINES, AXES)


def written(winners):
    (table,) = check_route_tables([split(INCUMBENT, "table")], ENGINES)
    text = table_text(
        Card("GPU", 90, 0), plan_routes(table, winners, SHAPES, candidates(), table), AXES
    )
    check_route_tables([split(text, "table")], ENGINES)
    parsed = parse_route_table(text)
    return lambda *shape: parsed.route(*shape).choice


def test_a_written_table_has_a_line_for_each_route_whatever_its_settings_hold():
    odd = choice("a b", **{"block": (128, (64, 1), ()), "x.y": 'é,\n ]"""\x7f\u2028', "z": 1e30})
    routes = [Route({"m": Span(2)}, odd), Route({}, choice("plain"))]
    text = table_text(Card("GPU\nversion = 9", 90, 0), routes, AXES)
    assert [route.choice for route in parse_route_table(text).routes] == [odd, choice("plain")]
    assert '\n  { m = [2, inf], engine = "a b", settings = { block = [128, [64, 1], []], ' in text
    assert text.endswith('\n  { engine = "plain" },\n]\n') and text.count("\n") == 10


def test_limits_and_caps_hold_on_any_axis():
    found = candidates()
    assert found.shapes == [(1, 2, 3)]
    assert [found.variants(OLD, "order", (1, n, 1)) for n in (7, 8)] == [[], [COLUMNS]]
    assert found.variants(OLD, "split", (9, 9, 3)) == [choice("tiled", order="rows", split=3)]
    assert [found.start("small", (m, 1, 1), like=OLD) for m in (20, 21)] == [SMALL, None]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[1, 2, 3]]", "[[1, 2]]", "`shapes[0]` must be [m, n, k]"),
        ('"k" }', '"q" }', "names q, which is not an axis"),
        ("{ split", "{ order", "not all whole numbers"),
        ("{ m =", "{ batch =", "is an unknown key"),
        ("1.5", "nan", "`settings.waves[0].value` must be a finite number"),
    ],
)
def test_a_mistake_is_located(old, new, cause):
    with pytest.raises(SourceError) as caught:
        candidates(CANDIDATES.replace(old, new))
    assert cause in caught.value.cause


def test_a_winner_reaches_down_the_last_axis_and_to_the_nearest_on_the_others():
    route = written({(16, 64, 16): COLUMNS})
    assert {route(*at) for at in [(1, 33, 5), (32, 999, 16)]} == {COLUMNS}
    assert {route(*at) for at in [(33, 64, 16), (16, 32, 16), (16, 64, 4), (16, 64, 17)]} == {OLD}
    assert route(4, 64, 16) == choice("tiled", order="rows", split=8)  # It never met this route.


@pytest.mark.parametrize("seed", range(8))
def test_any_winners_are_routed_within_their_limits(seed):
    dice, found = random.Random(seed), candidates()
    allowed = {s: [c for c in (OLD, COLUMNS, SMALL) if found.allows(c, s)] for s in SHAPES}
    winners = {shape: dice.choice(each) for shape, each in allowed.items()}
    route = written(winners)
    assert {shape: route(*shape) for shape in SHAPES} == winners
    for shape in itertools.product([1, 5, 7, 8, 20, 21, 999], repeat=3):
        assert found.allows(route(*shape), shape)
