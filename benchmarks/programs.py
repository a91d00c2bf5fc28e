"""Whole torch programs, timed with and without `install()`, and otherwise unchanged."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from inputs import generate_input

from benchmarks.measure import Finding, microseconds

Step = Callable[[torch.Tensor], Any]  # From the matrices.


def factor_and_solve(matrices: torch.Tensor) -> Step:
    sides = torch.randn_like(matrices[..., :1])
    return lambda matrices: torch.cholesky_solve(sides, torch.linalg.cholesky_ex(matrices).L)


def gptq(_: torch.Tensor) -> Step:
    """The upper factor of a Hessian's inverse, as GPTQ prepares it for each layer."""

    def step(hessians: torch.Tensor) -> Any:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(hessians[0]))
        return torch.linalg.cholesky(inverse, upper=True)

    return step


def factor_and_backward(matrices: torch.Tensor) -> Step:
    gradient = torch.randn_like(matrices)

    def step(matrices: torch.Tensor) -> Any:
        leaf = matrices.detach().requires_grad_()
        return torch.autograd.grad(torch.linalg.cholesky_ex(leaf).L, leaf, gradient)

    return step


def gaussian_process_step(matrices: torch.Tensor) -> Step:
    """One step of training an exact GP. It makes its own matrix, of the same size."""
    import gpytorch

    n = matrices.shape[-1]
    points = torch.rand(n, 4, device=matrices.device)
    values = (6 * points).sin().sum(1) + 0.1 * torch.randn_like(points[:, 0])
    model = gpytorch.models.ExactGP(points, values, gpytorch.likelihoods.GaussianLikelihood())
    model.mean = gpytorch.means.ConstantMean()
    model.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
    model.forward = lambda x: gpytorch.distributions.MultivariateNormal(
        model.mean(x), model.kernel(x)
    )
    model.to(points.device)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def step(_: torch.Tensor) -> None:
        optimizer.zero_grad()
        (-likelihood(model(points), values)).backward()
        optimizer.step()

    return step


def gaussian_process_step_by_cholesky(matrices: torch.Tensor) -> Step:
    """By default, GPyTorch uses conjugate gradients above n = 800."""
    import gpytorch

    default_step = gaussian_process_step(matrices)

    def step(matrices: torch.Tensor) -> None:
        with gpytorch.settings.max_cholesky_size(matrices.shape[-1]):
            default_step(matrices)

    return step


# Each with its shapes, and the least speed-up.
PROGRAMS: list[tuple[Callable[[torch.Tensor], Step], list[tuple[int, int]], float]] = [
    (factor_and_solve, [(4096, 32), (16, 512), (1, 4096)], 4),
    (gptq, [(1, 4096), (1, 11008)], 4),
    (factor_and_backward, [(1, 4096)], 2),
    (gaussian_process_step, [(1, 4096)], 0.95),
    (gaussian_process_step_by_cholesky, [(1, 4096)], 1.4),
]


def whole_programs(library: Any) -> Iterator[Finding]:
    for program, shapes, least in PROGRAMS:
        for batch, n in shapes:
            matrices = generate_input(batch, n, 2, 0)
            time = functools.partial(microseconds, [program(matrices)], matrices, 7)
            (theirs,) = time()
            with library.installed():
                (ours,) = time()
            text = f"{ours:.0f} us, torch {theirs:.0f}, {theirs / ours:.2f} times (target {least})"
            yield f"{program.__name__} {batch}x{n}: {text}", theirs >= least * ours
