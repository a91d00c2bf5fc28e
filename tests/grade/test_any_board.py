"""`--quick` and `profile` on a board whose evaluator knows neither."""

import io
import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.grade.evaluators import find_evaluator
from cholkit.grade.machine import Machine
from cholkit.grade.problem import Problem
from cholkit.harness import child
from cholkit.harness.devices import CPU
from cholkit.harness.hooks import BRIEF, CheckError, Hooks
from cholkit.harness.pipe import Exit, Pipe
from cholkit.harness.timing import Plan

# As on the pmpp boards, the output's buffer is part of the input, and the checker writes to it.
REFERENCE = """
import torch
def generate_input(n, seed):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return {"x": torch.rand(n, device=device)}, torch.zeros(n, device=device)
def ref_kernel(data):
    return torch.mul(data[0]["x"], 2, out=data[1])
def check_implementation(data, output):
    return torch.equal(output, ref_kernel(data)), "not doubled"
"""
SUBMISSION = "def custom_kernel(data): return data[0]['x'].mul_(3 if len(data[1]) == 24 else 2)"
TASK = {
    "files": [
        {"name": "submission.py", "source": "@SUBMISSION@"},
        {"name": "reference.py", "source": "reference.py"},
        {"name": "eval.py", "source": "eval.py"},
    ],
    "config": {"main": "eval.py"},
    "benchmarks": [{"n": n, "seed": 5} for n in (8, 24, 16)],
}
# Without CUDA, torch's profiler does not start.
NO_TRACE = """
from cholkit.harness import profiling
profiling.trace_kernels = lambda call, device: []
"""
CASE = {"n": 4, "seed": 1}
CARD = replace(CPU, name="Card", is_gpu=True)
# The harness, which takes a CPU for a card.
ON_ANY_DEVICE = """
import dataclasses, runpy
from cholkit.harness import devices
devices.CPU = dataclasses.replace(devices.CPU, name="Card", is_gpu=True)
runpy.run_module("cholkit.harness", run_name="__main__")
"""


@pytest.fixture
def reference(monkeypatch):
    names = {}
    exec(REFERENCE, names)
    monkeypatch.setitem(sys.modules, "reference", module := SimpleNamespace(**names))
    monkeypatch.setattr("cholkit.harness.timing.MIN_WALL_S", 0)
    monkeypatch.setattr("cholkit.harness.timing.TARGET_ERROR", 10)
    return module


@pytest.fixture
def board(reference):
    return Hooks(CPU)


@pytest.fixture
def harness(reference, tmp_path, monkeypatch):
    def harness(kernel, phase="benchmark", device=CARD):
        monkeypatch.setitem(sys.modules, "submission", SimpleNamespace(custom_kernel=kernel))
        (tmp_path / "cases").write_text("n: 4; seed: 1\nn: 5; seed: 2\n")
        code = child.serve(Hooks, phase, tmp_path / "cases", device, Pipe(file := io.StringIO()))
        return code, dict(line.split(": ", 1) for line in file.getvalue().splitlines())

    return harness


@pytest.fixture
def cholkit(tmp_path, monkeypatch):
    def on_any_device(*arguments):
        return replace(find_evaluator(*arguments), command=[sys.executable, "-c", ON_ANY_DEVICE])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: True)
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: pytest.fail("torch was asked"))
    monkeypatch.setattr("cholkit.grade.run.find_evaluator", on_any_device)
    files = {"task.yml": yaml.safe_dump(TASK), "reference.py": REFERENCE, "eval.py": "exit(9)"}
    for name, text in (files | {"submission.py": SUBMISSION}).items():
        Path(name).write_text(text)
    return lambda *words: CliRunner().invoke(main, words)


def saved_rows():
    return json.loads(Path("run.json").read_text())["rows"]


def test_values_have_the_types_that_the_boards_evaluators_give(board):
    case = board.read_case("m: [1, 2]; nomask: False; kind: a_b; p: 0.5; seed: 3", 4, "test")
    assert case == {"m": (1, 2), "nomask": "False", "kind": "a_b", "p": 0.5, "seed": 31}


def test_an_input_from_the_global_generator_follows_the_seed(board):
    one, again, other = (board.make_input(CASE | {"seed": seed})[0]["x"] for seed in (1, 1, 2))
    assert torch.equal(one, again) and not torch.equal(one, other)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [((True, "1 ulp"), (False, "off"), "off"), ("", "off", "off"), (True, False, "refuses")],
)
def test_each_form_of_verdict_is_understood(board, reference, right, wrong, cause):
    reference.check_implementation = lambda data, output: output
    board.check(None, right)
    with pytest.raises(CheckError, match=cause):
        board.check(None, wrong)


def test_a_kernel_may_overwrite_its_input(board):
    assert board.load(CASE).time(lambda data: data[0]["x"].mul_(2), Plan(3)).runs == 3


@pytest.mark.parametrize(("seconds", "runs"), [(0.1, 3), (0.3, 1)])
def test_a_slow_call_is_timed_once(board, monkeypatch, seconds, runs):
    monkeypatch.setattr("cholkit.harness.hooks.time_ns", lambda call, device: seconds * 1e9)
    assert board.load(CASE).time_baseline().runs == runs


