"""Graph replay: its bookkeeping with a stand-in for the graph, and the real thing on a GPU."""

from types import SimpleNamespace

import pytest
import torch

from cholkit.dispatch import Key
from runtime import replay
from runtime.engines import ENGINES
from tests.matrices import assert_is_factor, board_input

MIB = 1 << 20


def allowance(data):
    return 64 * MIB + 1.25 * data.nbytes


@pytest.fixture
def recorded(monkeypatch):
    """The shapes recorded so far. The engine only doubles its input."""
    shapes = []

    def record(data):
        shapes.append(tuple(data.shape))
        source, factor = torch.empty_like(data), torch.empty_like(data)
        graph = SimpleNamespace(replay=lambda: factor.copy_(2 * source))
        return replay.Recording(graph, source, factor)

    monkeypatch.setattr(replay, "_record", record)
    monkeypatch.setattr(replay, "factor_blocked", lambda data: 2 * data)
    return shapes


def test_one_recording_serves_every_input_of_its_shape(recorded):
    replayer = replay.Replayer()
    outputs = [replayer(torch.full((2, 3, 3), float(value))) for value in range(4)]
    assert [output.unique().item() for output in outputs] == [0, 2, 4, 6]
    assert recorded == [(2, 3, 3)]


def test_changing_shapes_are_not_recorded(recorded):
    replayer = replay.Replayer()
    for n in (3, 4, 3, 4):
        replayer(torch.ones(1, n, n))
    assert recorded == []


def test_recordings_stay_within_the_allowance(recorded):
    replayer = replay.Replayer()
    for n in [*range(1, 100), 1000, 2000, 4096, 3000, 5000, 7]:
        data = torch.empty(1, n, n, device="meta")
        replayer(data)
        replayer(data)
        kept = replayer._recordings.values()
        assert sum(2 * each.source.nbytes for each in kept) <= allowance(data)
        assert len(kept) <= 32
    assert (1, 4096, 4096) in recorded and (1, 5000, 5000) not in recorded


@pytest.mark.parametrize(
    ("setting", "gpus", "replays"), [(0, 1, False), (1, 1, True), (1, 2, False)]
)
def test_the_route_chooses_replay(monkeypatch, setting, gpus, replays):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    engine = ENGINES["triton"].plan(Key(0, torch.float32, (1, 4)), replay=setting)
    assert isinstance(engine, replay.Replayer) == replays


def test_a_file_without_replay_says_so(submission):
    assert not hasattr(submission, "Replayer")
    with pytest.raises(ValueError, match="built without graph replay"):
        submission.DISPATCHER.engine(0, "triton", {"replay": 1})(torch.ones(1, 1, 1))


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "n"), [(3, 20), (4, 300), (1, 2048)])
def test_replay_gives_the_bits_of_direct_launches(batch, n):
    replayer = replay.Replayer()
    inputs = [board_input(batch, n, seed=seed) for seed in range(4)]
    with torch.inference_mode():
        outputs = [replayer(data) for data in inputs[:2]]
    outputs += [replayer(data) for data in inputs[2:]]
    assert list(replayer._recordings) == [(batch, n, n)]
    for data, output in zip(inputs, outputs, strict=True):
        assert_is_factor(data, output)
        assert torch.equal(output, replay.factor_blocked(data))


@pytest.mark.gpu
def test_gpu_memory_does_not_grow_with_the_shapes_seen():
    replayer = replay.Replayer()
    before = torch.cuda.memory_allocated()
    for batch in range(1, 41):
        data = torch.eye(512, device="cuda").repeat(batch, 1, 1)
        assert all(torch.equal(replayer(data), data) for _ in range(3))
        assert data.shape in replayer._recordings
        assert torch.cuda.memory_allocated() - before - data.nbytes <= allowance(data)
