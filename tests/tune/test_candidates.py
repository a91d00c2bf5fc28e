import pytest

from cholkit.errors import SourceError
from cholkit.formats.candidates import read_candidates
from cholkit.paths import builtin_project
from cholkit.tune.project import Project
from cholkit.tune.table import check_limits
from tests.tune.helpers import CANDIDATES, CANDIDATES_TEXT, ENGINES, choice, dataflow


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 3", "reads only 1 or 2"),
        ('["group"]', '["grup"]', "names grup"),
        ('at_most_batch = ["group"]', "shapes = [[0, 4]]", "`shapes[0][0]` must be 1"),
        ("dataflow =", "dataflwo =", "did you mean `dataflow`?"),
        ("[1, 256]", "[256, 1]", "is empty"),
        ("height = [2, 1]", "", "`settings.height` is missing"),
        ("[2, 1]", "[]", "one or more values"),
        ("[2, 1]", "[2, 2]", "lists 2 twice"),
        ("[2, 1]", "[2, [1979-05-27]]", "`settings.height[1].value` must be a finite number"),
        (
            "[2, 1]",
            "[\n{ value = 2, n = [1, 9] },\n1,\n{ value = 3, n = [9, 1] }]",
            "[2].n` is empty",
        ),
        ("value = 1,", "valu = 1,", "did you mean `value`?"),
    ],
)
def test_a_mistake_is_located(old, new, cause):
    with pytest.raises(SourceError) as caught:
        read_candidates(CANDIDATES_TEXT.replace(old, new), "file", ENGINES)
    assert cause in caught.value.cause


@pytest.mark.parametrize(("n", "variants"), [(511, []), (512, [dataflow(fast=1)])])
def test_a_value_is_offered_only_in_its_range(n, variants):
    assert CANDIDATES.variants(dataflow(), "fast", (1, n)) == variants


def test_values_past_the_batch_count_as_the_batch():
    assert CANDIDATES.variants(dataflow(group=40), "group", (3, 64)) == [dataflow(group=1)]
    assert dataflow(group=3) in CANDIDATES.variants(dataflow(group=1), "group", (3, 64))


@pytest.mark.parametrize(("n", "width"), [(512, None), (2048, 512), (2049, 2048)])
def test_a_new_engine_starts_from_shared_settings_and_allowed_values(n, width):
    expected = width and choice("wide", width=width, group=4)
    assert CANDIDATES.start("wide", (8, n), like=dataflow(group=4)) == expected


def test_the_shipped_candidates_cover_the_engines_and_allow_the_shipped_routes():
    project = Project.load(builtin_project(), None)
    assert project.candidates.engines.keys() == project.engines.keys()
    assert 256 in project.candidates.engines["resident"].limits["n"]
    assert 257 not in project.candidates.engines["resident"].limits["n"]
    for table in project.tables.values():
        check_limits(table, project.candidates, "table")


def test_the_tuner_can_try_every_value_of_the_shipped_routes():
    project = Project.load(builtin_project(), None)
    routes = [route for table in project.tables.values() for route in table.routes]
    used = {setting for route in routes for setting in route.choice.settings}
    listed = {(name, value) for name, each in project.candidates.values.items() for value in each}
    assert used and used - listed == set()