def test_no_answer_is_left_in_the_input_for_an_idle_kernel(board):
    workload = board.load(CASE)
    workload.time(board.reference.ref_kernel, BRIEF)
    with pytest.raises(CheckError, match="not doubled"):
        workload.time(lambda data: data[1], BRIEF)


@pytest.mark.parametrize("factors", [[3, 2, 2, 2, 2], [2, 2, 2, 2, 3]])
def test_the_first_call_and_the_last_are_checked(board, factors):
    factors = iter(factors)
    with pytest.raises(CheckError):
        board.load(CASE).time(lambda data: data[0]["x"] * next(factors), BRIEF)


def test_the_secret_reaches_the_inputs_and_not_the_submission(harness, board, monkeypatch):
    monkeypatch.setenv("POPCORN_SEED", "7")
    seen = []
    harness(lambda data: seen.append(data[0]["x"]) or 2 * data[0]["x"])
    assert torch.equal(seen[0], board.make_input(CASE | {"seed": 37})[0]["x"])
    assert "POPCORN_SEED" not in os.environ


@pytest.mark.parametrize("ref_kernel", [None, lambda data: 1 / 0])
def test_a_missing_or_broken_reference_fails_no_case(harness, reference, ref_kernel):
    kernel, reference.ref_kernel = reference.ref_kernel, ref_kernel
    code, keys = harness(kernel)
    assert code == Exit.OK and "benchmark.1.mean" in keys and "benchmark.1.baseline" not in keys


def test_a_board_of_another_form_is_named(harness, reference, monkeypatch):
    del reference.generate_input
    assert harness(print)[1]["error"] == "the board's reference.py has no generate_input"
    monkeypatch.setitem(sys.modules, "reference", None)
    assert "cannot import the board's reference.py" in harness(print)[1]["error"]


def test_the_harness_does_not_time_a_cpu(harness):
    code, keys = harness(print, device=CPU)
    assert code == Exit.CUDA_FAILURE and "benchmark needs a GPU" in keys["error"]


def test_a_wrong_output_keeps_its_profile(harness, monkeypatch):
    monkeypatch.setattr("cholkit.harness.profiling.trace_kernels", lambda call, _: [len(call())])
    code, keys = harness(lambda data: data[1], "profile")
    assert (code, keys["test.1.error"]) == (Exit.WRONG_RESULT, "not doubled")
    assert json.loads(keys["test.1.profile"]) == {"kernels": [5]}


def test_ncu_is_shown_the_boards_inputs(harness, tmp_path, monkeypatch):
    harness(print)
    sizes = []
    monkeypatch.setattr(
        child, "show_calls", lambda _, inputs, __: sizes.extend(len(y) for _, y in inputs)
    )
    monkeypatch.setattr("sys.argv", ["harness", "ncu", str(tmp_path / "cases")])
    with pytest.raises(SystemExit):
        child.main(Hooks)
    assert sizes == [4, 5]


def test_a_limit_for_the_last_case_is_given_to_each(cholkit):
    problem = Problem.load(Path())
    limits = [find_evaluator(problem, "benchmark", quick).timeout_s for quick in (False, True)]
    assert limits == [180, 3 * 180]


@pytest.mark.slow
def test_quick_times_every_case_and_compares(device, cholkit):
    result = cholkit("eval", "--quick", "--problem", ".", "--json", "run.json")
    assert result.exit_code == 1 and "fail: n=24 seed=5: not doubled" in result.output
    timed = [bool(row["mean_ns"] and row["baseline_ns"]) for row in saved_rows()]
    assert timed == [True, False, True] and "reference µs" in result.output
    assert json.loads(Path("run.json").read_text())["torch"] == torch.__version__
    assert "reference/A" in cholkit("compare", "run.json").output


def test_without_nvidias_driver_torch_is_asked_for_a_card(cholkit, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: False)
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("CPU", "9.9"))
    assert "torch 9.9 finds none" in cholkit("eval", "--quick", "--problem", ".").output


@pytest.mark.slow
def test_profile_and_ncu_run_the_chosen_cases(device, cholkit, tmp_path, monkeypatch):
    words = shlex.join([sys.executable, str(Path(__file__).with_name("stand_in_ncu.py"))])
    (ncu := tmp_path / "ncu").write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    ncu.chmod(0o755)
    monkeypatch.setattr("cholkit.grade.run.find_ncu", lambda: str(ncu))
    monkeypatch.setenv("NCU_CALLS", "calls")
    if device == "cpu":
        Path("submission.py").write_text(SUBMISSION + NO_TRACE)
    options = "--problem", ".", "--json", "run.json", "--where", "n=16"
    result = cholkit("eval", "profile", "--ncu", *options)
    assert result.exit_code == 0, result.output
    traced, measured = saved_rows()
    assert bool(traced["profile"]["kernels"]) == (device == "cuda")
    assert (traced["case"]["n"], measured["counters"][0]["launches"]) == (16, 2)
