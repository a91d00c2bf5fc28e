"""Programs that use GPyTorch and BoTorch. Each gives one step, at their default settings."""

from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], object]


def _observations(n: int, dtype: torch.dtype = torch.float32) -> tuple[torch.Tensor, torch.Tensor]:
    points = torch.rand(n, 4, dtype=dtype)
    return points, (6 * points).sin().sum(1) + 0.1 * torch.randn_like(points[:, 0])


def _with_rbf_prior(model: Any) -> Any:
    import gpytorch

    model.mean = gpytorch.means.ConstantMean()
    model.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
    model.forward = lambda x: gpytorch.distributions.MultivariateNormal(
        model.mean(x), model.kernel(x)
    )
    return model


def _training_step(objective: Any, points: torch.Tensor, values: torch.Tensor) -> Step:
    optimizer = torch.optim.Adam(objective.parameters(), lr=0.01)

    def step() -> None:
        optimizer.zero_grad()
        (-objective(objective.model(points), values)).backward()
        optimizer.step()

    return step


def exact_gp(n: int) -> Step:
    """Above n = 800, GPyTorch uses conjugate gradients."""
    import gpytorch

    points, values = _observations(n)
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = _with_rbf_prior(gpytorch.models.ExactGP(points, values, likelihood))
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    return _training_step(objective, points, values)


def exact_gp_by_cholesky(n: int) -> Step:
    import gpytorch

    default_step = exact_gp(n)

    def step() -> None:
        with gpytorch.settings.max_cholesky_size(n):
            default_step()

    return step


def svgp(batch: int, inducing: int) -> Step:
    """It factors in float64, although the model is float32."""
    import gpytorch

    class Model(gpytorch.models.ApproximateGP):  # type: ignore[misc]
        def __init__(self) -> None:
            posterior = gpytorch.variational.CholeskyVariationalDistribution(inducing)
            locations = _observations(inducing)[0]
            super().__init__(gpytorch.variational.VariationalStrategy(self, locations, posterior))

    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    objective = gpytorch.mlls.VariationalELBO(likelihood, _with_rbf_prior(Model()), 16 * batch)
    return _training_step(objective, *_observations(batch))


def botorch_acquisition(n: int, restarts: int) -> Step:
    """The gradient of qLogEI for batches of four candidates, in float64 as BoTorch advises."""
    import botorch

    points, values = _observations(n, torch.float64)
    model = botorch.models.SingleTaskGP(points, values[:, None]).eval()
    acquisition = botorch.acquisition.qLogExpectedImprovement(model, values.max())
    candidates = torch.rand(restarts, 4, 4, dtype=torch.float64, requires_grad=True)
    return lambda: torch.autograd.grad(acquisition(candidates).sum(), candidates)
