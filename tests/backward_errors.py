"""Normwise backward errors in float64, each for the worst of a batch, and the bound on them."""

import itertools
import math

import torch


def norm(matrices):
    return torch.linalg.matrix_norm(matrices, math.inf)


def error_of_solve(matrix, sides, solutions):
    """Each column is a system of its own."""
    matrix, sides, solutions = matrix.double(), sides.double(), solutions.double()
    scale = norm(matrix)[..., None] * solutions.abs().amax(-2) + sides.abs().amax(-2)
    return ((matrix @ solutions - sides).abs().amax(-2) / scale).max().item()


def square_of(lower):
    return lower.double() @ lower.double().mT


def error_of_inverse(lower, inverse):
    matrix, inverse = square_of(lower), inverse.double()
    residual = matrix @ inverse - torch.eye(lower.shape[-1], device=lower.device)
    return (norm(residual) / (norm(matrix) * norm(inverse))).max().item()


def error_of_gradient(lower, of_factor, of_matrix):
    """The matrix's gradient S solves L^T S L = P, the mirrored half of tril(L^T G)."""
    lower, of_factor, of_matrix = lower.double(), of_factor.double().tril(), of_matrix.double()
    inner = (lower.mT @ of_factor).tril() / 2
    residual = lower.mT @ of_matrix @ lower - inner - inner.tril(-1).mT
    scale = norm(lower.mT) * (norm(of_matrix) * norm(lower) + norm(of_factor))
    return (norm(residual) / scale).max().item()


def is_acceptable(ours, torchs):
    """Where torch overflows, its error is NaN, and nothing is asked."""
    return ours < 1e-6 or ours <= 4 * torchs or math.isnan(torchs)


def errors_beside_torchs(library, lower):
    """Each function's error and torch's. The sides are random, and also multiples of the matrix."""
    generator = torch.Generator(lower.device).manual_seed(0)
    random = torch.randn(lower.shape, generator=generator, device=lower.device)
    square = square_of(lower)
    scales = 10.0 ** torch.arange(-30, 31, 15, device=lower.device)
    few = torch.cat([random[..., :1] * scales, square.float() @ random[..., :1]], -1)

    def errors(linalg, module):
        found = {"inverse": error_of_inverse(lower, module.cholesky_inverse(lower))}
        matrix = square.float().requires_grad_()
        factor, info = linalg.cholesky_ex(matrix)
        if not info.any():
            (gradient,) = torch.autograd.grad(factor, matrix, random)
            found["backward"] = error_of_gradient(factor.detach(), random, gradient)
        for sides in (few, few.repeat(1, 1, 200)):
            solved = {
                "lower": (lower, linalg.solve_triangular(lower, sides, upper=False)),
                "upper": (lower.mT, linalg.solve_triangular(lower.mT, sides, upper=True)),
                "both": (square, module.cholesky_solve(sides, lower)),
            }
            for (name, (system, x)), j in itertools.product(solved.items(), range(few.shape[-1])):
                found[name, x.shape[-1], j] = error_of_solve(system, few[..., [j]], x[..., [j]])
        return found

    ours, theirs = errors(library, library), errors(torch.linalg, torch)
    return {name: (ours[name], theirs[name]) for name in ours.keys() & theirs.keys()}
