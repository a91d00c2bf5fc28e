"""Projects from `cholkit init --problem`, tuned in real children against the board's checker."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.paths import builtin_project
from cholkit.routing import parse_route_table
from tests.tune.helpers import choice

pytestmark = pytest.mark.slow

BOARDS = "problems: [{directory: toy, name: toy, gpus: [H100]}]\n"
# Only the blocks that Jinja writes exist. The best is 32 times the width. Those up to 4 are faulty.
KERNEL = """\
import os

from reference import ref_kernel

BLOCKS = {{ settings_of("kernel", "block") | map(attribute="block") | list }}
FIRST_ANSWER = {}


def run_kernel(data, block):
    assert block in BLOCKS
    width = data.shape[1]
    if block == 1 and width == 16:
        os.abort()
    if block == 2 or (block == 3 and width == 3):
        ref_kernel(data, 0.1)
        return data
    if block == 4:  # As if it found the answer in memory that was freed.
        return FIRST_ANSWER.setdefault(width, ref_kernel(data, 0.1))
    return ref_kernel(data, 1 if block == 32 * width else 0.5 if block == 3 and width == 4 else 2)
"""


def cholkit(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.fixture(autouse=True)
def started(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("toy_board"), tmp_path / "problems/toy")
    (tmp_path / "problems/boards.yaml").write_text(BOARDS)
    cholkit("init", str(tmp_path / "new"), "--problem", str(tmp_path / "problems/toy"))
    monkeypatch.chdir(tmp_path / "new")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_a_new_project_is_tuned_at_once_and_its_copying_kernel_does_not_win():
    result = cholkit("tune")
    assert "1/2 2x16: reference" in result.stderr  # The ranked shape is first.
    assert "2x4 kernel block=1024: discarded" in result.stderr
    assert "`shape_of` gives 1x1 for the case 2x16" in result.stderr
    assert parse_route_table(Path("routes/sm_90.toml").read_text()).axes == ("rows", "width")


def test_a_compiled_in_setting_is_built_here_and_tuned_from_that_file():
    Path("kernel.py").unlink()
    Path("kernel.py.j2").write_text(KERNEL)
    edit("entry.py", "1,  # rows", "data.shape[0],")
    edit("entry.py", "1,  # width", "data.shape[1],")
    edit("candidates.toml", "1024]", "1, 2, 3, 4]")
    cholkit("build", "--profile", "tune")
    timed = Path("build/tune.py").read_bytes()

    command = [sys.executable, builtin_project() / "eval/tune.py", ".", "--submission"]
    done = subprocess.run([*command, "build/tune.py"], capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert "2x16 kernel block=1: discarded: the process" in done.stderr
    for wrong in ("2x16 kernel block=2", "2x4 kernel block=3", "2x16 kernel block=4"):
        assert f"{wrong}: discarded: not twice the input" in done.stderr
    table = parse_route_table(Path("routes/sm_90.toml").read_text())
    winners = [choice("kernel", block=block) for block in (128, 512)]
    assert [table.route(2, width).choice for width in (4, 16)] == winners

    cholkit("build")
    assert "BLOCKS = [128, 512]\n" in Path("submission.py").read_text()
    rerun = cholkit("tune", "--budget", "0")
    assert Path("build/tune.py").read_bytes() != timed and "resuming from" in rerun.stderr


TUNE_WORKER = """
from cholkit.harness.child import main
from cholkit.harness.hooks import CheckError, Hooks

class Strict(Hooks):
    def check(self, data, output):
        raise CheckError("the folder's own check")

main(Strict)
"""


@pytest.mark.slow
def test_a_folder_may_bring_hooks_for_tuning_alone(tmp_path):
    (tmp_path / "problems/toy/tune_worker.py").write_text(TUNE_WORKER)
    result = CliRunner().invoke(main, ["tune", "--shape", "2x4"])
    assert result.exit_code == 1 and "discarded: the folder's own check" in result.stderr


def test_without_torch_the_cause_is_named(monkeypatch):
    monkeypatch.setattr("cholkit.grade.machine.find_spec", lambda name: None)
    result = CliRunner().invoke(main, ["tune"])
    assert result.exit_code == 1 and "Error: tuning needs torch: run" in result.stderr
