"""What `cholkit` does before any of its commands."""

import subprocess
import sys
from pathlib import Path

import pytest

from cholkit import __version__
from cholkit.paths import builtin_project


def test_the_version_is_the_packages(run):
    assert run("--version").stdout == f"cholkit, version {__version__}\n"


@pytest.mark.slow
def test_the_commands_are_listed_without_torch():
    code = "import sys; sys.modules['torch'] = None; from cholkit.cli import main; main(['-h'])"
    assert "compare" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["targets", "timeline"])
def test_a_benchmark_starts(name):
    command = [sys.executable, "-m", f"benchmarks.{name}", "--help"]
    assert "Usage" in subprocess.check_output(command, cwd=builtin_project(), text=True)


@pytest.mark.parametrize(
    ("path", "cause"), [("loop", "symbolic links"), ("x" * 300, "name too long")], ids=range(2)
)
@pytest.mark.parametrize("words", [["build"], ["build", "-o"], ["history", "--json"]])
@pytest.mark.slow
def test_a_path_that_the_system_refuses_gets_one_line(run, words, path, cause):
    Path("loop").symlink_to("loop")
    result = run(*words, path)
    last = result.stderr.splitlines()[-1]
    assert result.exit_code == 1 and path in last
    # From Python 3.13 a loop is only a path that leads nowhere.
    assert cause in last or "is not a project" in last


@pytest.mark.parametrize("command", ["build", "history"])
def test_a_deleted_directory_is_named_as_the_cause(run, command):
    Path.cwd().rmdir()
    assert run(command).stderr == "Error: the current directory has been deleted\n"
