"""Result files as commit 5b0ea9e wrote them, on a CPU and a stand-in card. Do not regenerate."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.formats.results import load_runs
from cholkit.grade.outputs import write_runs

FOLDER = Path(__file__).with_name("results_v1")
MODES = ["test", "benchmark", "leaderboard", "stress", "validate", "profile"]


@pytest.mark.parametrize("name", [*MODES, "several", "board"])
def test_a_file_is_read_whole_and_would_be_written_the_same(name, tmp_path):
    original, copy = FOLDER / f"{name}.json", tmp_path / "copy.json"
    write_runs(copy, load_runs(original), several=name == "several")
    assert json.loads(copy.read_text()) == json.loads(original.read_text())


def test_the_timed_runs_are_compared():
    files = [str(FOLDER / f"{name}.json") for name in ("benchmark", "leaderboard", "several")]
    result = CliRunner().invoke(main, ["compare", *files])
    (line,) = (line.split() for line in result.output.splitlines() if line.startswith("2x8"))
    mean_ns = json.loads(Path(files[0]).read_text())["rows"][0]["mean_ns"]
    assert result.exit_code == 0 and line[1] == f"{mean_ns / 1e3:.1f}" and "fail" in line
