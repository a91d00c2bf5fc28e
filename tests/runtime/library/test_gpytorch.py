"""A GPyTorch model, unchanged but for `installed()`."""

import pytest
import torch

gpytorch = pytest.importorskip("gpytorch")


class Regression(gpytorch.models.ExactGP):
    def __init__(self, points, values):
        super().__init__(points, values, gpytorch.likelihoods.GaussianLikelihood())
        self.mean = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, points):
        return gpytorch.distributions.MultivariateNormal(self.mean(points), self.kernel(points))


def losses_of_training(n, steps, device, dtype):
    points = torch.linspace(0, 1, n, device=device)
    values = (6 * points).sin() + 0.2 * (points * 1e4).sin()
    points, values = points.to(dtype), values.to(dtype)
    model = Regression(points, values).to(device, dtype)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.1), []
    with gpytorch.settings.max_cholesky_size(n):
        for _ in range(steps):
            optimizer.zero_grad()
            loss = -likelihood(model(points), values)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


def test_training_reaches_the_same_loss(library, served, device):
    """The same as in float64. Torch's float32 is itself about as far off as the tolerance."""
    n, steps = (1500, 50) if device == "cuda" else (12, 4)
    expected = losses_of_training(n, steps, device, torch.float64)
    with library.installed():
        found = losses_of_training(n, steps, device, torch.float32)
    assert served == [(n, n)] * steps
    assert found == pytest.approx(expected, abs=1e-4)
    assert found[-1] < found[0]
