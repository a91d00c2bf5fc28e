"""Past n = 1024, trsv multiplies by inverted squares, and keeps all that substitution gave."""

import pytest
import torch

from tests.matrices import factor_of, gaussian_process, normal, with_nan_outside

N = 1060
each_width = pytest.mark.parametrize("columns", [1, 3])


@pytest.fixture(scope="module")
def factor(device):
    return factor_of(1, N)[0]


def componentwise_error(triangle, sides, solutions):
    triangle, solutions = triangle.double(), solutions.double()
    return ((triangle @ solutions - sides).abs() / (triangle.abs() @ solutions.abs())).max()


@each_width
@pytest.mark.parametrize("upper", [False, True])
def test_each_order_gives_the_same_bits(solving, factor, columns, upper):
    triangle, stored = (t.mT if upper else t for t in (factor, with_nan_outside(factor)))
    sides = normal(N, columns)
    misaligned = torch.cat([stored.new_zeros(1), stored.flatten()])[1:].view(N, N)
    first, *others = (
        solving.solve_triangular(each, sides, upper=upper)
        for each in (stored.contiguous(), stored.mT.contiguous().mT, misaligned)
    )
    assert componentwise_error(triangle, sides, first) < 1e-6
    assert all(torch.equal(first, other) for other in others)


@each_width
def test_an_inverse_that_is_not_good_enough_is_not_used(solving, device, columns):
    of_kernel = torch.linalg.cholesky(gaussian_process(N, 1e-5, device).double()).float()
    squares = torch.block_diag(*normal(34, 32, 32))[:N, :N].tril() + torch.eye(N, device=device)
    for lower in (of_kernel, squares):
        sides = lower @ normal(N, columns, seed=1)
        found = solving.solve_triangular(lower, sides, upper=False)
        assert componentwise_error(lower, sides, found) < 1e-6


def test_scaling_by_powers_of_two_changes_no_bit(solving, factor):
    sides, (rows, columns) = normal(N, 1), 2 ** (8 * normal(2, N, 1, seed=1)).round()
    scaled = solving.solve_triangular(rows * factor * columns.mT, rows * sides, upper=False)
    assert torch.equal(columns * scaled, solving.solve_triangular(factor, sides, upper=False))


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_entry_harms_no_earlier_row_and_no_other_column(solving, factor, bad):
    lower, sides, row = factor.clone(), normal(N, 3), 530
    expected = solving.solve_triangular(lower, sides, upper=False)
    spoilt = sides.clone()
    spoilt[row, 1] = bad
    found = solving.solve_triangular(lower, spoilt, upper=False)
    assert torch.equal(found[:row], expected[:row]) and not found[row:, 1].isfinite().any()
    assert torch.equal(found[:, ::2], expected[:, ::2])
    for column, entry in [(row - 1, bad), (row, 0)]:
        lower.copy_(factor)[row, column] = entry
        found = solving.solve_triangular(lower, sides, upper=False)
        assert torch.equal(found[:row], expected[:row]) and not found[row:].isfinite().any()


def test_an_infinite_pivot_gives_zero_and_a_unit_one_is_not_read(solving, factor):
    lower, sides = factor.clone(), normal(N, 1)
    lower[530, 530] = torch.inf
    for unit in (False, True):
        options = {"upper": False, "unitriangular": unit}
        expected = torch.linalg.solve_triangular(
            lower.cpu().double(), sides.cpu().double(), **options
        )
        found = solving.solve_triangular(lower, sides, **options)
        torch.testing.assert_close(found.cpu(), expected.float())
