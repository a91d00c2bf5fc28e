"""The training loop of `validate`: logistic regression by natural gradient, one task a matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from checks import without_tf32
from inputs import Source
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from cholkit.harness.hooks import CheckError

SAMPLES = 48
RATE = 0.15
RIDGE = 1e-5
MIN_VARIANCE = 1e-6
# One for each step. The value changes at 15, 30, 50, 70 and 85% of the run.
DAMPINGS = (3e-2, 3e-2, 3e-3, 3e-3, 1e-3, 1e-3, 3e-4, 3e-4, 3e-4, 1e-4, 1e-4, 1e-5)


@dataclass(frozen=True)
class Regression:
    features: Tensor  # batch x SAMPLES x n
    targets: Tensor  # batch x SAMPLES x 1

    @classmethod
    def draw(cls, batch: int, n: int, seed: int) -> "Regression":
        source = Source(batch, n, seed)
        generator, device = source.generator, source.device
        signs = 2 * torch.randint(2, (n,), generator=generator, device=device) - 1
        order = torch.randperm(n, generator=generator, device=device)
        raw = torch.randn(batch, SAMPLES, n, generator=generator, device=device)
        features = hadamard((raw * source.ramp(2.5))[..., order] * signs)
        truth = source.normal(1) * (6 / math.sqrt(n))
        with without_tf32():
            return cls(features, (features @ truth).sigmoid())

    def zero_weights(self) -> Tensor:
        batch, _, n = self.features.shape
        return self.features.new_zeros(batch, n, 1)

    def linearize(self, weights: Tensor, damping: float) -> tuple[float, Tensor, Tensor]:
        """The loss, its gradient and the damped Fisher matrix."""
        with without_tf32():
            logits = self.features @ weights
            predicted = logits.sigmoid()
            gradient = self.features.mT @ (predicted - self.targets) / SAMPLES + RIDGE * weights
            rows = self.features * (predicted * (1 - predicted)).clamp_min(MIN_VARIANCE).sqrt()
            fisher = rows.mT @ rows / SAMPLES
        fisher.diagonal(0, -2, -1).add_(damping + RIDGE)
        loss = binary_cross_entropy_with_logits(logits, self.targets).item()
        return loss, gradient, fisher.contiguous()


def hadamard(rows: Tensor) -> Tensor:
    """The orthonormal Hadamard transform of the last dimension."""
    n = rows.shape[-1]
    if n.bit_count() != 1:
        raise ValueError(f"the training loop needs n to be a power of two, not {n}")
    for level in range(n.bit_length() - 1):
        low, high = torch.unflatten(rows, -1, (-1, 2, 1 << level)).unbind(-2)
        rows = torch.stack([low + high, low - high], -2).flatten(-3)
    return rows * (1 / math.sqrt(n))


def train(problem: Regression, factorize: Callable[[int, Tensor], Tensor]) -> list[float]:
    """The loss before each step. `factorize` gets the step's index and its Fisher matrix."""
    weights, losses = problem.zero_weights(), []
    for step, damping in enumerate(DAMPINGS):
        loss, gradient, fisher = problem.linearize(weights, damping)
        update = torch.cholesky_solve(gradient, factorize(step, fisher))
        if not (math.isfinite(loss) and update.isfinite().all()):
            raise CheckError(f"step {step + 1}: the loss or the update holds NaN or Inf")
        weights -= RATE * update
        losses.append(loss)
    return losses
