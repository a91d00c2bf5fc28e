"""A problem that is not Cholesky declares its own axes, metrics, floor and modes."""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.grade.machine import Machine
from cholkit.paths import builtin_project

# A case's error is its k, and above 8 it fails.
EVALUATOR = """
import os, sys, time
pipe = open(int(os.environ["POPCORN_FD"]), "w", buffering=1)
kind = "benchmark" if sys.argv[1] == "benchmark" else "test"
print("device: Card", file=pipe)
for i, line in enumerate(open(sys.argv[2])):
    case = dict(pair.split(": ") for pair in line.strip().split("; "))
    time.sleep(float(case.get("sleep", 0)))
    facts = {"max-error": case["k"], "setup": 2e3, "baseline": 8e3}
    verdict = {"status": "fail", "error": "wrong"} if int(case["k"]) > 8 else {"status": "pass"}
    for key, value in (facts | ({"mean": 4e3} if kind == "benchmark" else verdict)).items():
        print(f"{kind}.{i}.{key}: {value}", file=pipe)
print("check: pass", file=pipe)
"""
DECLARATION = """
from cholkit.grade.declaration import *

def parse(name):
    return {"m": 1, "n": 1, "k": int(name.removeprefix("k")), "dtype": "f16"}

ERROR, SETUP = Metric("max-error", "ulps"), Metric("setup", "setup", is_time=True)
DECLARATION = Declaration(
    board="matmul",
    title="Matrix product",
    axes=Axes(("m", "n", "k"), "MxNxK", shown=["dtype"]),
    metrics=[ERROR, SETUP],
    columns=[ERROR],
    floor=Floor("Roofline", "From the peak rate.", lambda m, n, k: m * n * k),
    modes={
        "cold": Mode("Time the setup.", cases="cold_cases", columns=[SETUP]),
        "fuzz": Mode(
            "Try long sums.",
            cases=lambda shapes: [parse(f"k{k}") for k in (1, 7, 9)],
            case_names=CaseNames("kK", parse, lambda case: f"k{case['k']}"),
            sweep=Sweep("dtype", "type", ERROR, "error", margin=6),
        ),
    },
    quick=True,
    names_device=True,
)
"""
CASE = {"m": 2, "n": 3, "k": 4, "dtype": "f16"}
TASK = {
    "files": [
        {"name": "submission.py", "source": "@SUBMISSION@"},
        {"name": "eval.py", "source": "eval.py"},
    ],
    "config": {"main": "eval.py"},
    "declaration": "declared.py",
    "tests": [CASE],
    "benchmarks": [CASE],
    "cold_cases": [CASE | {"k": 5}],
}


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: True)
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("Card", "9.9"))
    Path("eval.py").write_text(EVALUATOR)
    Path("submission.py").touch()

    def grade(*arguments, declaration=DECLARATION, **task):
        Path("declared.py").write_text(declaration)
        Path("task.yml").write_text(yaml.safe_dump(TASK | task))
        options = ["--problem", ".", "--json", "run.json"]
        result = CliRunner().invoke(main, ["eval", *options, *arguments], catch_exceptions=False)
        result.lines = [" ".join(line.split()) for line in result.output.splitlines()]
        return result

    return grade


def test_axes_choose_and_label_cases_and_only_declared_metrics_are_saved(grade):
    result = grade("--quick", "--shape", "5x6x7")
    assert "case result time µs ± % runs reference µs speed-up ulps" in result.lines
    assert "5x6x7 f16 pass 4.0 8.0 2.00x 7" in result.lines
    (row,) = json.loads(Path("run.json").read_text())["rows"]
    assert (row["max_error"], row["setup_ns"]) == (7, 2e3) and "units" not in row


def test_the_plot_has_the_declared_title_and_floor(grade):
    pytest.importorskip("matplotlib")
    assert grade("--quick", "--plot", "times.svg").exit_code == 0
    picture = Path("times.svg").read_text()
    for text in ("Matrix product: ", "Roofline", "Shapes are m x n x k. From the peak rate."):
        assert text in picture


@pytest.mark.slow
def test_a_mode_has_its_own_cases_columns_and_time_limit(grade):
    assert "2x3x5 f16 pass 2.0 8.0 4.00x" in grade("cold").lines
    stuck = grade("cold", cold_cases=[CASE | {"sleep": 3600}], cold_timeout=0.2)
    assert "timed out after 0.2 s" in stuck.output


def test_a_sweep_is_grouped_and_a_case_can_be_named(grade):
    result = grade("fuzz")
    assert result.exit_code == 1 and "f16 2 0 1 0 0 9 k9" in result.lines
    expected = {"narrow pass: k7: 7 ulps", "fail: k9: wrong", "worst error: 9 ulps; 2 over 6"}
    assert expected <= set(result.lines)
    assert "f16 1 0 0 0 0 3 k3" in grade("fuzz", "--case", "k3").lines


def test_a_printed_command_names_the_problem(grade):
    (command,) = (line for line in grade("fuzz").lines if line.endswith("--case k9"))
    assert command.endswith("eval --problem . fuzz --submission submission.py --case k9")


def documented_examples():
    page = (builtin_project() / "docs/evaluator.md").read_text()
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


REFERENCE = """
import torch
def generate_input(m, n, k, seed): return torch.ones(m, k), torch.ones(k, n)
check_implementation = None
"""


@pytest.mark.slow
def test_the_documented_hooks_serve_as_the_evaluator(grade):
    declaration, hooks = documented_examples()
    Path("eval.py").write_text(hooks)
    Path("reference.py").write_text(REFERENCE)
    Path("submission.py").write_text("def custom_kernel(x): return x[0] @ x[1] + len(x[0]) / 2**17")
    result = grade(
        declaration=declaration.replace("title=", "hooks=True, title="),
        files=[*TASK["files"], {"name": "reference.py", "source": "reference.py"}],
        tests=[{"m": m, "n": 1, "k": 1, "seed": 1} for m in (1, 2)],
    )
    assert "1x1x1 pass 64" in result.lines and "fail: 2x1x1: it is off by 128 ulps" in result.lines


def test_the_documented_declaration_works(grade):
    example, _ = documented_examples()
    result = grade("odd", declaration=example, odd_cases=[{"m": 1, "n": 3, "k": 5, "seed": 1}])
    assert result.exit_code == 0 and "1x3x5 pass 5" in result.lines


@pytest.mark.parametrize(
    ("arguments", "edit", "cause"),
    [
        (["--shape", "2x3"], ("", ""), "'2x3' is not MxNxK"),
        (["stress"], ("", ""), "modes: test, benchmark, leaderboard, cold, fuzz"),
        (["cold", "--case", "k1"], ("", ""), "name goes with the mode fuzz"),
        (["--shape", "2"], ("axes=", "# "), "--shape needs axes"),
        ([], ("DECLARATION =", "OTHER ="), "declared.py must set DECLARATION"),
        ([], ("ERROR, SETUP =", "ERROR, SET ="), 'declared.py", line 12'),
        ([], ("[ERROR, SETUP]", "[ERROR]"), "the metric setup is shown"),
    ],
)
def test_a_mistake_names_its_cause(grade, arguments, edit, cause):
    result = grade(*arguments, declaration=DECLARATION.replace(*edit))
    assert result.exit_code != 0 and cause in result.output and "importing" not in result.output
