"""A matrix stays on the fast rung exactly when it meets the limits of docs/precision.md."""

import math

import pytest
import torch

from tests.kernels.adversary import Recipe, search, with_rounding_errors
from tests.kernels.engines import run
from tests.matrices import EPS, board_input, residual_units

TOLERANCE = 20
MEASURED_SHARE = 15.5  # At n = 512. The errors that are not measured are far below their bound.
SETTINGS = {"dataflow": {}, "folded": {}, "wide": {"width": 128, "tail": 0, "band": 192}}


@pytest.fixture
def fast(kernels):
    def factor(name, matrix, **settings):
        return run(name, kernels, matrix, group=1, fast=1, **SETTINGS[name], **settings)

    return factor


def is_rounded(factor):
    solved = factor[0, 16:, :16].contiguous()
    return not (solved.view(torch.int32) & 0x1FFF).any()


def least_tolerance(matrix, factor):
    """The tolerance at which the worst block of the residual just meets its share."""
    matrix, factor, n = matrix[0].double(), factor[0].double(), matrix.shape[-1]
    count = math.ceil(n / 16)
    residual = torch.nn.functional.pad(matrix - factor @ factor.T, [0, -n % 16] * 2)
    worst = residual.abs().view(-1, count, 16).sum(-1).max().item()
    measured = count * worst / (n * EPS * matrix[-1].abs().sum().item())
    d = 4 / n**0.5
    return (measured + 5 * d**0.5 * (n**0.5 / 24 + n**-0.5) + d * (8 + 176 / n)) / 0.95


def one_bad_line(n, row, column, down):
    """A matrix whose factor is exact but for 16 entries, from (row, column) across or down."""
    factor = 2 * torch.eye(n, dtype=torch.float64)
    factor[-1, :-1] = 2.0**-2
    factor[-1, -1] = 4
    line = (slice(row, row + 16), column) if down else (row, slice(column, column + 16))
    factor[line] = 0.3125
    errors = torch.zeros_like(factor)
    errors[line] = torch.tensor([0.9, -0.9] * 8)[: len(factor[line])].double()
    scale = 2.0 ** (torch.arange(n) * 7 % 5 % 3 - 1)[:, None]  # Neighbours differ, on both sides.
    scale[-1] = 1
    return with_rounding_errors(scale * factor, errors), (scale * factor).float()[None]


# The first diagonal tile; both tiles of a diagonal task; a plain task's; the last, partial tiles.
BLOCKS = [(1, 0), (5, 2), (7, 6), (8, 7), (13, 1), (10, 9), (15, 8), (16, 0), (16, 15)]
PLACES = [(name, 270, block) for name in ("dataflow", "wide") for block in BLOCKS]
PLACES += [("folded", 512, block) for block in [(1, 0), (31, 30), (25, 21)]]


@pytest.mark.parametrize(("name", "n", "block"), PLACES)
@pytest.mark.slow
def test_one_line_of_one_block_decides(fast, device, name, n, block):
    down = sum(block) % 2 == 0
    row, column = 16 * block[0] + (0 if down else 5), 16 * block[1] + (10 if down else 0)
    matrix, rounded = (tensor.to(device) for tensor in one_bad_line(n, row, column, down))
    limit = least_tolerance(matrix, rounded)
    stays, climbs = (fast(name, matrix, tolerance=share * limit) for share in (1.01, 0.99))
    assert stays[0, row, column] == rounded[0, row, column]
    assert climbs[0, row, column] != rounded[0, row, column]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.slow
def test_a_dense_matrix_stays_as_long_as_it_may(fast, name):
    matrix = board_input(1, 512)
    factor = fast(name, matrix)
    assert is_rounded(factor)
    limit = least_tolerance(matrix, factor)
    assert torch.equal(fast(name, matrix, tolerance=1.02 * limit), factor)
    assert not is_rounded(fast(name, matrix, tolerance=0.98 * limit))


@pytest.mark.parametrize(("name", "at"), [("dataflow", 0), ("wide", 300), ("folded", 510)])
@pytest.mark.parametrize(("share", "stays"), [(0.99, True), (1.01, False)])
def test_a_large_diagonal_entry_climbs(fast, name, at, share, stays):
    matrix = board_input(1, 512)
    matrix[0, at, at] = share * 4 / 512**0.5 * matrix[0, -1].abs().sum()
    assert is_rounded(fast(name, matrix, tolerance=4 * TOLERANCE)) == stays


@pytest.mark.parametrize(("scale", "stays"), [(1e-34, False), (1e-25, True), (1e37, False)])
def test_a_norm_near_the_ends_of_the_range_climbs(fast, device, scale, stays):
    matrix = scale * (board_input(1, 128) + torch.eye(128, device=device))
    factor = fast("dataflow", matrix, tolerance=4 * TOLERANCE)
    assert is_rounded(factor) == stays
    assert residual_units(matrix, factor) < (4 * TOLERANCE if stays else 0.5)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.slow
def test_a_chain_whose_factor_has_a_dense_row(fast, device, name):
    """Rounded, its factor is 39 units off, with every pivot healthy."""
    n = 512
    lower = 2 * torch.eye(n) - torch.ones(n - 1).diag(-1)
    lower[0, 0], lower[-1, -1], lower[-1, -2], lower[-1, 0] = 1, 4, 0, math.sqrt(3.2 / n)
    matrix = 1.7 * (lower + lower.tril(-1).T)[None].to(device)
    assert residual_units(matrix, fast(name, matrix)) < 0.5


# Each with the least residual that it must keep, or else it no longer tests the limit. The last
# reaches 19.7 units on a fast rung that accepts any block, and must climb.
FOUND = [
    (Recipe(0.366, 0, 0.65, 0.445, 1, 1, 0.964, 0.105), 14),
    (Recipe(0.324, 0, 0.868, 0.962, 1, 1, 0.97, 0), 14),
    (Recipe(0.073, 0, 0, 1, 0.975, 1, 0.034, 0.564), 6.5),
    (Recipe(0.323, 0.948, 0.361, 1, 1, 1, 0.247, 0.005), 3.5),
    (Recipe(0.261, 0, 0.837, 0.759, 1, 1, 0.945, 0), 0),
]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(("recipe", "least"), FOUND)
def test_what_the_search_found(fast, device, name, recipe, least):
    matrix = recipe.matrix().to(device)
    assert least < residual_units(matrix, fast(name, matrix)) < MEASURED_SHARE


@pytest.mark.slow
def test_a_short_search_near_the_limit_breaks_nothing(fast, device):
    def engine(matrix):
        return fast("dataflow", matrix.to(device)).cpu()

    *_, (_, units) = search(engine, seed=0, steps=12, start=FOUND[0][0])
    assert FOUND[0][1] < units < MEASURED_SHARE
