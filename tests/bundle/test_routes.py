"""The build's checks of route tables."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import split
from cholkit.errors import SourceError
from cholkit.formats.routes import Engine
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
ENGINES = {"small": Engine(settings=[]), "tile": Engine(settings=["height"])}


def refusal(*texts):
    with pytest.raises(SourceError) as caught:
        check_route_tables([split(t, name) for t, name in zip(texts, "ab", strict=False)], ENGINES)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "version = 1",
            "version = 3\nnovelty = 1",
            "`version` is 3, and this cholkit reads only 1 or 2",
        ),
        ("capability", "Capability", "did you mean `capability`?"),
        ("= 90", "= 9.0", "`capability` must be a whole number"),
        ("[[route]]  #", "[[rout]]  #", "did you mean `route`?"),
        ("batch = [41", "bacth = [41", "`route[2].bacth` is an unknown key; did you mean `batch`"),
        ('engine = "small"', "", "`route[0].engine` is missing"),
        ('"small"', '"smal"', "unknown engine, smal; did you mean `small`?"),
        ("height = 2", "hieght = 2", "did you mean `height`?"),
        ("height = 1", "hieght = 1", "did you mean `height`?"),
        ("height = 1", "", "`route[2].settings.height` is missing"),
        ("height = 2", "height = {}", "`route[1].settings.height` must be a whole number"),
        ("= 90", "= -1", "`capability` must be 0 or more"),
        ('"small"', "3", "`route[0].engine` must be a string"),
        ("{ height = 2 }", "2", "`route[1].settings` must be a table"),
        ("[1, 256]", "256", "must be two whole numbers"),
        ("[1, 256]", "[1, 2.5]", "must be two whole numbers"),
        ("[41, inf]", '[41, "inf"]', "must be two whole numbers"),
        ("[1, 256]", "[0, 256]", "sizes start at 1"),
        ("[1, 40]", "[40, 1]", "`route[1].batch` is empty"),
        ("[1, 256]", "[2, 256]", "no route serves n = [1, 1]"),
        ("[1, 256]", "[1, 200]", "a gap beside `route[0]`: no route serves n = [201, 256]"),
        ("[257, inf]", "[257, 999]", "a gap beside `route[1]`: no route serves n = [1000, inf]"),
        ("[41, inf]", "[41, 99]", "no route serves batch = [100, inf] with n = [257, inf]"),
        ("inf]\nbatch = [41", "640]\nbatch = [41", "batch = [41, inf] with n = [641, inf]"),
    ],
)
def test_a_mistake_is_located(old, new, cause):
    assert old in TABLE
    message = refusal(TABLE.replace(old, new))
    assert message.startswith("a: ") and cause in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 3", "has version 3"),
        ("version = 1", "version = true", "`version` must be of type int, not True"),
        ("version = 1", "version = 2", "`axes` is missing"),
        ("version = 1", "version = 2\naxes = [1]", "`axes` names 1, but"),
        ("version = 1", "version = 1\nroutes = 1", "`routes` is an unknown key"),
        ("= 90", '= "90"', "`capability` must be of type int"),
        ("= 90", "= -1", "must be 0 or more"),
        ("= 90", "= ", "line 2"),
        ("= 90", "= " + "[" * 1000 + "]" * 1000, "nested too deeply"),
        (TABLE, f"{HEAD}route = [1]", "a route must be a table"),
        (TABLE, f"{HEAD}[route]", "`route` must be of type list"),
        ("batch = [41", "bacth = [41", "`bacth` is an unknown key"),
        ("[1, 256]", '["1", 256]', "`n` must be two whole numbers"),
        ("[1, 256]", "5", "`n` must be two whole numbers"),
        ('engine = "small"', "", "`engine` is missing"),
        ('"small"', "[]", "`engine` must be of type str"),
        ("{ height = 2 }", "2", "`settings` must be of type dict"),
        ("height = 2", "height = [1, nan]", "`height` must be a finite number"),
    ],
    ids=lambda text: text[-20:],
)
def test_the_reader_in_a_bundle_refuses_a_malformed_table_too(old, new, cause):
    with pytest.raises(ValueError) as caught:
        parse_route_table(TABLE.replace(old, new))
    assert cause in str(caught.value) and refusal(TABLE.replace(old, new))


HEAD_2 = HEAD.replace("version = 1", 'version = 2\naxes = ["batch", "n"]')


def test_a_table_is_no_setting_in_version_2_either():
    text = f'{HEAD_2}route = [{{ engine = "tile", settings = {{ height = {{}} }} }}]'
    assert "`route[0].settings.height` must be a finite number" in refusal(text)


def test_settings_take_the_order_of_their_declaration():
    text = f'{HEAD_2}route = [{{ engine = "e", settings = {{ b = [[1], 2], a = 3 }} }}]'
    (table,) = check_route_tables([split(text, "a")], {"e": Engine(settings=["a", "b"])})
    assert table.route(1, 1).choice.settings == (("a", 3), ("b", ((1,), 2)))


def test_a_mistake_among_inline_routes_is_located():
    good = '{ n = [1, 9], engine = "tile", settings = { height = 1 } },  # {'
    message = refusal(f'{HEAD}route = [\n{good}\n{{ n = [9, 1], engine = "small" }},\n]')
    assert message.startswith("a: `route[1].n` is empty")


def test_single_brackets_are_refused():
    assert refusal(f"{HEAD}[route]\nn = [1, inf]").startswith("a: `route` must be one or more")


def test_two_tables_for_one_card_are_refused():
    assert refusal(TABLE, TABLE).startswith("b: `capability` and `shared_memory` are those of a")


def test_the_manifest_names_the_engines(project):
    project.replace("submission.toml", '"routes"', '"routes"\nengines = { tiles = [] }')
    message = project.refusal()
    assert message.startswith("routes/sm_90.toml: ") and "did you mean `tiles`?" in message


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
