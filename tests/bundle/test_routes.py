"""The build's checks of route tables."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cholkit.bundle.routes import Engine, check_route_tables
from cholkit.bundle.text import split
from cholkit.errors import SourceError
from cholkit.routing import parse_route_table

HEAD = "version = 1\ncapability = 90\nshared_memory = 1024\n"
TABLE = f"""{HEAD}
[[route]]
n = [1, 256]
engine = "small"

[[route]]  # few matrices
n = [257, inf]
batch = [1, 40]
engine = "tile"
settings = {{ height = 2 }}

[[route]]
n = [257, inf]
batch = [41, inf]
engine = "tile"
[route.settings]
height = 1
"""
ENGINES = {"small": Engine([]), "tile": Engine(["height"])}


def refusal(*texts):
    with pytest.raises(SourceError) as caught:
        check_route_tables([split(t, name) for t, name in zip(texts, "ab", strict=False)], ENGINES)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("version = 1", "version = 3\nnovelty = 1", 1, "`version` must be 1 or 2"),
        ("capability", "Capability", 2, "did you mean `capability`?"),
        ("= 90", "= 9.0", 2, "`capability` must be a whole number"),
        ("[[route]]  #", "[[rout]]  #", 9, "did you mean `route`?"),
        ("batch = [41", "bacth = [41", 17, "`route.bacth` is an unknown key; did you mean `batch`"),
        ('engine = "small"', "", 5, "`route.engine` is missing"),
        ('"small"', '"smal"', 7, "unknown engine, smal; did you mean `small`?"),
        ("height = 2", "hieght = 2", 13, "did you mean `height`?"),
        ("height = 1", "hieght = 1", 20, "did you mean `height`?"),
        ("height = 1", "", 19, "`route.settings.height` is missing"),
        ("height = 2", "height = true", 13, "must be a whole number"),
        ("version = 1", 'version = 1\naxes = ["n"]', 2, "`axes` is an unknown key"),
        ("n = [1, 256]", "", 5, "`route.n` is missing"),
        ("[1, 256]", "256", 6, "must be two whole numbers"),
        ("[1, 256]", "[1, 2.5]", 6, "must be two whole numbers"),
        ("[41, inf]", '[41, "inf"]', 17, "must be two whole numbers"),
        ("[1, 256]", "[0, 256]", 6, "sizes start at 1"),
        ("[1, 40]", "[40, 1]", 11, "`route.batch` is empty"),
        ("[1, 256]", "[2, 256]", 6, "no route serves n = [1, 1]"),
        ("[1, 256]", "[1, 200]", 6, "no route serves n = [201, 256]"),
        ("[257, inf]", "[257, 999]", 10, "no route serves n = [1000, inf]"),
        ("[41, inf]", "[41, 99]", 17, "no route serves batch = [100, inf] with n = [257, inf]"),
        ("inf]\nbatch = [41", "640]\nbatch = [41", 11, "batch = [41, inf] with n = [641, inf]"),
    ],
)
def test_a_mistake_is_located(old, new, line, cause):
    assert old in TABLE
    message = refusal(TABLE.replace(old, new))
    assert message.startswith(f"a:{line}: ") and cause in message


def test_a_mistake_among_inline_routes_is_located():
    good = '{ n = [1, 9], engine = "tile", settings = { height = 1 } },  # {'
    message = refusal(f'{HEAD}route = [\n{good}\n{{ n = [9, 1], engine = "small" }},\n]')
    assert message.startswith("a:6: `route.n` is empty")


def test_single_brackets_are_refused():
    assert refusal(f"{HEAD}[route]\nn = [1, inf]").startswith("a:4: `route` must be one or more")


def test_two_tables_for_one_card_are_refused():
    assert refusal(TABLE, TABLE).startswith("b:2: `capability` and `shared_memory` are those of a")


def test_the_manifest_names_the_engines(project):
    project.replace("submission.toml", '"routes"', '"routes"\nengines = { tiles = [] }')
    message = project.refusal()
    assert message.startswith("routes/sm_90.toml:4: ") and "did you mean `tiles`?" in message


SPANS = st.sampled_from([[a, b] for a in (1, 2, 3) for b in (1, 2, 3, math.inf) if a <= b])


@given(st.lists(st.tuples(SPANS, SPANS), min_size=1, max_size=8))
def test_a_table_is_refused_exactly_when_the_runtime_would_find_no_route(ranges):
    text = HEAD + "".join(f'[[route]]\nn = {n}\nbatch = {b}\nengine = "small"\n' for n, b in ranges)
    table = parse_route_table(text)
    try:
        for batch, n in itertools.product(range(1, 5), repeat=2):
            table.route(batch, n)
    except LookupError:
        assert "a gap" in refusal(text)
    else:
        (checked,) = check_route_tables([split(text, "a")], ENGINES)
        assert len(checked.routes) == len(ranges)
