"""`profile` from the command line, with stand-ins for the harness and for `ncu`."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cholkit import evaluate as command
from cholkit.cli import main
from cholkit.paths import builtin_project

HARNESS = """
import json, os, re, sys
pipe = open(int(os.environ["POPCORN_FD"]), "w")
for i, n in enumerate(map(int, re.findall(r"\\bn: (\\d+)", open(sys.argv[2]).read()))):
    kernels = [
        {"name": "Memset (Device)", "launches": 5, "total_ns": 1000},
        {"name": "void tile<1>(Job)", "launches": n // 8, "total_ns": 3000},
    ]
    route = {"engine": "dataflow", "settings": {"fast": 1}}
    profile = {"kernels": kernels, "route": route, "rungs": {"fast": 3, "unclear": 1}}
    print(f"test.{i}.profile: {json.dumps(profile)}", file=pipe)
    print(f"test.{i}.status: {'fail' if n == 24 else 'pass'}", file=pipe)
print("check: pass", file=pipe, flush=True)
"""
TASK = {
    "files": [
        {"name": "submission.py", "source": "@SUBMISSION@"},
        {"name": "harness.py", "source": "harness.py"},
    ],
    "config": {"main": "harness.py"},
    "ranking_by": "geom",
    "declaration": str(builtin_project() / "eval/declaration/__init__.py"),
    "tests": [{"batch": 1, "n": 8}],
    "benchmarks": [{"batch": 4, "n": n} for n in (32, 8, 16)],
}


def evaluate(*arguments):
    result = CliRunner().invoke(command.evaluate, ["--json", "run.json", *arguments])
    assert result.exception is None or isinstance(result.exception, SystemExit)
    result.lines = [" ".join(line.split()) for line in result.output.splitlines()]
    return result


def saved_rows(phase):
    return [
        row for row in json.loads(Path("run.json").read_text())["rows"] if row["phase"] == phase
    ]


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("eval", "my tools"):
        Path(folder).mkdir()
    Path("eval/task.yml").write_text(yaml.safe_dump(TASK))
    Path("eval/harness.py").write_text(HARNESS)
    Path("submission.py").touch()
    ncu = Path("my tools/ncu")
    words = shlex.join([sys.executable, str(Path(__file__).with_name("stand_in_ncu.py"))])
    ncu.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    ncu.chmod(0o755)
    for name, value in {"PATH": "my tools", "CUDA_HOME": "cuda", "NCU_CALLS": "calls"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    monkeypatch.setattr("cholkit.grade.problem.builtin_project", lambda: tmp_path)
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: True)


def test_kernels_route_and_rungs_are_shown_and_saved(stand_ins):
    result = evaluate("profile", "--shape", "4x16")
    assert result.exit_code == 0 and not Path("calls").exists()
    table = ["tile<1> 2 3.0 75.0", "Memset (Device) 5 1.0 25.0", "all 7 4.0 100.0"]
    assert [line for line in result.lines if line in table] == table
    assert "route: dataflow fast=1" in result.lines
    assert "rungs: 3 fast, 1 unclear (n is at most 16" in result.output
    (row,) = saved_rows("profile")
    assert row["profile"]["kernels"][0]["name"] == "void tile<1>(Job)"
    assert "is a run of profile" in CliRunner().invoke(main, ["compare", "run.json"]).output


def test_a_stress_case_is_profiled(stand_ins):
    assert evaluate("profile", "--case", "2x8:rbf:5:1").exit_code == 0
    assert [row["case"]["case"] for row in saved_rows("profile")] == ["rbf"]


def test_rows_without_a_profile_have_no_key_for_it(stand_ins):
    Path("eval/harness.py").write_text(HARNESS.replace("{json.dumps(profile)}", "[]"))
    assert evaluate("profile").exit_code == 0
    assert not {"profile", "counters"} & saved_rows("profile")[0].keys()


def test_one_ncu_process_serves_all_shapes_and_leaves_the_clocks(stand_ins):
    result = evaluate("profile", "--ncu")
    (call,) = map(json.loads, Path("calls").read_text().splitlines())
    assert "--profile-from-start off --clock-control none" in " ".join(call)
    assert result.exit_code == 0 and "only" not in result.output
    assert "tile<16> 2 5.0 2.00 2.00 32.0 61.5 32.0 32.0 32.0 n/a L2 32.0 32" in result.lines
    launches = {row["case"]["n"]: row["counters"][0]["launches"] for row in saved_rows("ncu")}
    assert launches == {8: 1, 16: 2, 32: 4}


@pytest.mark.parametrize(
    ("cap", "statuses", "note"),
    [
        (4, ["pass", "pass", "not run"], "only 1 of 2 launches were measured: --launch-count 4"),
        (6, ["pass", "pass", "not run"], "not run: 4x32: --launch-count 6 was reached"),
        (9, ["pass", "pass", "pass"], "only 3 of 4 launches"),
    ],
)
@pytest.mark.slow
def test_the_cap_cuts_the_cases_with_most_launches(stand_ins, cap, statuses, note):
    result = evaluate("profile", "--ncu", "--launch-count", str(cap))
    assert result.exit_code == 0 and note in result.output
    assert [row["status"] for row in saved_rows("ncu")] == statuses


def test_a_wrong_result_fails_but_is_still_measured(stand_ins):
    assert evaluate("profile", "--ncu", "--shape", "1x24").exit_code == 1
    assert saved_rows("ncu")[0]["counters"][0]["launches"] == 3


@pytest.mark.parametrize(
    ("message", "line"),
    [
        ("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission", "as an administrator"),
        ("==ERROR== Failed to initialize the profiler", "ncu says: Failed to initialize"),
        ("==WARNING== No kernels were profiled.", "No kernels were profiled"),
    ],
)
@pytest.mark.slow
def test_a_failure_of_ncu_is_one_line_and_keeps_the_times(stand_ins, monkeypatch, message, line):
    monkeypatch.setenv("NCU_MESSAGE", message)
    result = evaluate("profile", "--ncu")
    assert result.exit_code == 1 and result.output.count(line) == 1
    assert [bool(row["profile"]) for row in saved_rows("profile")] == [True] * 3


def test_ncu_is_sought_in_the_toolkit_and_missed_before_any_work(stand_ins):
    shutil.move("my tools", "cuda/bin")
    assert evaluate("profile", "--ncu").exit_code == 0
    shutil.rmtree("cuda")
    result = evaluate("profile", "--ncu")
    assert result.exit_code == 1 and len(result.lines) == 1 and "Nsight Compute" in result.output


def test_a_missing_gpu_is_one_line(stand_ins, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: False)
    result = evaluate("profile", "--ncu")
    assert result.exit_code == 1 and len(result.lines) == 1 and "needs a GPU" in result.output


@pytest.mark.parametrize("arguments", [["--ncu"], ["profile", "--launch-count", "9"]])
def test_an_option_out_of_place_is_refused(stand_ins, arguments):
    result = evaluate(*arguments)
    assert result.exit_code == 2 and "goes with" in result.output


@pytest.mark.gpu
def test_our_file_is_profiled_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ncu = ["--ncu"] if shutil.which("ncu") else []
    file = ["--submission", str(builtin_project() / "submission.py")]
    result = evaluate("profile", *file, "--shape", "8x64", "--shape", "2x1024", *ncu)
    assert len(saved_rows("profile")) == 2, result.output
    for row in saved_rows("profile"):
        profile = row["profile"]
        assert row["status"] == "pass" and profile["kernels"][0]["total_ns"] > 0
        rung = "fast" if profile["route"]["settings"].get("fast") else "accurate"
        assert profile["rungs"] == {rung: row["case"]["batch"]}
    if "ERR_NVGPUCTRPERM" in result.output or "LibraryNotLoaded" in result.output:
        pytest.skip("this machine does not let ncu read the counters")
    assert result.exit_code == 0, result.output
    assert len(saved_rows("ncu")) == 2 * len(ncu)
    for row in saved_rows("ncu"):
        kernel = row["counters"][0]
        assert kernel["read_bytes"] > 0 and None not in kernel["percent_of_peak"].values()
