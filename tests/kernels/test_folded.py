"""The folded kernel stands in for the tile kernel's fast rung."""

import functools

import pytest
import torch

from tests.kernels.engines import run
from tests.matrices import KINDS, assert_is_factor, board_input, matrix_of_kind, rung_of

assert_same_bits = functools.partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)
UNTOUCHED = 0x55


@pytest.fixture
def tile_kernel_worked(kernels, monkeypatch):
    """Whether the latest call wrote an operand to its workspace, as only the tile kernel does."""
    plan, launch, latest = kernels.plan_panel, kernels.factor_panel, []

    def marked(device, *panel):
        planned = plan(device, *panel)
        place = device if device >= 0 else "cpu"
        latest[:] = [torch.full((planned[1],), UNTOUCHED, dtype=torch.uint8, device=place)]
        return planned

    def with_marked_tiles(*arguments):
        launch(*arguments[:5], latest[0].data_ptr(), *arguments[6:])

    monkeypatch.setattr(kernels, "plan_panel", marked)
    monkeypatch.setattr(kernels, "factor_panel", with_marked_tiles)
    return lambda: bool((latest[0] != UNTOUCHED).any())


@pytest.fixture
def both(kernels, tile_kernel_worked):
    """The two engines' factors. `alone` says whether the folded kernel must do all of its work."""

    def factor(matrices, alone, fast=1):
        folded = run("folded", kernels, matrices, group=2, fast=fast)
        assert tile_kernel_worked() != alone
        return folded, run("dataflow", kernels, matrices, group=2, fast=fast)

    return factor


@pytest.mark.slow
def test_every_block_lands_in_its_own_place(both, device):
    scale = torch.logspace(-15, -14.7, 512, device=device)[:, None]
    matrix = board_input(1, 512)
    spoiled = scale * matrix * scale.mT + torch.full_like(matrix, torch.nan).triu(1)
    folded, tiled = both(spoiled, alone=True)
    assert_is_factor(matrix, folded / scale, fast=True)
    torch.testing.assert_close(folded / scale, tiled / scale, rtol=0, atol=2**-8)


@pytest.mark.slow
def test_only_the_failed_matrices_climb(both):
    batch = torch.cat(
        [matrix_of_kind(k, 512, at) for k, at in zip(KINDS, (1, 511, 340, 3), strict=True)]
    )
    folded, tiled = both(batch, alone=False)
    assert [rung_of(a[None], f[None]) for a, f in zip(batch, folded, strict=True)] == list(KINDS)
    assert_same_bits(folded[1:], tiled[1:])


def test_a_failure_does_not_outlive_its_call(kernels, tile_kernel_worked):
    for kind in ("accurate", "fast"):
        matrix = matrix_of_kind(kind, 512, at=400)
        assert rung_of(matrix, run("folded", kernels, matrix, group=1, fast=1)) == kind
        assert tile_kernel_worked() == (kind == "accurate")


@pytest.mark.parametrize(("n", "shift", "fast"), [(512, 0, 0), (512, 1, 1), (100, 0, 1)])
def test_the_tile_kernel_takes_what_does_not_fit(both, n, shift, fast):
    matrix = board_input(1, n)
    shifted = matrix.new_empty(matrix.numel() + shift)[shift:].view_as(matrix).copy_(matrix)
    assert_same_bits(*both(shifted, alone=False, fast=fast))


@pytest.mark.gpu
def test_a_full_card_changes_no_bit(both):
    matrices = board_input(640, 512)
    matrices[[1, 639]] = board_input(2, 512, "lowrank", cond=4)
    expected, tiled = both(matrices, alone=False)
    assert_is_factor(matrices, expected, fast=True)
    assert torch.equal(expected[[1, 639]], tiled[[1, 639]])
    for _ in range(30):
        assert torch.equal(both(matrices, alone=False)[0], expected)
