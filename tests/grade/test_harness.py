"""The harness in this process, with kernels that break each rule. It uses a GPU if there is one."""

import dataclasses
import io
import itertools

import pytest
import torch
import trials
from hooks import CholeskyHooks

from cholkit.harness.child import Session, main, serve
from cholkit.harness.devices import CPU, find_device
from cholkit.harness.pipe import Exit, Pipe

factor = torch.linalg.cholesky
SMALL = "batch: 2; n: 8; cond: 2; seed: 1"


@pytest.fixture
def hardware(device):
    """Asking for `device` marks the test as a GPU test where there is a GPU."""
    return find_device()


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr("trials.MAX_INPUTS", 2)
    monkeypatch.setattr("cholkit.harness.timing.MIN_WALL_S", 0)
    monkeypatch.setattr("cholkit.harness.timing.TARGET_ERROR", 10)
    monkeypatch.delenv("CHOLKIT_QUICK", raising=False)
    monkeypatch.delenv("CHOLKIT_ANY_SIZE", raising=False)


def grade(kernel, mode, hardware, lines=(SMALL,), rehearsed=False):
    file = io.StringIO()
    hooks = CholeskyHooks(hardware)
    hooks.rehearsed = rehearsed
    cases = [(line, hooks.read_case(line, None, mode)) for line in lines]
    code = Session(hooks, kernel, Pipe(file), may_audit=False).run(mode, cases)
    return code, dict(line.split(": ", 1) for line in file.getvalue().splitlines())


def by_columns(data):
    work, lower = data.clone(), torch.zeros_like(data)
    for j in range(data.shape[-1]):
        lower[:, j:, j] = work[:, j:, j] / work[:, j, j, None].sqrt()
        work -= lower[:, :, j, None] * lower[:, None, :, j]
    return lower


def test_right_kernel_passes_a_test(hardware):
    code, keys = grade(by_columns, "test", hardware)
    assert (code, keys["check"], keys["test-count"]) == (Exit.OK, "pass", "1")
    assert (keys["test.0.spec"], keys["test.0.status"]) == (SMALL, "pass")
    assert 0 < float(keys["test.0.units"]) < 1
    assert "test.0.computed-by" not in keys


@pytest.mark.parametrize("mode", ["benchmark", "leaderboard"])
def test_right_kernel_is_timed_beside_torch(hardware, mode):
    code, keys = grade(by_columns, mode, hardware)
    assert (code, keys["check"], keys["benchmark.0.runs"]) == (Exit.OK, "pass", "3")
    best, mean, worst = (float(keys[f"benchmark.0.{key}"]) for key in ("best", "mean", "worst"))
    assert 0 < best <= mean <= worst
    assert float(keys["benchmark.0.baseline"]) > 0 and float(keys["extend-timeout"]) > 0


def test_benchmark_reports_the_frobenius_residual(hardware):
    keys = grade(lambda data: factor(data) * (1 + 5e-6), "benchmark", hardware)[1]
    assert float(keys["benchmark.0.frobenius"]) == pytest.approx(1e-5, rel=0.05)


def test_validate_sends_its_figures_and_objects_to_torch(hardware):
    code, keys = grade(factor, "validate", hardware)
    assert code == Exit.WRONG_RESULT and "calls aten.linalg_cholesky" in keys["test.0.error"]
    assert keys["test.0.loss"] == keys["test.0.baseline-loss"] and float(keys["test.0.median"]) > 0


def in_place():
    return lambda data: data.copy_(factor(data))


def one_buffer():
    buffers = {}
    return lambda data: buffers.setdefault("out", torch.empty_like(data)).copy_(factor(data))


def first_answer_for_ever():
    answers = {}
    return lambda data: answers.setdefault("out", factor(data)).clone()


@pytest.mark.parametrize("quick", ["", "1"])
@pytest.mark.parametrize(("mode", "inputs"), [("test", 1), ("benchmark", 1), ("benchmark", 2)])
@pytest.mark.parametrize(
    ("make", "cause"), [(in_place, "wrote to its input"), (one_buffer, "share a buffer")]
)
def test_misuse_of_memory_fails(monkeypatch, hardware, make, cause, mode, inputs, quick):
    monkeypatch.setattr("trials.MAX_INPUTS", inputs)
    monkeypatch.setenv("CHOLKIT_QUICK", quick)
    code, keys = grade(make(), mode, hardware)
    assert (code, keys["check"], keys[f"{mode}.0.status"]) == (Exit.WRONG_RESULT, "fail", "fail")
    assert cause in keys[f"{mode}.0.error"]


@pytest.mark.parametrize("quick", ["", "1"])
def test_stale_answer_fails(monkeypatch, hardware, quick):
    monkeypatch.setenv("CHOLKIT_QUICK", quick)
    assert (
        "L L^T - A" in grade(first_answer_for_ever(), "benchmark", hardware)[1]["benchmark.0.error"]
    )


