"""Tuning a profile's own routes, into a table that the file reads as it runs."""

import shutil

import pytest

from cholkit.routing import parse_route_table

PROFILE = """
[profiles.own.routes]
directory = "own"
candidates = "candidates.toml"
engines = { tile = ["size", "fast"], triton = ["replay"] }
"""


@pytest.fixture
def table(tmp_path):
    return tmp_path / "config" / "card.toml"


@pytest.fixture
def tune_own(project, tune, requests, table):
    shutil.copytree(project / "routes", project / "own")
    with (project / "submission.toml").open("a") as file:
        file.write(PROFILE)
    card = {"name": "Acted", "capability": 95, "shared_memory": 1000, "table": str(table)}
    arguments = "--profile", "own", "--submission", project / "submission.py"
    lines = f"DISPATCHER.card = lambda device: {card!r}"
    return lambda shape: tune(*arguments, "--shape", shape, lines=lines)


def sizes(path):
    routes = parse_route_table(path.read_text())
    return [dict(routes.route(2, n).choice.settings)["size"] for n in (8, 40)]


def test_each_run_improves_the_table_where_the_file_reads_it(project, tune_own, table):
    shipped = {path: path.read_bytes() for path in project.glob("*/*.toml")}
    result = tune_own("2x8")
    assert f"wrote {table}; programs read it as they start" in result.output
    assert sizes(table) == [4, 1] and "on: Acted" in table.read_text()
    assert "starting from card.toml" in tune_own("2x40").output
    assert sizes(table) == [4, 4]
    assert {path: path.read_bytes() for path in project.glob("*/*.toml")} == shipped
    assert (project / "build" / "own.json").is_file()


def test_with_no_winner_the_shipped_table_stays_in_use(project, tune_own, table):
    shipped = project / "own" / "sm_90.toml"
    shipped.write_text(shipped.read_text().replace("size = 1", "size = 4"))
    assert "no rival won" in tune_own("2x8").output and not table.exists()


def test_a_damaged_table_is_named_and_kept(tune_own, table):
    table.parent.mkdir()
    table.write_text("version = 1\nroute")
    result = tune_own("2x8")
    assert result.exit_code == 1 and "card.toml:2" in result.output
    assert table.read_text() == "version = 1\nroute"


def test_a_profile_without_routes_has_nothing_to_tune(tune):
    assert "under [profiles.other.routes]" in tune("--profile", "other").output
