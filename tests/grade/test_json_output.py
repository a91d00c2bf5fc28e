# ruff: noqa: F811  # The imported fixture is also an argument.

import json
from pathlib import Path

import pytest

from cholkit.errors import SourceError
from cholkit.formats.results import load_runs
from tests.grade.test_command import grade  # noqa: F401


@pytest.mark.parametrize(("body", "passed"), [("pass", True), ("return 'wrong'", False)])
def test_a_dash_is_stdout(grade, body, passed):
    result = grade("--json", "-", body=body)
    assert json.loads(result.stdout)["passed"] is passed and result.exit_code == (not passed)
    assert "test of submission.py" in result.stderr and not Path("-").exists()


@pytest.mark.parametrize("name", ["kernel.py", "kernel.cu", "submission.toml"])
def test_a_source_is_not_replaced_by_results(grade, tmp_path, name):
    (source := tmp_path / "my project" / name).write_text("mine")
    result = grade("--json", str(source))
    assert "would overwrite" in result.stderr and source.read_text() == "mine"


def test_a_row_of_no_phase_is_not_dropped_in_silence(grade):
    document = grade().json
    document["rows"][1]["phase"] = "tset"
    Path("edited.json").write_text(json.dumps(document))
    with pytest.raises(SourceError, match=r"`rows\[1\].phase` is 'tset', which `phases` lacks"):
        load_runs(Path("edited.json"))
