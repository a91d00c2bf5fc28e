"""The values of the float64 solves, inverse and backward pass, on each of their kernels."""

import pytest
import torch

from tests.backward_errors import error_of_gradient
from tests.float64_errors import inverse_error, is_near_torchs, potrs_error, trsm_error
from tests.matrices import definite64, normal64, with_nan_outside
from tests.runtime.library.test_solves import EDGES, each_option, solved_in_each_order

# For each kernel, an order and a number of columns. Where they are even, they move as pairs.
each_kernel = pytest.mark.parametrize(
    ("n", "k"), [(2, 4), (7, 4), (44, 4), (260, 3), (44, 36), (132, 36)]
)


def factor_of(batch, n, condition=10):
    return torch.linalg.cholesky(definite64(batch, n, condition)).contiguous()


@pytest.mark.parametrize("n", EDGES)
def test_every_size(library64, n):
    lower = factor_of(2 if n < 100 else 1, n)
    stored = with_nan_outside(lower)
    for sides in (normal64(n, 1), normal64(n, 6), normal64(n, 33)):
        assert library64.explain(lower, sides=sides).engine != "torch"
        found = library64.solve_triangular(stored, sides, upper=False)
        assert trsm_error(lower, sides, found) < 1e-15
        assert potrs_error(lower, sides, library64.cholesky_solve(sides, stored)) < 1e-15
    inverse = library64.cholesky_inverse(stored)
    assert inverse_error(lower, inverse) < 1e-15
    assert torch.equal(inverse, inverse.mT)


@pytest.mark.parametrize("n", [1, 3, 16, 20, 129, 164])
@pytest.mark.parametrize("upper", [False, True])
def test_the_backward_pass(library64, n, upper):
    matrix, gradient = definite64(1, n).requires_grad_(), normal64(1, n, n)
    given, lower = with_nan_outside(gradient), torch.linalg.cholesky(matrix.detach())
    with library64.installed():
        factor = torch.linalg.cholesky(matrix, upper=upper)
        (found,) = torch.autograd.grad(factor, matrix, given.mT.contiguous() if upper else given)
    assert error_of_gradient(lower, gradient, found) < 1e-15
    assert [row.engine != "torch" for row in library64.report()] == [True, True]


@pytest.mark.parametrize(
    ("batch", "n", "columns"),
    [(90, 2, 7), (70, 8, 3), (2, 5, 300), (3, 20, 70), (1, 70, 130), (1, 140, 150), (3, 1100, 1)],
)
def test_many_matrices_and_columns(library64, batch, n, columns):
    lower, sides = factor_of(batch, n), normal64(batch, n, columns)
    assert trsm_error(lower, sides, library64.solve_triangular(lower, sides, upper=False)) < 1e-15


@pytest.mark.slow
@pytest.mark.parametrize("n", [257, 260])
def test_tall_tasks_give_the_same_bits_as_short_ones(library64, n):
    lower, sides = factor_of(1, n), normal64(n, 32 * 128 + 2)
    found = library64.solve_triangular(lower, sides, upper=False)
    assert trsm_error(lower, sides, found) < 1e-15
    few = library64.solve_triangular(lower, sides[:, -70:], upper=False)
    assert torch.equal(found[..., -70:], few)


@pytest.mark.parametrize("n", [133, 196])
def test_the_relay_gives_the_same_bits_as_stamps(library64, monkeypatch, n):
    """It serves few right-hand sides for the card's size."""
    stored, sides = with_nan_outside(factor_of(1, n)), normal64(n, 20)
    results = []
    for multiprocessors in (1, 12):
        monkeypatch.setenv("EMULATOR_MULTIPROCESSORS", str(multiprocessors))
        results += [(library64.cholesky_solve(sides, stored), library64.cholesky_inverse(stored))]
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize("n", [30, 140])
@pytest.mark.parametrize("gap", [0.01, 0.15])
def test_ill_conditioned_pivot_squares(library64, device, n, gap):
    """The smaller gap sends them to substitution, and the larger is near the limit."""
    square = torch.arange(n, device=device) // 8
    lower = (1 + normal64(n, n) / 9).tril() * (square[:, None] == square)
    lower.fill_diagonal_(gap)
    sides = lower @ normal64(n, 36)
    assert trsm_error(lower, sides, library64.solve_triangular(lower, sides, upper=False)) < 1e-15


@each_kernel
@each_option
def test_each_triangle_side_and_order(library64, n, k, upper, left, unit):
    lower, sides = factor_of(1, n)[0], normal64(n, k) if left else normal64(k, n)
    assert trsm_error(*solved_in_each_order(library64, lower, sides, upper, left, unit)) < 1e-15


@each_kernel
@pytest.mark.parametrize("exponent", [-498, 0, 498])
def test_ill_conditioned_triangles_at_any_scale(library64, device, n, k, exponent):
    scale, of_matrix = 2.0**exponent, factor_of(1, n, condition=1e14)
    for lower in (of_matrix, normal64(n, n).tril() + torch.eye(n, device=device)):
        sides = lower @ normal64(n, k, seed=1)
        ours, torchs = (
            trsm_error(
                lower, sides, linalg.solve_triangular(lower * scale, sides, upper=False) * scale
            )
            for linalg in (library64, torch.linalg)
        )
        assert is_near_torchs(ours, torchs)
    if exponent >= 0:  # Otherwise it overflows.
        inverse = library64.cholesky_inverse(of_matrix * scale)
        assert inverse_error(of_matrix, inverse * scale**2) < 1e-15


@each_kernel
def test_a_nan_stays_in_its_matrix_and_its_column(library64, n, k):
    lower, sides = factor_of(3, n), normal64(3, n, k)
    expected = library64.cholesky_solve(sides, lower)
    lower[0, n - 1, 0], sides[1, 1, 1] = torch.nan, torch.inf
    found = library64.cholesky_solve(sides, lower)
    assert not found[0].isfinite().any() and not found[1, :, 1].isfinite().any()
    assert torch.equal(found[1, :, ::2], expected[1, :, ::2]) and torch.equal(found[2], expected[2])


@each_kernel
def test_a_zero_on_the_diagonal_spoils_the_rows_from_there(library64, n, k):
    lower, sides, row = factor_of(1, n)[0], normal64(n, k), n // 2
    expected = library64.solve_triangular(lower, sides, upper=False)
    lower[row, row] = 0
    found = library64.solve_triangular(lower, sides, upper=False)
    torch.testing.assert_close(found[:row], expected[:row], rtol=0, atol=1e-13)
    assert not found[row:].isfinite().any()
