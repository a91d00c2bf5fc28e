"""`--problem` and several `--submission`s, on a stand-in for another board's problem folder."""

import datetime
import json
import math
import signal
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.evaluate import evaluate
from cholkit.grade import machine
from cholkit.grade.machine import Machine
from cholkit.grade.problem import declaration_by_name
from cholkit.paths import builtin_project

# As the boards' evaluators may, it names no device, reports a case only when it is over, leaves
# line breaks in an error and exits with 0 after a failure.
EVALUATOR = """
import os, sys, submission
pipe, verdict = open(int(os.environ["POPCORN_FD"]), "w", buffering=1), "pass"
kind = "test" if sys.argv[1] == "test" else "benchmark"
for i, line in enumerate(open(sys.argv[2]).read().splitlines()):
    result = submission.time(int(line.split(";")[0].removeprefix("size: ")))
    if isinstance(result, str):
        facts, verdict = {"status": "fail", "error": result}, "fail"
    else:
        facts = {"status": "pass"} if kind == "test" else {"runs": 3, "mean": result, "err": 0}
    for key, value in {"spec": line, **facts}.items():
        print(f"{kind}.{i}.{key}: {value}", file=pipe)
print(f"check: {verdict}", file=pipe)
"""
FILES = [
    {"name": "submission.py", "source": "@SUBMISSION@"},
    {"name": "eval.py", "source": "../eval.py"},
]
TASK = {
    "lang": "py",
    "files": FILES,
    "config": {"main": "eval.py"},
    "tests": [{"size": 1, "seed": 5}],
    "benchmarks": [{"size": size, "seed": 5} for size in (4, 16)],
}
FOLDER = Path("my boards/sum_py")


def write_submission(path, time):
    Path(path).write_text(f"import os, time as clock\ndef time(size): return {time}\n")
    return ["--submission", str(path)]


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("Card", "9.9"))
    FOLDER.mkdir(parents=True)
    (FOLDER.parent / "eval.py").write_text(EVALUATOR)
    write_submission(FOLDER / "submission.py", "size * 1e3")

    def grade(*arguments, **task):
        (FOLDER / "task.yml").write_text(yaml.safe_dump(TASK | task, sort_keys=False))
        options = ["--problem", str(FOLDER), "--json", "run.json"]
        result = CliRunner().invoke(evaluate, [*options, *arguments])
        assert result.exception is None or isinstance(result.exception, SystemExit)
        result.json = json.loads(Path("run.json").read_text()) if Path("run.json").exists() else {}
        result.lines = [" ".join(line.split()) for line in result.output.splitlines()]
        return result

    return grade


@pytest.mark.parametrize(
    ("task", "sizes", "caption", "score"),
    [
        ({}, [16], "last case", 16),
        ({"ranking_by": "mean"}, [4, 16], "mean", 10),
        ({"ranking_by": "geom"}, [4, 16], "geometric mean", 8),
    ],
)
@pytest.mark.slow
def test_board_is_scored_by_its_own_rule(grade, task, sizes, caption, score):
    result = grade("leaderboard", **task)
    assert result.exit_code == 0 and f"{caption} {score}.0" in result.lines
    assert [row["case"]["size"] for row in result.json["rows"]] == [1, *sizes, *sizes]
    assert result.json["phases"][-1]["score_ns"] == pytest.approx(score * 1e3)
    assert (result.json["problem"], result.json["device"]) == ("sum_py", "Card")
    assert f"{caption} {score}.0" in " ".join(
        CliRunner().invoke(main, ["compare", "run.json"]).output.split()
    )


def test_local_submission_goes_first_and_its_whole_error_is_kept(grade):
    write_submission("submission.py", repr("mismatch\nat 3: [1.0]"))
    result = grade()
    assert result.exit_code == 1 and result.json["rows"][0]["message"] == "mismatch\nat 3: [1.0]"


@pytest.mark.parametrize(
    ("arguments", "task", "cause"),
    [
        ([], {"lang": "cu", "config": {"sources": []}}, "CUDA-language"),
        ([], {"multi_gpu": True}, "multi-GPU"),
        ([], {"ranking_by": "best"}, "not one of last, mean, geom"),
        ([], {"tests": [3]}, "tests is not a list of mappings"),
        ([], {"files": FILES[:1]}, "'eval.py' is not among the files"),
        ([], {"files": FILES[1:]}, "@SUBMISSION@"),
        (["leaderboard"], {"benchmarks": None}, "no cases for benchmark"),
        (["--problem", "my boards"], {}, f"problems inside it: {FOLDER}"),
        (["--shape", "4x4"], {}, "cases with batch and n"),
        (["--quick"], {}, "--quick needs a reference.py among the files of sum_py"),
        (["stress"], {}, "stress is not among this problem's modes"),
        (["--case", "1x8:grid:2:3"], {}, "is not the number of a case"),
        (["--plot", "a.png"], {}, "--plot goes with benchmark"),
        (["benchmark", "--plot", "a.txt"], {}, "ends in .png"),
        (["benchmark", "--plot", "a.png", "--json", "a.png"], {}, "the same file"),
    ],
)
def test_what_cannot_run_is_refused_at_once(grade, arguments, task, cause):
    result = grade(*arguments, **task)
    assert result.exit_code != 0 and cause in result.output and "importing" not in result.output


