"""A seeded search for the input whose factor has the largest residual, on the emulator.

    python -m tests.kernels.adversary SEED STEPS

It prints each recipe that beats the last. test_residual.py keeps the best that it has found.
"""

import random
import sys
from dataclasses import astuple, dataclass, fields, replace

import torch

from tests.emulator.build import build_emulated_kernels
from tests.kernels.engines import run
from tests.matrices import residual_units

N = 512  # The smallest size that is routed to the fast rung, where the tolerance is tightest.


def with_rounding_errors(factor, errors):
    """A matrix whose fast factor is `factor`, each entry rounded by `errors` half-ulps of FP16.

    The entries below the diagonal blocks must fit FP16, and the errors lie between -1 and 1.
    """
    block = torch.arange(len(factor), device=factor.device) // 16
    half_ulps = 2.0 ** (factor.abs().log2().floor() - 11)
    offsets = errors * half_ulps * (block[:, None] > block)
    residual = offsets @ (factor * (block[:, None] == block)).T
    return (factor @ factor.T + residual + residual.T).float()[None]


@dataclass(frozen=True)
class Recipe:
    """A factor with dense last rows and first columns. Each number lies between 0 and 1."""

    rows: float
    columns: float
    magnitude: float
    last_row: float  # Its size sets the lower bound on the norm.
    error: float  # How nearly each entry lies halfway between two FP16 numbers.
    alternation: float  # The share of errors whose signs alternate. The others are positive.
    chain: float  # Near 1, a subdiagonal cancels the dense rows in the matrix, and signs agree.
    pivot: float

    def matrix(self):
        generator = torch.Generator().manual_seed(0)
        draws = torch.rand(2, N, N, generator=generator, dtype=torch.float64)
        index, pivot = torch.arange(N), round(48 + 48 * self.pivot) / 64
        dense = (index[:, None] >= N - 1 - N**self.rows) | (index < N**self.columns - 1)
        signs = 1 - 2 * (draws[0] > (1 + self.chain) / 2).double()
        factor = signs * dense * 2 ** (3 * self.magnitude - 2) / N**0.5
        factor[-1] = (1 - 2 * (index % 2)) * 2 ** (2 * self.last_row - 2.5) / N**0.5
        factor.diagonal(-1)[:-1].fill_(-self.chain * pivot)
        factor = factor.tril(-1).half().double() + pivot * torch.eye(N)
        errors = 1 - 2 * ((draws[1] < self.alternation) & (index % 2 == 1)).double()
        errors.diagonal(-1).zero_()
        return with_rounding_errors(factor, 0.98 * self.error * errors)

    def mutated(self, dice):
        names = dice.sample([field.name for field in fields(self)], dice.randint(1, 3))
        spread = dice.choice([0.02, 0.1, 0.4])
        moved = {name: dice.gauss(getattr(self, name), spread) for name in names}
        return replace(self, **{name: round(min(max(x, 0), 1), 3) for name, x in moved.items()})


def search(engine, seed, steps, start=None):
    """Climbs from `start`, or the best of some random recipes. Yields each find and its units."""
    dice = random.Random(seed)
    best, worst_units = None, -1
    for step in range(steps):
        if start and best is None:
            recipe = start
        elif not start and (best is None or step < steps // 5):
            recipe = Recipe(*(dice.choice([0, 1, round(dice.random(), 3)]) for _ in fields(Recipe)))
        else:
            recipe = best.mutated(dice)
        matrix = recipe.matrix()
        if torch.linalg.cholesky_ex(matrix.double()).info.any():
            continue
        units = residual_units(matrix, engine(matrix))
        if not units <= worst_units:  # NaN is a find too.
            best, worst_units = recipe, units
            yield recipe, units


def main(seed, steps):
    kernels = build_emulated_kernels()
    for recipe, units in search(
        lambda a: run("dataflow", kernels, a, fast=1, group=1), seed, steps
    ):
        print(f"{units:6.2f} units: Recipe{astuple(recipe)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