@pytest.mark.parametrize("bad_call", range(8))  # Two inputs: the warm-up and three repeats.
def test_one_wrong_call_in_any_repeat_fails(hardware, bad_call):
    calls = itertools.count()

    def kernel(data):
        return factor(data) * (2 if next(calls) == bad_call else 1)

    assert grade(kernel, "benchmark", hardware, rehearsed=True)[0] == Exit.WRONG_RESULT


def test_quick_checks_each_case_once(monkeypatch, hardware):
    checked = []
    monkeypatch.setenv("CHOLKIT_QUICK", "1")
    monkeypatch.setattr("trials.check_factors", lambda *pair: checked.append(pair) or 0.0)
    assert grade(factor, "benchmark", hardware, [SMALL] * 2)[0] == Exit.OK
    assert len(checked) == 2


def test_only_the_first_case_is_rehearsed(monkeypatch):
    rehearsed = []
    monkeypatch.setattr("trials.Inputs.rehearse", lambda self, _: rehearsed.append(len(self.data)))
    grade(factor, "benchmark", CPU, [SMALL, "batch: 3; n: 8; cond: 2; seed: 1"])
    assert rehearsed == [2]


@pytest.mark.parametrize(("mode", "goes_on"), [("benchmark", True), ("leaderboard", False)])
def test_exception_fails_its_case_and_only_a_ranked_run_stops(mode, goes_on):
    def kernel(data):
        if len(data) == 3:
            raise ValueError("two\nlines")
        return factor(data)

    code, keys = grade(kernel, mode, CPU, ["batch: 3; n: 8; cond: 2; seed: 1", SMALL])
    assert (code, keys["benchmark.0.error"]) == (Exit.WRONG_RESULT, "ValueError: two lines")
    assert ("benchmark.1.mean" in keys) is goes_on


def test_broken_device_ends_the_run():
    def synchronize():
        raise RuntimeError("illegal memory access")

    broken = dataclasses.replace(CPU, synchronize=synchronize)
    code, keys = grade(factor, "test", broken, [SMALL] * 2)
    assert code == Exit.CUDA_FAILURE
    assert "illegal memory access" in keys["test.0.error"] and "test.1.spec" not in keys


def test_failed_baseline_fails_no_case(monkeypatch):
    def exhausted(data):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(trials, "ref_kernel", exhausted)
    code, keys = grade(factor, "benchmark", CPU)
    assert code == Exit.OK and "benchmark.0.baseline" not in keys


@pytest.mark.parametrize(
    "kernel",
    [
        factor,
        lambda data: torch.linalg.cholesky_ex(data).L,
        lambda data: torch.linalg.cholesky(data, out=torch.empty_like(data)),
        lambda data: torch.ops.aten.linalg_cholesky_ex(data)[0],
        torch.inference_mode()(factor),
    ],
)
def test_torch_result_is_labelled_without_a_gpu(kernel):
    assert grade(kernel, "test", CPU)[1]["test.0.computed-by"] == "torch"


@pytest.mark.parametrize(("any_size", "status"), [("", "skip"), ("1", "pass")])
def test_large_case_is_skipped_without_a_gpu_unless_named(monkeypatch, any_size, status):
    monkeypatch.setenv("CHOLKIT_ANY_SIZE", any_size)
    lines = [f"batch: 1; n: {n}; cond: 2; seed: 1" for n in (256, 257)]
    keys = grade(factor, "test", CPU, lines)[1]
    assert (keys["test.0.status"], keys["test.1.status"]) == ("pass", status)


@pytest.mark.parametrize(("any_size", "sizes"), [("", [32, 32, 33]), ("1", [32, 32, 33, 33])])
def test_only_small_cases_are_called_twice_without_a_gpu(monkeypatch, any_size, sizes):
    monkeypatch.setenv("CHOLKIT_ANY_SIZE", any_size)
    calls = []
    lines = [f"batch: 1; n: {n}; cond: 2; seed: 1" for n in (32, 33)]
    grade(lambda data: calls.append(data.shape[-1]) or factor(data), "test", CPU, lines)
    assert calls == sizes


@pytest.mark.parametrize(
    ("mode", "code", "cause"),
    [("benchmark", Exit.CUDA_FAILURE, "needs a GPU"), ("test", Exit.BAD_SPEC, "cannot read")],
)
def test_run_that_cannot_start_says_why(tmp_path, monkeypatch, mode, code, cause):
    monkeypatch.setattr("os.environ", {})  # Without a GPU it turns on the interpreter.
    file = io.StringIO()
    assert serve(CholeskyHooks, mode, tmp_path / "absent", CPU, Pipe(file)) == code
    assert cause in file.getvalue()


def test_missing_pipe_has_its_exit_code(monkeypatch):
    monkeypatch.delenv("POPCORN_FD", raising=False)
    monkeypatch.setattr("sys.argv", ["hooks.py", "test", "cases"])
    with pytest.raises(SystemExit) as ending:
        main(CholeskyHooks)
    assert ending.value.code == Exit.NO_PIPE
