"""What runs on a GPU machine must import there. Grading and tuning have such tests of their own."""

import os
import subprocess
import sys

import pytest

from cholkit.paths import builtin_project
from tests.bare_machine import bare_environment


@pytest.fixture
def python(tmp_path):
    options = {"cwd": builtin_project(), "env": os.environ | bare_environment(tmp_path)}
    return lambda *words: subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, **options
    )


def test_a_missing_schema_library_is_named(python):
    done = python("-m", "cholkit", "compare", "tests/grade/results_v1/benchmark.json")
    assert done.returncode == 1 and "needs the package pydantic" in done.stderr


def test_the_commands_are_listed(python):
    done = python("-m", "cholkit", "--help")
    assert done.returncode == 0 and "compare" in done.stdout, done.stderr


def test_the_gpu_tests_are_collected(python):
    done = python("-m", "pytest", "--collect-only", "-q", "-m", "gpu", "tests/grade", "tests/tune")
    assert done.returncode == 0, done.stdout
    assert "test_our_file_is_profiled" in done.stdout and "test_the_real_engines" in done.stdout


@pytest.mark.parametrize("name", ["targets", "timeline"])
def test_a_benchmark_starts(python, name):
    done = python("-m", f"benchmarks.{name}", "--help")
    assert done.returncode == 0 and "Usage" in done.stdout, done.stderr
