"""Every engine reads each memory order and either triangle, and writes the promised strides."""

import contextlib
import itertools

import pytest
import torch

from cholkit.project.runtime.allocation import allocator_of
from cholkit.project.runtime.library import engines
from tests.matrices import assert_is_factor, board_input, well_conditioned

LAYOUTS = {
    "by rows": lambda a: a.contiguous(),
    "by columns": lambda a: a.mT.contiguous().mT,
    "with gaps": lambda a: torch.stack([a, a], -1)[..., 0],
    "misaligned": lambda a: torch.cat([a.new_zeros(1), a.flatten()])[1:].view(a.shape),
}
resident = pytest.mark.parametrize("routed", ["resident"], indirect=True)


@pytest.fixture(autouse=True)
def poisoned_allocations(monkeypatch):
    """So that an entry which no kernel writes cannot be right by chance."""
    for name in ("new_empty", "new_empty_strided"):
        make = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda *a, make=make, **k: make(*a, **k).fill_(77))
    monkeypatch.setattr(engines, "allocator_of", lambda d: lambda *a: allocator_of(d)(*a).fill_(77))


def check_layouts(library, batch, n, layouts):
    """The last matrix fails at its last pivot, and the unread triangle is NaN."""
    matrices = well_conditioned(batch, n)
    lower = matrices + torch.full_like(matrices, torch.nan).triu(1)
    lower[-1, -1, -1] = -1
    for layout, upper, through_torch in itertools.product(layouts, *[(False, True)] * 2):
        data = LAYOUTS[layout](lower.mT if upper else lower)
        with library.installed() if through_torch else contextlib.nullcontext():
            factor, info = (torch.linalg if through_torch else library).cholesky_ex(
                data, upper=upper
            )
        assert info.tolist() == [0] * (batch - 1) + [n]
        assert factor.stride() == ((n * n, 1, n) if upper or through_torch else (n * n, n, 1))
        assert factor._base is None
        assert_is_factor(matrices[:-1], (factor.mT if upper else factor)[:-1])


@resident
@pytest.mark.parametrize("n", range(1, 17))
def test_tiny_matrices(routed, served, n):
    """More than one thread block of them, and the last is not full."""
    check_layouts(routed, 131 if n <= 8 else 35, n, ["by rows", "by columns"])
    assert len(served) == 8


@resident
@pytest.mark.parametrize("n", [17, 20, 32, 47, 64, 100, 290])
def test_resident_matrices(routed, n):
    check_layouts(routed, 2, n, ["by rows", "by columns"])


@pytest.mark.parametrize("routed", ["resident", "triton", "torch"], indirect=True)
@pytest.mark.parametrize("n", [4, 32])
def test_inputs_that_are_not_dense_or_aligned(routed, n):
    check_layouts(routed, 2, n, ["with gaps", "misaligned"])


@pytest.mark.parametrize(
    ("routed", "n"), [("dataflow", 131), ("dataflow", 276), ("wide", 70)], indirect=["routed"]
)
def test_tiled_matrices(routed, n):
    check_layouts(routed, 2, n, ["by columns"])


@pytest.mark.gpu
@pytest.mark.parametrize(
    "n", [127, 128, 129, 180, 192, 255, 256, 257, 304, 319, 320, 321, 385, 512, 1001, 9300]
)
def test_the_cards_routes(library, n):
    check_layouts(library, 3 if n < 2000 else 2, n, LAYOUTS if n < 2000 else ["by rows"])


@resident
@pytest.mark.parametrize("scale", [1e-36, 1e36])
def test_tiny_matrices_near_the_ends_of_the_range(routed, scale):
    matrices = board_input(3, 7) * scale
    assert_is_factor(matrices, routed.cholesky(matrices))
