import pytest

from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import split
from cholkit.card import Card
from cholkit.errors import SourceError
from cholkit.tune.table import check_limits, plan_routes, table_text
from tests.tune.helpers import CANDIDATES, ENGINES, choice, dataflow, served

hypothesis = pytest.importorskip("hypothesis")  # A GPU machine may lack it.
st = pytest.importorskip("hypothesis.strategies")

INCUMBENT = """\
version = 1
capability = 90
shared_memory = 0
route = [
  {n=[1, 256], engine="resident"},
  {n=[257, 640], batch=[1, 40], engine="dataflow", settings={height=1, group=16, fast=0}},
  {n=[1, inf], engine="dataflow", settings={height=2, group=16, fast=0}},
]
"""
SHAPES = [(4096, 32), (64, 256), (16, 512), (640, 512), (4, 1024), (60, 1024), (1, 4096)]
CHOICES = [
    *(choice(engine) for engine in ("resident", "triton")),
    *(dataflow(height, fast=fast) for height in (1, 2) for fast in (0, 1)),
    *(choice("wide", width=width, group=1) for width in (512, 2048)),
]


def read(text):
    return check_route_tables([split(text, "table.toml")], ENGINES)[0]


def written(winners):
    routes = plan_routes(read(INCUMBENT), winners, SHAPES, CANDIDATES, read(INCUMBENT))
    return table_text(Card("Some GPU", 90, 1000), routes)


def allowed_at(shape):
    return st.sampled_from([each for each in CHOICES if CANDIDATES.allows(each, shape)])


@hypothesis.settings(max_examples=60, deadline=None)
@hypothesis.given(
    st.fixed_dictionaries({}, optional={shape: allowed_at(shape) for shape in SHAPES})
)
def test_any_winners_give_a_sound_table_that_holds_them(winners):
    text = written(winners)
    for shape in SHAPES:
        assert served(text, *shape) == winners.get(shape, served(INCUMBENT, *shape))
    for route in read(text).routes:
        sizes = route.spans["n"]
        assert all(CANDIDATES.allows(route.choice, (1, n)) for n in (sizes.first, sizes.last))


def test_without_winners_every_size_keeps_its_route():
    text = written({})
    assert len(read(text).routes) == 3
    for batch in (1, 40, 41, 9999):
        for n in (1, 256, 257, 640, 641, 99999):
            assert served(text, batch, n) == served(INCUMBENT, batch, n)


def test_a_winner_reaches_down_to_the_next_shape_and_to_the_nearest_batches():
    text, old = written({(60, 1024): choice("triton")}), dataflow()
    assert {served(text, *at) for at in [(16, 1024), (9999, 513)]} == {choice("triton")}
    assert {served(text, *at) for at in [(15, 1024), (60, 1025), (60, 512)]} == {old}
    assert served(text, 20, 600) == dataflow(height=1)  # It never met this route.


def test_a_value_stops_at_the_edge_of_its_range():
    text = written({(640, 512): dataflow(fast=1)})
    assert [served(text, 640, n) for n in (511, 512)] == [dataflow(), dataflow(fast=1)]


def test_neighbours_with_one_winner_become_one_route():
    routes = read(written(dict.fromkeys(SHAPES, choice("triton")))).routes
    assert [(str(route.spans["n"]), route.choice.engine) for route in routes] == [
        ("[513, 640]", "dataflow"),
        ("[1, inf]", "triton"),
    ]


def test_a_table_that_breaks_a_limit_is_located():
    with pytest.raises(SourceError, match=r"table.toml: `route\[1\]` .* n = \[257, 511\] .*fast=1"):
        check_limits(read(INCUMBENT.replace("fast=0", "fast=1", 1)), CANDIDATES, "table.toml")
