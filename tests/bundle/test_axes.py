"""Route tables of version 2: named axes, and settings of any kind."""

import itertools
import math
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cholkit.bundle import gaps
from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import split
from cholkit.errors import SourceError
from cholkit.routing import Span, parse_route_table

MANUAL = Path(__file__).resolve().parents[2] / "docs/routes.md"
TABLE = re.search(r"(?s)```toml\n(.*?)```", MANUAL.read_text())[1]


def refusal(*texts):
    with pytest.raises(SourceError) as caught:
        check_route_tables([split(t, name) for t, name in zip(texts, "ab", strict=False)], None)
    return str(caught.value)


def test_the_bundle_looks_routes_up_and_templates_read_them(project):
    project.write(
        {
            "routes/sm_90.toml": TABLE,
            "app/seen.py.j2": """
                {% set table = route_tables.sm_90 %}
                SEEN = {{ table.axes }}, {{ table.route[0].m }}, {{ table.route[1].settings }}
                """,
            "app/entry.py": """
                from app.embedded import ROUTE_TABLES
                from app.seen import SEEN
                from cholkit.routing import parse_route_table


                def custom_kernel(shape):
                    return str(parse_route_table(ROUTE_TABLES["sm_90"]).route(*shape).choice), SEEN
                """,
        }
    )
    look_up = project.run()["custom_kernel"]
    choice, seen = look_up((16, 1, 4096))
    assert choice == "split_k parts=8 atomic=True"
    assert seen == (["m", "n", "k"], [1, 16], {"block": (128, 64), "order": "rows", "waves": 1.5})
    for shape in [(17, 1, 4096), (16, 4096, 4095)]:
        assert look_up(shape)[0] == "tiled block=[128, 64] order=rows waves=1.5"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["m", "n", "k"]', "[]", "at least one axis"),
        ('"n"', '"m"', "names m twice"),
        ('"n"', '"engine"', "names 'engine', but an axis must be an identifier"),
        ('"n"', '"a b"', "names 'a b'"),
        ("k = [", "batch = [", "`route[0].batch` is an unknown key; known: m, n, k,"),
        ("1.5", "nan", "`route[1].settings.waves` must be a finite number, a string, true,"),
        ("= 8", "= [8, {}]", "not {}"),
        ("{ engine", "{ m = [1, 16], engine", "`route[0]`: no route serves m = [17, inf]"),
        ("{ engine", "{ k = [4096, inf], engine", "`route[0]`: no route serves k = [1, 4095]"),
        ("{ engine", "{ m = [17, inf], engine", "serves m = [1, 16] with k = [1, 4095]"),
    ],
)
def test_a_mistake_is_located(old, new, cause):
    assert old in TABLE
    message = refusal(TABLE.replace(old, new))
    assert message.startswith("a: ") and cause in message


def test_version_2_needs_its_axes():
    assert "`axes` is missing" in refusal(TABLE.replace("axes =", "# axes ="))


def test_all_tables_have_the_same_axes():
    other = TABLE.replace('"m", "n"', '"n", "m"').replace("= 90", "= 80")
    assert refusal(TABLE, other).startswith("b: `axes` are ['n', 'm', 'k'], but a has ['m',")


def test_the_build_and_the_bundle_read_the_same_routes():
    (checked,) = check_route_tables([split(TABLE, "a")], None)
    built, bundled = (
        [(route.spans, route.choice) for route in table.routes]
        for table in (checked, parse_route_table(TABLE))
    )
    assert built == bundled and len(built) == 2


SPANS = st.just(Span()) | st.sampled_from(
    [Span(a, b) for a in (1, 2, 3) for b in (1, 2, math.inf) if a <= b]
)


def cells(box):
    return set(itertools.product(*([size for size in (1, 2, 3) if size in span] for span in box)))


@settings(deadline=None)
@given(st.lists(st.tuples(SPANS, SPANS, SPANS), min_size=1, max_size=12))
def test_a_gap_is_found_exactly_when_there_is_one(boxes):
    unserved = cells([Span()] * 3).difference(*map(cells, boxes))
    gap = gaps.find_gap(boxes)
    assert set() < cells(gap) <= unserved if unserved else gap is None


def partition(count):
    """Four axes, cut at random into boxes that share few edges."""
    rng, boxes = random.Random(0), [(Span(),) * 4]
    while len(boxes) < count:
        box, axis = boxes.pop(0), rng.randrange(4)
        span = box[axis]
        cut = int(span.first + (min(span.last, 10**9) - span.first) * rng.uniform(0.3, 0.7))
        halves = Span(span.first, cut), Span(cut + 1, span.last)
        boxes += [(*box[:axis], half, *box[axis + 1 :]) for half in halves]
    return boxes


def test_hundreds_of_routes_over_four_axes_take_few_steps(monkeypatch):
    boxes, steps, cuts = partition(300), [], gaps._cuts
    monkeypatch.setattr(gaps, "_cuts", lambda *pair: steps.append(pair) or cuts(*pair))
    assert gaps.find_gap(boxes) is None
    assert len(steps) < 2 * len(boxes)  # Their edges make millions of cells.
    hole = boxes.pop(150)
    assert gaps.find_gap(boxes) == hole
