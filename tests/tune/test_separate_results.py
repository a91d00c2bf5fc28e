"""Runs that share a table, but not a results file."""

# ruff: noqa: F811  # The imported fixture is also an argument.

import pytest

from cholkit.card import Card
from cholkit.tune.table import table_text, tuned_shapes
from tests.tune.test_concurrency import BEST, BY_SHAPE, meanwhile, size_at  # noqa: F401

pytestmark = pytest.mark.usefixtures("requests")


@pytest.mark.parametrize(("first", "second"), [("2x8", "4x8"), ("4x8", "2x8")])
@pytest.mark.parametrize("name", ["routes/sm_90.toml", "named.toml"])
def test_runs_at_once_keep_both_winners(tune, project, meanwhile, first, second, name):
    output = ["--output", project / name]
    meanwhile(lambda: tune("--shape", second, "--results", project / "other.json", *output))
    assert tune("--shape", first, *output, lines=BY_SHAPE).exit_code == 0
    assert [size_at(project / name, shape) for shape in ("2x8", "4x8")] == [3, 5]


def test_runs_in_turn_keep_every_winner(tune, project):
    for shape in BEST:
        tune("--shape", shape, "--results", project / f"{shape}.json", lines=BY_SHAPE)
    table = project / "routes/sm_90.toml"
    assert {shape: size_at(table, shape) for shape in BEST} == BEST
    assert "# Tuned at: 2x8 2x12 4x8\n" in table.read_text()


def test_a_long_list_of_shapes_is_read_back_and_a_stray_word_is_not():
    shapes = {(batch, 4096) for batch in range(1, 60)}
    text = table_text(Card("GPU", 90, 0), [], tuned=shapes)
    assert tuned_shapes(f"{text}# Tuned at: home 0x4 1x2x3\n", ("batch", "n")) == shapes
