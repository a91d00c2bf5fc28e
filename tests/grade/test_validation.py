"""`validate` at small sizes, with a stand-in for the clock. It uses a GPU if there is one."""

import math

import pytest
import torch
import validation
from reference import ref_kernel
from training import Regression, hadamard, train
from validation import median_wall_ns, run_validation

from cholkit.harness.devices import CPU, find_device
from cholkit.harness.hooks import CheckError

SPEC = {"batch": 3, "n": 64, "cond": 0, "seed": 1}


def by_qr(data):
    """The factor, by way of no Cholesky routine."""
    values, vectors = torch.linalg.eigh(data.double())
    upper = torch.linalg.qr((vectors * values.sqrt()[:, None, :]).mT).R
    return (upper.mT * upper.diagonal(0, -2, -1).sign()[:, None, :]).float()


def spoiled(steps, spoil):
    calls = iter(range(99))
    return lambda data: spoil(by_qr(data)) if next(calls) in steps else by_qr(data)


@pytest.fixture
def validate(device, monkeypatch):
    def validate(kernel, nanoseconds=100):
        def clock(timed, *_):
            return 100 if timed is ref_kernel else nanoseconds

        monkeypatch.setattr(validation, "median_wall_ns", clock)
        return run_validation(kernel, SPEC, find_device())

    return validate


def test_hadamard_is_sylvesters_matrix():
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    assert torch.allclose(hadamard(torch.eye(8)), pair.kron(pair).kron(pair) / math.sqrt(8))
    with pytest.raises(ValueError, match="power of two"):
        hadamard(torch.eye(6))


def test_training_descends_on_damped_matrices_of_rank_48(device):
    floors = []

    def factorize(step, fisher):
        floors.append(torch.linalg.eigvalsh(fisher.double())[:, 64 - 48 - 1].mean().item())
        return ref_kernel(fisher)

    losses = train(Regression.draw(3, 64, 1), factorize)
    assert losses[0] == pytest.approx(math.log(2)) and losses == sorted(losses, reverse=True)
    dampings = [3e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5]
    stages = [sum(step / 12 >= at for at in (0.15, 0.3, 0.5, 0.7, 0.85)) for step in range(12)]
    assert floors == pytest.approx([dampings[stage] + 1e-5 for stage in stages], rel=0.01)


def test_accurate_kernel_passes(validate):
    fields = validate(by_qr)
    assert fields["status"] == "pass" and fields["upper"] == 0 < fields["frobenius"] < 1e-6
    assert fields["initial-loss"] > fields["loss"] == pytest.approx(fields["baseline-loss"], 1e-4)


@pytest.mark.parametrize(
    ("steps", "spoil", "fault"),
    [
        ([0], lambda factor: factor + torch.full_like(factor, 2e-5).triu(63), "upper triangle"),
        ([11], lambda factor: factor * 1.001, "Frobenius"),
        (range(1, 11), lambda factor: factor * 10, "torch's improvement"),
        ([5], lambda factor: ref_kernel(factor @ factor.mT), "calls aten.linalg_cholesky_ex"),
    ],
)
def test_each_condition_fails_alone(validate, steps, spoil, fault):
    fields = validate(spoiled(steps, spoil))
    assert fields["status"] == "fail" and fault in fields["error"] and ";" not in fields["error"]


def test_slow_kernel_fails(validate):
    assert validate(by_qr, nanoseconds=101)["error"] == "it is slower than torch"


@pytest.mark.parametrize(
    ("step", "spoil", "fault"),
    [
        (4, lambda factor: factor * math.nan, "step 5: the output holds NaN"),
        (4, torch.zeros_like, "step 5: the loss or the update"),
        (0, torch.neg, "step 1: the diagonal"),
        (0, torch.Tensor.double, "dtype"),
    ],
)
def test_unusable_factor_ends_the_training(validate, step, spoil, fault):
    with pytest.raises(CheckError, match=fault):
        validate(spoiled([step], spoil))


def test_time_is_the_median_after_the_warm_up(monkeypatch):
    readings = iter(tick for span in (900, 900, 900, 1, 2, 3, 40, 50) for tick in (0, span))
    monkeypatch.setattr(validation.time, "perf_counter_ns", lambda: next(readings))
    assert median_wall_ns(torch.neg, torch.eye(2), CPU) == 3
