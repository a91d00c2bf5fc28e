"""Filters mark a missing measurement by +Inf on the diagonal. Every engine gives torch's result.

The reference is torch in float64 on the CPU, since MKL's float32 code for small n gives NaN.
"""

import pytest
import torch

from tests.matrices import assert_is_factor, gaussian_process, normal, well_conditioned

each_engine = pytest.mark.parametrize(
    "routed", ["resident", "dataflow", "wide", "triton"], indirect=True
)
each_tiled_engine = pytest.mark.parametrize("routed", ["dataflow", "wide"], indirect=True)
# For each of the solves' kernels, an order and a number of columns.
each_solver = pytest.mark.parametrize(
    ("n", "columns"), [(2, 4), (7, 4), (44, 1), (260, 3), (44, 36), (164, 36)]
)


def with_infinity(matrices, *rows_of_each):
    for matrix, rows in zip(matrices, rows_of_each, strict=True):
        matrix[rows, rows] = torch.inf
    return matrices


def assert_like_torch(library, matrices, tolerance=2e-6, upper=False):
    """Each row is held to its own size, since an infinite one says nothing of its scale."""
    expected = torch.linalg.cholesky(matrices.cpu().double())
    factors, info = library.cholesky_ex(matrices.mT if upper else matrices, upper=upper)
    factors = (factors.mT if upper else factors).cpu()
    assert info.count_nonzero() == 0
    assert torch.equal(factors == torch.inf, expected == torch.inf)
    for matrix, factor, exact in zip(matrices.cpu(), factors, expected, strict=True):
        kept = matrix.diagonal().isfinite()
        assert factor.tril(-1)[:, ~kept].count_nonzero() == 0
        if kept.any():
            assert_is_factor(matrix[kept][:, kept], factor[kept][:, kept])
            error = (factor - exact)[:, kept].abs().amax(1)
            assert (error <= tolerance * exact[:, kept].norm(dim=1)).all()


@each_engine
@pytest.mark.parametrize("n", [1, 5, 30])
@pytest.mark.parametrize("upper", [False, True])
def test_small_matrices(routed, n, upper):
    rows = [0], [], [n - 1], list(range(1, n, 2)), list(range(n))
    assert_like_torch(routed, with_infinity(well_conditioned(5, n), *rows), upper=upper)


@each_engine
def test_the_edges_of_blocks_and_tiles(routed):
    rows = [0, 15, 16, 63, 64, 127, 128, 135]
    assert_like_torch(routed, with_infinity(well_conditioned(1, 136), rows))


@each_tiled_engine
def test_whole_tiles_and_later_panels(routed):
    rows = [3, *range(120, 260), 300]
    assert_like_torch(routed, with_infinity(well_conditioned(1, 301), rows), upper=True)


@pytest.mark.parametrize("routed", ["resident", "dataflow", "wide"], indirect=True)
def test_an_infinite_row_may_have_any_scale(routed):
    matrices, rows = well_conditioned(4, 150), [20, 70, 140]
    for matrix, scale in zip(matrices[:2], (1e15, 1e-15), strict=True):
        matrix[rows] *= scale
        matrix[:, rows] *= scale
    matrices[2, rows], matrices[2, :, rows] = 0, 0
    matrices[2, 140, 20] = matrices[2, 70, 20] = 1  # Related only to each other.
    matrices[3, 21:, 20] = 1e30
    assert_like_torch(routed, with_infinity(matrices, *[rows] * 4))


@pytest.mark.parametrize("routed", ["resident", "dataflow", "wide"], indirect=True)
def test_among_nearly_singular_pivots(routed, device):
    """Their solves are refined, which reads the factor's diagonal."""
    matrices = with_infinity(gaussian_process(150, 1e-3, device), [2, 9, 20, 131])
    assert_like_torch(routed, matrices, tolerance=1e-3)


@each_engine
@pytest.mark.parametrize("n", [12, 40])
def test_other_entries_still_fail(routed, n):
    last = n - 1
    spoils = [
        (5, 2, torch.nan), (5, 2, torch.inf), (last, 5, torch.inf), (last, 5, torch.nan),
        (7, 7, -torch.inf), (7, 7, torch.nan), (last, last, -1), (3, 3, -1),
    ]  # fmt: skip
    matrices = with_infinity(well_conditioned(len(spoils), n), *[[5]] * len(spoils))
    for matrix, (row, column, value) in zip(matrices, spoils, strict=True):
        matrix[row, column] = value
    assert routed.cholesky_ex(matrices).info.tolist() == [row + 1 for row, *_ in spoils]


@each_solver
def test_solves_and_the_inverse(solving, n, columns):
    matrix = with_infinity(well_conditioned(1, n), sorted({1, n // 2, n - 1}))
    exact, sides = torch.linalg.cholesky(matrix.cpu().double()), normal(1, n, columns)
    for routine in [
        lambda on, lower, sides: on.cholesky_solve(sides, lower),
        lambda on, lower, sides: on.cholesky_inverse(lower),
        lambda on, lower, sides: getattr(on, "linalg", on).solve_triangular(
            lower.mT, sides, upper=True
        ),
    ]:
        found = routine(solving, exact.to(sides).contiguous(), sides)
        expected = routine(torch, exact, sides.cpu().double())
        torch.testing.assert_close(found.cpu(), expected.float(), rtol=1e-5, atol=1e-5)
        assert found[0, 1].count_nonzero() == 0
    assert solving.solved == ["potrs", "potri", "trsm"]


@pytest.mark.parametrize("n", [7, 44, 164])
def test_the_backward_pass(solving, n):
    """Torch's formula multiplies by the factor, so the rows up to the infinite one get NaN."""
    matrix, gradient = with_infinity(well_conditioned(1, n), [n // 2]), normal(1, n, n).tril()
    exact = matrix.cpu().double().requires_grad_()
    (expected,) = torch.autograd.grad(torch.linalg.cholesky(exact), exact, gradient.cpu().double())
    (found,) = torch.autograd.grad(solving.cholesky(matrix.requires_grad_()), matrix, gradient)
    torch.testing.assert_close(found.cpu(), expected.float(), rtol=1e-5, atol=1e-5, equal_nan=True)
    assert solving.solved == ["potrf_backward"] and found[0, -1].isfinite().all()


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "n"), [(999, 32), (99, 128), (9, 320), (9, 1000), (1, 6200)])
def test_on_the_cards_own_routes(library, batch, n):
    matrices = well_conditioned(batch, n)
    matrices.diagonal(0, 1, 2)[normal(batch, n) > 1.3] = torch.inf
    assert_like_torch(library, matrices, tolerance=1e-5)
