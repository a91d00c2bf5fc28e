"""On both rungs, each pivot's own numbers choose between Newton's iteration and elimination."""

import itertools

import pytest
import torch

from tests.kernels.engines import run
from tests.matrices import board_input, residual_units, rung_of

FP32_ERROR, FP16_ERROR = 2**-18, 2**-9  # A few roundings of each.


def pivot_errors(kernels, matrix, fast=1):
    """The largest relative error in each diagonal block of the residual."""
    factor = run("dataflow", kernels, matrix, tolerance=1e3, fast=fast, group=1)
    assert rung_of(matrix, factor) == ("fast" if fast else "accurate")
    roots = matrix[0].double().diagonal().sqrt()
    residual = (factor[0].double() @ factor[0].double().T - matrix[0]) / roots.outer(roots)
    return residual.abs().view(-1, 16, len(roots) // 16, 16).amax((1, 3)).diagonal().cpu()


def with_correlations(correlations):
    """A well-conditioned matrix, with one correlation between neighbours for each pivot."""
    matrix = board_input(1, 16 * len(correlations)) / 20
    distance = (torch.arange(16.0)[:, None] - torch.arange(16.0)).abs()
    return matrix + torch.block_diag(*(rho**distance for rho in correlations)).to(matrix.device)


def test_each_pivot_chooses_for_itself(kernels):
    far = torch.tensor([0, 1, 0, 0, 1, 1, 0, 1, 1, 0, 0, 1], device="cpu").bool()
    errors = pivot_errors(kernels, with_correlations([0.8 if each else 0.2 for each in far]))
    assert (errors[far] < FP32_ERROR).all()
    assert (errors[~far] > FP32_ERROR).all()
    assert (errors < FP16_ERROR).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("fast", "limit"), [(1, FP16_ERROR), (0, FP32_ERROR)])
def test_no_correlation_falls_between_the_two(kernels, sign, fast, limit):
    correlations = (sign * torch.linspace(0.01, 0.9, 24)).tolist()
    assert (pivot_errors(kernels, with_correlations(correlations), fast) < limit).all()


@pytest.mark.parametrize(
    ("share", "fast"), [*itertools.product([0.1, 0.3, 0.45, 0.6], [1, 0]), (0.9, 1)]
)
def test_a_last_update_may_take_any_share_of_the_diagonal(kernels, device, share, fast):
    """The iteration's scaling is chosen before that update. At 0.9 FP32 finds it singular."""
    chain = torch.eye(256, device=device) * (1 - share) ** 0.5
    chain += torch.ones(240, device=device).diag(-16) * share**0.5
    matrix = (chain @ chain.T)[None]
    factor = run("dataflow", kernels, matrix, tolerance=1e3, fast=fast, group=1)
    assert (factor.diagonal(0, 1, 2) > 0).all()
    assert residual_units(matrix, factor) < (2**12 if fast else 8) / 256
