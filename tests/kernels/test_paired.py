"""The paired kernel, whose two thread blocks part at row 160."""

import functools

import pytest
import torch

from tests.kernels.engines import run
from tests.matrices import (
    KINDS,
    assert_is_factor,
    board_input,
    gaussian_process,
    matrix_of_kind,
    rung_of,
    with_nan_outside,
)


@pytest.fixture
def paired(kernels):
    return functools.partial(run, "paired", kernels)


@pytest.mark.parametrize("n", [164, 176, 228, 256])
def test_every_block_lands_in_its_own_place(paired, engines, device, n):
    scale = torch.logspace(-15, 15, n, device=device)[:, None]
    matrices = board_input(2, n)
    spoiled = with_nan_outside(scale * matrices * scale.mT)
    factors = paired(spoiled)
    assert_is_factor(matrices, factors / scale)
    # It sums in another order, which shows that the resident kernel did not stand in.
    assert not torch.equal(factors, engines["resident"](spoiled))


def test_nearly_singular_pivots_are_refined_in_both_thread_blocks(paired, device):
    matrix = gaussian_process(256, 1e-5, device)
    factor = paired(matrix)
    assert rung_of(matrix, factor) == "accurate"
    assert_is_factor(matrix, factor)


@pytest.mark.parametrize("at", [1, 159, 160, 255])
def test_a_failure_in_either_thread_block_takes_both_to_its_rung(paired, at):
    kinds = KINDS[1:]
    batch = torch.cat([matrix_of_kind(kind, 256, at) for kind in kinds])
    factors = paired(batch)
    assert [rung_of(a[None], f[None]) for a, f in zip(batch, factors, strict=True)] == list(kinds)
    lifted = batch[1:2].clone()
    lifted.diagonal(0, 1, 2).mul_(1 + 4 * 256 * 2**-23)
    assert_is_factor(lifted, factors[1:2])


@pytest.mark.parametrize(("n", "shift"), [(160, 0), (199, 0), (200, 1)])
def test_the_resident_kernel_takes_what_does_not_fit(paired, engines, n, shift):
    matrix = board_input(1, n)
    shifted = matrix.new_empty(matrix.numel() + shift)[shift:].view_as(matrix).copy_(matrix)
    assert torch.equal(paired(shifted), engines["resident"](shifted))


def test_it_names_its_limit(paired):
    with pytest.raises(ValueError, match="the paired engine serves n up to 256, not 257"):
        paired(board_input(1, 257))


@pytest.mark.gpu
def test_a_full_card_changes_no_bit(paired):
    matrices = board_input(300, 256)
    matrices[::7] = board_input(43, 256, "lowrank", cond=4)
    matrices[5] = matrix_of_kind("lifted", 256, at=200)
    expected = torch.cat([paired(matrix[None]) for matrix in matrices])
    assert_is_factor(matrices[6:], expected[6:])
    for _ in range(100):
        assert torch.equal(paired(matrices), expected)
