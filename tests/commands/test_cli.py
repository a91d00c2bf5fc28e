"""What `cholkit` does before any of its commands."""

import subprocess
import sys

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
