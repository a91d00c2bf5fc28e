"""On every engine, the library stays on the accurate rung and names the minor that torch names."""

import pytest
import torch

from cholkit.project.runtime.library.engines import first_failed_minors
from tests.matrices import assert_is_factor, board_input, matrix_of_kind, rung_of, well_conditioned

# The first, inner and last rows of blocks of 16, of steps of 32 and of tiles of 128.
ROWS = {13: [0, 5, 12], 30: [15, 16, 29], 136: [7, 31, 32, 41, 127, 128, 135]}
each_size = pytest.mark.parametrize("n", [13, 30, pytest.param(136, marks=pytest.mark.slow)])


def info_of_torch(matrices):
    return torch.linalg.cholesky_ex(matrices.cpu().double()).info.tolist()


def assert_fails_at(library, matrices, orders):
    """Also that the minor before each failure is factored, as LAPACK leaves it."""
    factors, info = library.cholesky_ex(matrices)
    assert info.tolist() == orders
    for matrix, factor, order in zip(matrices, factors, orders, strict=True):
        if sound := order - 1 if order else len(matrix):
            assert_is_factor(matrix[:sound, :sound], factor[:sound, :sound])


@each_size
def test_a_negative_pivot(routed, n):
    kinds = [("failed", row) for row in ROWS[n] if row] + [("fast", 1)]
    matrices = torch.cat([matrix_of_kind(kind, n, row) for kind, row in kinds])
    assert_fails_at(routed, matrices, info_of_torch(matrices))


@each_size
def test_a_bad_entry_shows_in_its_own_row(routed, n):
    """Each value meets each kind of column: the diagonal, its neighbour, and the first."""
    values = [torch.nan, torch.inf, -torch.inf, -1e30, -1e3]
    rows = ROWS[n][-3:] if n < 64 else [41]
    spoils = [(value, kind) for value in values for kind in range(3)]
    spoils.remove((torch.inf, 0))  # That is no failure: see test_infinite_diagonal.py.
    matrices, orders = well_conditioned(len(spoils), n), []
    for i, (value, kind) in enumerate(spoils):
        row = rows[(i + i // 3) % len(rows)]
        matrices[i, row, (row, max(row - 1, 0), 0)[kind]] = value
        orders.append(row + 1)
    finite = matrices.isfinite().all(2).all(1).cpu()
    assert info_of_torch(matrices[finite]) == torch.tensor(orders)[finite].tolist()
    assert_fails_at(routed, matrices, orders)


def test_the_first_of_several_failures(routed):
    matrices = well_conditioned(3, 72)
    matrices[0, 20, 20], matrices[0, 21:] = -1, torch.nan
    matrices[1, 66, 66], matrices[1, 67, 0] = 0, torch.inf
    matrices[2, 35], matrices[2, 70, 70] = 0, -1
    assert_fails_at(routed, matrices, [21, 67, 36])


def test_singular_matrices_are_not_lifted(routed):
    nearly = matrix_of_kind("lifted", 72, at=50)
    matrices = torch.cat([torch.ones_like(nearly), torch.zeros_like(nearly), nearly])
    assert routed.cholesky_ex(matrices).info.tolist() == info_of_torch(matrices) == [2, 1, 51]


@pytest.mark.parametrize("routed", ["resident", "dataflow"], indirect=True)
@pytest.mark.slow
def test_solves_against_a_mildly_ill_conditioned_pivot_are_refined(routed):
    """The first pivot's errors reach a Schur complement of 1e-6. Unrefined, 2% of these fail."""
    matrices = board_input(400, 128, "lowrank", cond=6)
    assert routed.cholesky_ex(matrices).info.count_nonzero() <= 1


@pytest.mark.slow
def test_refinement_corrects_the_rounded_solution(route_to):
    """Correcting the unrounded one counts its rounding twice, and 6% of these fail."""
    matrices = board_input(2000, 64, "lowrank", cond=6)
    matrices.diagonal(0, 1, 2).sub_(3e-7)
    assert route_to("resident").cholesky_ex(matrices).info.count_nonzero() < 0.045 * len(matrices)


def test_an_easy_matrix_takes_the_accurate_rung(routed):
    matrix = matrix_of_kind("fast", 136, at=1)
    factor = routed.cholesky(matrix)
    assert rung_of(matrix, factor) == "accurate"
    assert_is_factor(matrix, factor)


@pytest.mark.parametrize("routed", ["triton"], indirect=True)
@pytest.mark.slow
def test_a_failure_past_the_first_triton_panel(routed):
    matrices = well_conditioned(1, 270)
    matrices[0, 260, 3] = torch.nan
    assert_fails_at(routed, matrices, [261])


def test_a_long_diagonal_is_searched_to_its_end(device):
    factors = torch.eye(1030, device=device).repeat(4, 1, 1)
    for matrix, row in [(1, 1029), (2, 1023), (2, 1024), (3, 3), (3, 1027)]:
        factors[matrix, row, row] = torch.nan
    for known, expected in [
        ([0] * 4, [0, 1030, 1024, 4]),
        ([9, 1029, 1030, 4], [9, 1029, 1024, 4]),
    ]:
        info = torch.tensor(known, dtype=torch.int32, device=device)
        assert first_failed_minors(factors, info).tolist() == expected
