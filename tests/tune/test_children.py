"""Tuning in real child processes, which crash, hang and are interrupted."""

import json
import os
import subprocess
import sys

import pytest

from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import read_lines
from cholkit.paths import builtin_project
from tests.tune.helpers import choice, served

pytestmark = pytest.mark.slow


def run_script(*arguments, **environment):
    command = [sys.executable, builtin_project() / "eval" / "tune.py", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_tuning_goes_on_past_every_kind_of_fault(tune, project):
    faults = {2: "crashes", 3: "hangs", 4: "wrong", 6: "writes", 7: "raises"}
    result = tune("--shape", "2x8", "--timeout", 3, lines=f"FAULTS = {faults}")
    assert result.exit_code == 0, result.output
    table = (project / "routes/sm_90.toml").read_text()
    assert served(table, 2, 8) == choice("tile", size=5, fast=0)
    saved = json.loads((project / "build/tune.json").read_text())["trials"]
    errors = {t["choices"][0]["settings"]["size"]: t["error"] for t in saved if t["error"]}
    causes = {2: "signal 9", 3: "within 3 s", 4: "units", 6: "its input", 7: "shared memory"}
    assert errors.keys() == causes.keys()
    assert all(cause in errors[size] for size, cause in causes.items())


def test_the_script_keeps_its_results_through_an_interrupt(project):
    with (project / "submission.py").open("a") as file:
        file.write("FAULTS = {6: 'interrupts'}\n")
    arguments, table = [project, "--shape", "2x8", "--shape", "2x12"], project / "routes/sm_90.toml"

    first = run_script(*arguments, INTERRUPT="1")
    assert first.returncode == 130, first.stderr
    assert served(table.read_text(), 2, 8) == choice("tile", size=4, fast=0)
    assert served(table.read_text(), 2, 12) == choice("tile", size=1, fast=0)

    second = run_script(*arguments)
    assert second.returncode == 0, second.stderr
    assert served(table.read_text(), 2, 12) == choice("tile", size=4, fast=1)
    timed = "2x12 tile size=5 fast=0: 3000.0"
    assert timed in first.stderr and timed not in second.stderr


def test_a_submission_that_does_not_import_shows_its_error(tune):
    result = tune(lines="raise ImportError('no such kernel')")
    assert result.exit_code == 1
    assert "cannot start tuning" in result.stderr and "no such kernel" in result.stderr


@pytest.mark.gpu
def test_the_real_engines_on_a_gpu(tmp_path):
    table = tmp_path / "table.toml"
    shapes = ["--shape", "64x256", "--shape", "4x1024"]
    done = run_script(*shapes, "--output", table, "--results", tmp_path / "results.json")
    assert done.returncode == 0, done.stderr
    assert "not reached" not in done.stdout and "skipped" not in done.stdout
    assert check_route_tables([read_lines(tmp_path, table)], None)[0].capability > 0
    trials = json.loads((tmp_path / "results.json").read_text())["trials"]
    timed = {trial["choices"][0]["engine"] for trial in trials if trial["times"]}
    # Were every rival discarded or left out, the incumbent would win unopposed.
    assert timed >= {"triton", served(table.read_text(), 4, 1024).engine}, done.stderr
