"""The children's side of `profile`, with stand-ins for the profilers."""

import json
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from hooks import CholeskyHooks
from reference import ref_kernel
from rungs import count_rungs
from torch.autograd import DeviceType
from torch.autograd.profiler_util import FunctionEvent

from cholkit.harness.devices import CPU
from cholkit.harness.profiling import WARM_UP_CALLS, profile_case, show_calls
from tests.matrices import board_input, rung_of

SPEC = {"batch": 2, "n": 32, "cond": 2, "seed": 1}


def event(name, start_us, end_us, device_type=DeviceType.CUDA, **more):
    return FunctionEvent(0, name, 0, start_us, end_us, device_type=device_type, **more)


@pytest.fixture
def profile(monkeypatch):
    events = [
        event("cudaLaunchKernel", 0, 9, DeviceType.CPU),
        event("my range", 10, 30, is_user_annotation=True),
        event("tile", 10, 12.5),
        event("Memset (Device)", 13, 14),
        event("tile", 20, 30),
    ]
    profiler = SimpleNamespace(events=lambda: events)
    monkeypatch.setattr("cholkit.harness.profiling.profile", lambda **_: nullcontext(profiler))

    def profile(module=None, kernel=ref_kernel):
        monkeypatch.setitem(sys.modules, "submission", module)
        fields = profile_case(CholeskyHooks(CPU), kernel, SPEC)
        return fields | json.loads(fields["profile"])

    return profile


def our_file(engine, kernels):
    def route(device, batch, n):
        return {(2, 32): (engine, {"fast": 0})}[batch, n]

    served = "an engine" if kernels or engine == "triton" else None
    return SimpleNamespace(DISPATCHER=SimpleNamespace(route=route, engine=lambda *_: served))


def test_only_the_gpus_work_is_added_up(profile):
    assert profile()["kernels"] == [
        {"name": "tile", "launches": 2, "total_ns": 12500},
        {"name": "Memset (Device)", "launches": 1, "total_ns": 1000},
    ]


@pytest.mark.parametrize(
    ("module", "route"),
    [
        (our_file("wide", "built"), {"engine": "wide", "settings": {"fast": 0}}),
        (our_file("wide", None), {"engine": "triton", "settings": {}, "in_place_of": "wide"}),
        (our_file("triton", None), {"engine": "triton", "settings": {"fast": 0}}),
        (SimpleNamespace(DISPATCHER="another thing"), None),
        (SimpleNamespace(), None),
    ],
)
def test_route_and_rungs_come_only_from_a_file_that_has_them(profile, module, route):
    fields, rungs = profile(module), {"accurate": 2} if route else None
    assert (fields["status"], fields["route"], fields["rungs"]) == ("pass", route, rungs)


def test_a_wrong_factor_fails_and_keeps_its_kernels(profile):
    fields = profile(kernel=lambda data: 2 * ref_kernel(data))
    assert fields["status"] == "fail" and "units" in fields["error"] and fields["kernels"]


def test_an_input_that_torch_fails_too_does_not_count(profile, monkeypatch):
    monkeypatch.setattr("hooks.generate_stress_input", lambda spec: -torch.eye(4)[None])
    assert profile()["status"] == "uncounted"


def test_ncu_is_shown_a_marker_and_one_warm_call_for_each_case(monkeypatch):
    steps = []

    @contextmanager
    def shown():
        steps.append("start")
        yield
        steps.append("stop")

    monkeypatch.setattr(torch.cuda.profiler, "profile", shown)
    monkeypatch.setattr(torch.cuda, "_sleep", lambda cycles: steps.append("marker"))
    show_calls(lambda data: steps.append(len(data)), map(torch.ones, (3, 5)), CPU)
    expected = [[*[n] * WARM_UP_CALLS, "start", "marker", n, "stop"] for n in (3, 5)]
    assert steps == expected[0] + expected[1]


def test_each_matrix_of_a_batch_is_counted_on_its_rung():
    matrices = board_input(5, 48)
    factors = ref_kernel(matrices)
    factors[:2, 16:, :16] = factors[:2, 16:, :16].half()
    factors[3, 0, 0] *= 1 + 2 * 48 * 2.0**-23
    factors[4, 40, 40] = torch.nan
    rungs = [rung_of(matrices[i, None], factors[i, None]) for i in range(5)]
    assert rungs == ["fast", "fast", "accurate", "lifted", "failed"]
    assert count_rungs(matrices, factors) == {rung: rungs.count(rung) for rung in rungs}


@pytest.mark.parametrize("kind", ["one block", "diagonal", "integers"])
def test_a_factor_without_marks_is_unclear(kind):
    ones = torch.ones(2, 40, 40).tril()
    matrices = {
        "one block": board_input(2, 16),
        "diagonal": board_input(2, 40, "diagonal"),
        "integers": ones @ ones.mT,
    }[kind]
    assert count_rungs(matrices, ref_kernel(matrices)) == {"unclear": 2}
