"""Plans, their workspaces, and the Python module that they call."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from runtime import cuda_engines
from runtime.cuda_engines import KEPT_TILE_BYTES, Launcher, Panel
from tests.kernels.engines import plan, run
from tests.matrices import assert_is_factor, board_input

ACCURATE = {"fast": 0, "group": 1}


@pytest.fixture
def kept_tiles(poisoned_outputs, monkeypatch):
    monkeypatch.setattr(cuda_engines, "KEPT_TILE_BYTES", KEPT_TILE_BYTES)


@pytest.mark.parametrize(("name", "settings"), [("resident", {}), ("dataflow", ACCURATE)])
def test_a_planned_call_allocates_only_its_result(kernels, kept_tiles, name, settings):
    data = board_input(1, 130)
    factor_of = plan(name, kernels, data, **settings)
    calls = []

    class Recorded(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls.append(function.__name__)
            return function(*args, **kwargs or {})

    with Recorded():
        factor = factor_of(data)
    assert calls == ["fill_", "data_ptr", "data_ptr"]  # Each allocation is poisoned by a fill.
    assert_is_factor(data, factor)


def test_threads_share_the_kept_workspace(kernels, kept_tiles):
    batches = [board_input(batch, n, seed=n) for batch, n in [(1, 140), (2, 130), (1, 260)]]
    with ThreadPoolExecutor(3) as threads:
        factors = list(threads.map(lambda a: run("dataflow", kernels, a, **ACCURATE), batches))
    for data, factor in zip(batches, factors, strict=True):
        assert_is_factor(data, factor)


def test_a_batch_may_outgrow_the_kept_counters(kernels, monkeypatch):
    monkeypatch.setattr(cuda_engines, "KEPT_COUNTER_BYTES", kernels.TICKET_BYTES)
    data = board_input(3, 20)
    assert_is_factor(data, run("dataflow", kernels, data, **ACCURATE))


def test_on_a_callers_queue_nothing_outlives_a_call(kernels, monkeypatch):
    monkeypatch.setattr(cuda_engines, "_kept_memory", {})
    data, queues = board_input(1, 20), []

    def launch(panel, queue, *addresses):
        queues.append(queue)
        kernels.factor_panel(panel, 0, *addresses)

    spied = SimpleNamespace(**vars(kernels) | {"factor_panel": launch})
    launcher = Launcher(spied, data.get_device(), lambda _: 7 + len(queues), None)
    factor_of = cuda_engines.dataflow(launcher, 1, 20, **ACCURATE)
    for _ in range(2):
        assert_is_factor(data, factor_of(data))
    assert queues == [7, 8] and not cuda_engines._kept_memory


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"batch": 0}, ValueError, "at least one column"),
        ({"width": 100}, ValueError, "multiple of 128"),
        ({"saved_rows": 128, "saved_columns": 128}, ValueError, "must cover"),
        ({"by_columns": True}, ValueError, "no column-major"),
        ({"n": 2**31}, ValueError, "2147483648 is too large"),
        ({"group": 1.5}, TypeError, "float"),
    ],
)
def test_a_bad_panel_is_refused(kernels, change, error, words):
    with pytest.raises(error, match=words):
        kernels.plan_panel(0, *Panel(2, 256, 0, 128, group=1)._replace(**change))


def test_a_bad_call_is_refused(kernels):
    with pytest.raises(TypeError, match="expected 10 arguments, got 1"):
        kernels.factor_panel(0)
    with pytest.raises(ValueError, match="PyCapsule"):
        kernels.factor_panel(*[0] * 10)
    data = board_input(1, 8)
    out = torch.empty_like(data), data.new_empty(1, dtype=torch.int32)
    for name, settings in [("resident", {}), ("dataflow", ACCURATE)]:
        with pytest.raises(ValueError, match="no `info`"):
            plan(name, kernels, data, **settings)(data, out)
