"""The look-ahead kernels: one thread block up to n = 128, and two that part at row 160."""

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
def lookahead(kernels):
    return functools.partial(run, "lookahead", kernels)


@pytest.mark.parametrize("n", [36, 100, 128, 164, 176, 228, 256])
def test_every_block_lands_in_its_own_place(lookahead, engines, device, n):
    scale = torch.logspace(-15, 15, n, device=device)[:, None]
    matrices = board_input(2, n)
    spoiled = with_nan_outside(scale * matrices * scale.mT)
    factors = lookahead(spoiled)
    assert_is_factor(matrices, factors / scale)
    # It sums in another order, which shows that the resident kernel did not stand in.
    assert not torch.equal(factors, engines["resident"](spoiled))


@pytest.mark.parametrize("n", [128, 256])
def test_nearly_singular_pivots_are_refined(lookahead, device, n):
    matrix = gaussian_process(n, 1e-5, device)
    factor = lookahead(matrix)
    assert rung_of(matrix, factor) == "accurate"
    assert_is_factor(matrix, factor)


@pytest.mark.parametrize(
    ("n", "at"), [(84, 83), (128, 1), (128, 127), (256, 1), (256, 159), (256, 160), (256, 255)]
)
def test_a_failure_anywhere_takes_the_whole_matrix_to_its_rung(lookahead, n, at):
    kinds = KINDS[1:]
    batch = torch.cat([matrix_of_kind(kind, n, at) for kind in kinds])
    factors = lookahead(batch)
    assert [rung_of(a[None], f[None]) for a, f in zip(batch, factors, strict=True)] == list(kinds)
    lifted = batch[1:2].clone()
    lifted.diagonal(0, 1, 2).mul_(1 + 4 * n * 2**-23)
    assert_is_factor(lifted, factors[1:2])


@pytest.mark.parametrize(("n", "shift"), [(100, 1), (132, 0), (160, 0), (199, 0)])
def test_the_resident_kernel_takes_what_does_not_fit(lookahead, engines, n, shift):
    matrix = board_input(1, n)
    shifted = matrix.new_empty(matrix.numel() + shift)[shift:].view_as(matrix).copy_(matrix)
    assert torch.equal(lookahead(shifted), engines["resident"](shifted))


def test_it_names_its_limit(lookahead):
    with pytest.raises(ValueError, match="the lookahead engine serves n up to 256, not 257"):
        lookahead(board_input(1, 257))


@pytest.mark.gpu
@pytest.mark.parametrize("n", [128, 256])
def test_a_full_card_changes_no_bit(lookahead, n):
    matrices = board_input(300, n)
    matrices[::7] = board_input(43, n, "lowrank", cond=4)
    matrices[5] = matrix_of_kind("lifted", n, at=n - 20)
    expected = torch.cat([lookahead(matrix[None]) for matrix in matrices])
    assert_is_factor(matrices[6:], expected[6:])
    for _ in range(100):
        assert torch.equal(lookahead(matrices), expected)
