"""What the leaderboard's file builds at import, and what serves if that fails."""

import functools
import subprocess
from types import SimpleNamespace

import pytest
import torch

from cholkit.card import NO_CARD, Card, card_of_capability
from cholkit.dispatch import Engine, Key
from runtime import engines, leaderboard, modules


@pytest.fixture
def machine(monkeypatch):
    """It has two H100s. `builds` has what the loader was asked for, and `tried` the devices."""
    machine = SimpleNamespace(card=card_of_capability(90), builds=[], tried=[], error=None)

    def load_build(spec, check):
        machine.builds.append(spec)
        if machine.error:
            raise machine.error
        check(machine.kernels)
        return machine.kernels

    machine.kernels = SimpleNamespace(
        check_device=machine.tried.append, LARGEST_RESIDENT=256, factor_resident=None
    )
    monkeypatch.setattr(modules, "load_build", load_build)
    monkeypatch.setattr(engines, "_failed_cards", set())
    monkeypatch.setattr(leaderboard, "current_device", lambda: 0)
    for module in ("cholkit.dispatch", "runtime.engines", "runtime.leaderboard"):
        monkeypatch.setattr(f"{module}.card_of", lambda _: machine.card)
    fresh = functools.cache(leaderboard._planned_call.__wrapped__)
    monkeypatch.setattr(leaderboard, "_planned_call", fresh)
    engines.launcher_for.cache_clear()
    yield machine
    engines.launcher_for.cache_clear()


def engines_of(*sizes):
    keys = [Key(device, torch.float32, (1, n)) for device in (0, 1) for n in sizes]
    return {leaderboard.DISPATCHER.plan(key).engine for key in keys}


def test_without_a_gpu_it_builds_what_the_boards_card_will_ask_for(machine, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(leaderboard, "current_device", lambda: -1)
    machine.card = NO_CARD
    leaderboard.compile_ahead()
    assert not machine.tried
    machine.card = Card("NVIDIA B200", 100, 232448)
    assert engines.launcher_for(0).kernels is machine.kernels
    ahead, later = machine.builds
    assert ahead == later
    assert {"-O3", "-gencode=arch=compute_100a,code=sm_100a"} < set(ahead.cuda_flags)


def test_each_card_is_tried_once(machine):
    leaderboard.compile_ahead()
    assert engines_of(32, 64) == {"resident"}
    assert machine.tried == [0, 1]


def test_every_card_launches_on_the_default_queue(machine):
    assert [engines.launcher_for(device).current_queue for device in (0, 3)] == [None, None]


def test_a_call_that_may_be_differentiated_takes_the_accurate_rung(machine, monkeypatch):
    def plan(key, fast, group):
        return lambda data: rungs.append(fast) or data.clone()

    rungs, data = [], torch.eye(512)
    for dispatcher in (leaderboard.DISPATCHER, leaderboard._FOR_DERIVATIVES):
        monkeypatch.setitem(dispatcher.engines, "dataflow", Engine(plan))
    monkeypatch.setattr(leaderboard, "suits_engines", lambda _: True)
    leaderboard.custom_kernel(data)
    torch.func.jvp(leaderboard.custom_kernel, (data,), (data,))
    leaderboard.custom_kernel(data.requires_grad_())
    assert rungs == [1, 0, 0]


def assert_warns_once_and_triton_serves(machine, cause):
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        leaderboard.compile_ahead()
        assert engines_of(32, 512, 16384) == {"triton"}
    assert len(caught) == len(machine.builds) == 1


@pytest.mark.parametrize(
    "error",
    [OSError("no nvcc"), RuntimeError("a semicolon"), subprocess.SubprocessError("status 1")],
)
def test_a_failed_build(machine, error):
    machine.error = error
    assert_warns_once_and_triton_serves(machine, str(error))


def test_a_build_that_the_driver_refuses(machine):
    def refuse(device):
        raise RuntimeError("driver version is insufficient")

    machine.kernels.check_device = refuse
    assert_warns_once_and_triton_serves(machine, "version is insufficient.*CUDA_HOME")


@pytest.mark.parametrize("card", [Card("MI300X", 0, 0), card_of_capability(120)])
def test_another_card_builds_nothing(machine, card):
    machine.card = card
    leaderboard.compile_ahead()
    assert engines_of(16384) == {"triton"} and not machine.builds
