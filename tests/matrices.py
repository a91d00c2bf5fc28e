"""Seeded test matrices, and the measure of a factor."""

import torch

from eval.inputs import generate_input

EPS = 2.0**-23


def board_input(batch, n, case="dense", cond=2, seed=0):
    return generate_input(batch, n, cond, seed, case)


def gaussian_process(n, jitter, device, seed=0):
    """Unsorted close points, whose diagonal blocks are nearly singular."""
    points = torch.rand(n, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    kernel = torch.exp(-((points[:, None] - points) ** 2) / 0.02) + jitter * torch.eye(n)
    return kernel.float()[None].to(device)


def residual_units(matrix, factor):
    """The board's residual, in float64, for the worst matrix of the batch."""
    matrix, factor = matrix.double(), factor.double()
    error = torch.linalg.matrix_norm(factor @ factor.mT - matrix, 1)
    return (error / (matrix.shape[-1] * EPS * torch.linalg.matrix_norm(matrix, 1))).max().item()


def assert_is_factor(matrix, factor):
    """As good as FP32: half a unit, or the few roundings that no size can avoid."""
    assert factor.shape == matrix.shape
    assert factor.dtype == matrix.dtype
    assert factor.triu(1).count_nonzero() == 0
    assert (factor.diagonal(0, -2, -1) > 0).all()
    assert residual_units(matrix, factor) < max(0.5, 4 / matrix.shape[-1])