def test_a_board_with_the_same_axes_takes_shapes_and_gets_no_metric_of_ours(grade):
    (FOLDER.parent / "eval.py").write_text(EVALUATOR.replace("size: ", "batch: "))
    result = grade("benchmark", "--shape", "3x8", benchmarks=[{"batch": 1, "n": 2, "seed": 5}])
    assert result.exit_code == 0 and "3x8 pass 3.0 0.0 3" in result.lines
    assert "units" not in result.output and "units" not in result.json["rows"][0]


def test_without_a_gpu_only_test_is_tried(grade, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("CPU", "9.9"))
    assert "benchmark needs a GPU" in grade("benchmark").output
    result = grade()
    assert result.exit_code == 0 and "on CPU" in result.output


def test_a_board_that_needs_a_gpu_gets_one_line(grade, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("CPU", "9.9"))
    Path("submission.py").write_text("raise AssertionError('Torch not compiled with CUDA enabled')")
    result = grade()
    assert result.exit_code == 1 and "Traceback" not in result.output
    assert result.lines[-1] == "Error: test of sum_py needs a GPU, and torch 9.9 finds none"
    Path("submission.py").write_text("raise NameError('typo')")
    assert "NameError: typo" in grade().output


def test_another_board_runs_nothing_of_ours(grade, monkeypatch):
    declaration_by_name.cache_clear()
    monkeypatch.setattr("cholkit.grade.problem.load_declaration", lambda path: pytest.fail(path))
    assert grade("benchmark").exit_code == 0
    assert CliRunner().invoke(main, ["compare", "run.json"]).exit_code == 0


@pytest.mark.parametrize(
    ("value", "saved"),
    [
        (datetime.date(2026, 7, 30), "2026-07-30"),
        ([datetime.date(2026, 7, 30), 1], ["2026-07-30", 1]),
        (math.inf, "inf"),
        (b"x", "b'x'"),
    ],
)
def test_a_value_that_json_lacks_is_saved_as_its_text(grade, value, saved):
    result = grade("benchmark", benchmarks=[{"size": 1, "x": value}])
    assert result.exit_code == 0 and result.json["rows"][0]["case"] == {"size": 1, "x": saved}


def test_a_case_that_holds_itself_is_refused(grade):
    case = {"size": 1}
    case["x"] = [case]
    assert "nested too deeply" in grade(tests=[case]).output


@pytest.mark.slow
def test_machine_is_what_torch_says():
    import torch

    found = machine.find_machine()
    assert (found.has_gpu, found.torch) == (torch.cuda.is_available(), torch.__version__)


def test_own_problem_keeps_its_modes_when_named(grade, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: False)
    write_submission("submission.py", "1")
    assert (
        "no NVIDIA driver" in grade("--quick", "--problem", str(builtin_project() / "eval")).output
    )


@pytest.mark.slow
def test_several_files_are_compared_even_after_a_failure(grade):
    times = {"a.py": "size * 1e3", "b.py": "'wrong'", "c.py": "size * 3e3"}
    files = [word for name, time in times.items() for word in write_submission(name, time)]
    result = grade("benchmark", *files)
    assert result.exit_code == 1 and "size=16 16.0 fail 48.0 3.00x" in result.lines
    assert [run["passed"] for run in result.json["runs"]] == [True, False, True]
    saved = CliRunner().invoke(main, ["compare", "run.json"]).output
    assert "3.00x" in saved and result.output.endswith(saved)
    assert grade(*files).lines[-3:] == ["a.py: passed", "b.py: FAILED", "c.py: passed"]


def test_interrupt_keeps_the_earlier_files_and_skips_the_later(grade):
    if signal.getsignal(signal.SIGTERM) == signal.SIG_IGN:
        pytest.skip("this process ignores the signal")
    stop = "clock.sleep(0.3), os.kill(os.getppid(), 15), clock.sleep(3600)"
    good = write_submission("a.py", "1e3")
    result = grade("benchmark", *good, *write_submission("b.py", stop), *good)
    assert result.exit_code == 130
    assert [run["interrupted"] for run in result.json["runs"]] == [False, True]


def test_missing_matplotlib_is_named_before_any_timing(grade, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = grade("benchmark", "--plot", "a.png")
    assert "pip install matplotlib" in result.output and "importing" not in result.output


@pytest.mark.slow
def test_single_run_is_plotted_unless_nothing_was_timed(grade):
    pytest.importorskip("matplotlib")
    assert grade("benchmark", "--plot", "a.png").exit_code == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    result = grade("benchmark", "--plot", "b.png", *write_submission("b.py", "'wrong'"))
    assert "b.png was not written" in result.output and not Path("b.png").exists()


def test_an_unbuilt_project_does_not_borrow_the_problems_file(grade):
    Path("submission.toml").touch()
    result = grade()
    assert result.exit_code == 1 and "run `cholkit build`" in result.output
