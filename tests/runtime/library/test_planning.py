"""Plans compute strides by arithmetic. Torch's own tensors must agree with it."""

import random

import pytest
import torch

from cholkit.project.runtime.allocation import allocator_of
from cholkit.project.runtime.library.layout import dense_strides, layout_of, new_matrices
from cholkit.project.runtime.library.systems import (
    Routine,
    shape_of_solutions,
    strides_without_gaps,
    system_of,
    without_gaps,
)


def random_view(draw, shape):
    """Of distinct numbers: in any order of axes, perhaps with gaps or broadcast."""
    order = draw.sample(range(len(shape)), len(shape)) if draw.random() < 0.5 else range(len(shape))
    steps = [draw.choice([1, 1, 1, 2]) for _ in shape]
    stored = [
        1 if draw.random() < 0.15 else size * step for size, step in zip(shape, steps, strict=True)
    ]
    base = torch.empty_permuted(stored, list(order))
    base.copy_(torch.arange(base.numel()).view(stored))
    return base[tuple(slice(None, None, step) for step in steps)].expand(shape)


def random_batch(draw):
    return [draw.choice([1, 2, 3]) for _ in range(draw.randrange(4))]


def test_layouts_agree_with_torchs():
    draw = random.Random(0)
    for _ in range(500):
        data = random_view(draw, (*random_batch(draw), *[draw.choice([1, 2, 3])] * 2))
        layout = layout_of(data.shape, data.stride(), False, like_torch := draw.random() < 0.5)
        assert layout.is_dense == (data.is_contiguous() or data.mT.is_contiguous())
        assert layout.input_by_columns == (layout.is_dense and not data.is_contiguous())
        assert layout.strides == new_matrices(data, data.shape, like_torch).stride()


@pytest.mark.parametrize("left", [True, False])
def test_a_system_addresses_the_entries_that_broadcasting_gives(left):
    draw = random.Random(1)
    for _ in range(500):
        n, columns = draw.choice([1, 2, 3]), draw.choice([1, 4])
        triangle = random_view(draw, (*random_batch(draw), n, n))
        sides = random_view(draw, (*random_batch(draw), *(n, columns)[:: 1 if left else -1]))
        shape = shape_of_solutions(tuple(triangle.shape), tuple(sides.shape), left)
        try:
            batch = torch.broadcast_shapes(triangle.shape[:-2], sides.shape[:-2])
        except RuntimeError:
            assert shape is None
            continue
        assert shape == (*batch, *sides.shape[-2:])
        result = new_matrices(sides, shape, True).uniform_()
        assert result.stride() == dense_strides(shape, True)
        given = [(t.shape, strides_without_gaps(t.shape, t.stride())) for t in (triangle, sides)]
        system = system_of(Routine("trsm", False, left), *given, (shape, result.stride()))
        assert (system.n, system.columns, system.upper) == (n, columns, not left)
        for tensor, strides in zip((triangle, sides, result), system[-3:], strict=True):
            expected = tensor.expand(*batch, -1, -1)
            expected = expected if left else expected.mT
            found = without_gaps(tensor).as_strided((*system.batch, *expected.shape[-2:]), strides)
            assert torch.equal(found.flatten(), expected.flatten())


@pytest.mark.parametrize(("current", "expected"), [(1, "the current device"), (0, 1)])
def test_a_result_lands_on_its_inputs_device(monkeypatch, current, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: current, raising=False)
    guards = torch._C._dynamo.guards
    monkeypatch.setattr(guards, "_empty_strided_cuda", lambda *_: "the current device")
    monkeypatch.setattr(torch, "empty_strided", lambda *_, dtype, device: device)
    assert allocator_of.__wrapped__(1)((2,), (1,), torch.float32) == expected
