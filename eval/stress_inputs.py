"""The inputs of `stress`: the board's families, matrices from real work, and mixed batches.

In every family a higher `cond` is harder. All but `spectrum` avoid a QR, which is slow.
"""

import math
from collections.abc import Callable

import torch
from checks import without_tf32
from inputs import FAMILIES, Source
from sparse_inputs import SPARSE_FAMILIES
from torch import Tensor
from training import SAMPLES

from task import TestSpec

Family = Callable[[Source, int], Tensor]

MIXED_PREFIX = "dense+"
EASY_COND = 2
MAX_SAMPLES = 512


def _each(source: Source, low: float, high: float) -> Tensor:
    """One uniform number for each matrix, shaped to scale it."""
    return source.uniform(1, low, high)[:, :, None]


def _plus_diagonal(matrix: Tensor, amount: Tensor | float) -> Tensor:
    matrix.diagonal(0, -2, -1).add_(amount)
    return matrix


def _gaps(points: Tensor) -> Tensor:
    return points[:, :, None] - points[:, None, :]


def _toeplitz(column: Tensor) -> Tensor:
    both_ways = torch.cat([column[:, 1:].flip(-1), column], -1)
    return both_ways.unfold(-1, column.shape[-1], 1).flip(-2)


def _rbf(source: Source, cond: int) -> Tensor:
    """A squared-exponential kernel on points of a square, plus noise."""
    x, y = (source.uniform(source.n, 0, 1) for _ in range(2))
    squares = _gaps(x).square_().add_(_gaps(y).square_())
    return _plus_diagonal(squares.div_(-2 * _each(source, 0.05, 0.5) ** 2).exp_(), 10.0**-cond)


def _matern(source: Source, cond: int) -> Tensor:
    """A Matern 3/2 kernel on sorted times, plus noise."""
    times = source.uniform(source.n, 0, 1).sort().values
    distances = _gaps(times).abs_().div_(_each(source, 0.02, 0.2))
    return _plus_diagonal(distances.neg().exp_().mul_(distances.add_(1)), 10.0**-cond)


def _covariance(source: Source, cond: int) -> Tensor:
    """Too few samples of features that share a trend and differ in scale, with shrinkage."""
    count = min(source.n // 2 + 1, MAX_SAMPLES)
    samples = source.normal(count) + source.uniform(count, -2, 2)[:, None, :]
    samples *= 10 ** source.uniform(source.n, -2, 2)[:, :, None]
    product = samples @ samples.mT
    matrix = (product + product.mT).div_(2 * count)
    matrix.diagonal(0, -2, -1).mul_(1 + 10.0**-cond)
    return matrix


def _fisher(source: Source, cond: int) -> Tensor:
    """Logistic regression's Fisher matrix, from a few samples of correlated features, damped."""
    spread = (source.normal(SAMPLES) * source.ramp(2.5)[:, None]).cpu().double()
    spectrum = torch.fft.fft(spread, dim=1, norm="ortho")
    features = (spectrum.real + spectrum.imag).float().to(source.device)  # An orthogonal mixture.
    predicted = source.uniform(SAMPLES, -4, 4).sigmoid()[:, None, :]
    features *= (predicted * (1 - predicted)).sqrt()
    product = features @ features.mT
    return _plus_diagonal((product + product.mT).div_(2 * SAMPLES), 10.0**-cond)


def _shifted_laplacian(upper_weights: Tensor, cond: int) -> Tensor:
    weights = upper_weights + upper_weights.mT
    degrees = weights.sum(-1)
    return _plus_diagonal(weights.neg_(), degrees + 10.0**-cond)


def _laplacian(source: Source, cond: int) -> Tensor:
    """A random graph with about eight weighted edges at a node."""
    n = source.n
    draws = source.uniform(n * n, 1 - max(n / 8, 1), 1).view(-1, n, n)
    return _shifted_laplacian(draws.clamp_min_(0).triu(1), cond)


def _grid(source: Source, cond: int) -> Tensor:
    """The five-point stencil, on a grid that is as square as n allows."""
    n, width = source.n, math.isqrt(source.n)
    weights = torch.zeros(source.batch, n, n, device=source.device)
    weights.diagonal(1, -2, -1).fill_(1)[:, width - 1 :: width] = 0
    weights.diagonal(width, -2, -1).fill_(1)
    return _shifted_laplacian(weights, cond)


def _decay(source: Source, cond: int) -> Tensor:
    """Correlations that fall geometrically with the lag."""
    rate = source.uniform(1, 1, 5) * 10.0**-cond
    return _toeplitz((-rate * torch.arange(source.n, device=source.device)).exp())


def _circulant(source: Source, cond: int) -> Tensor:
    """Eigenvalues spread over `cond` decades in the Fourier basis: `spectrum` at any size."""
    exponents = source.uniform(source.n // 2 + 1, -cond, 0).cpu().double()
    column: Tensor = torch.fft.irfft(10**exponents, source.n)
    return _toeplitz(column.float().to(source.device))


def _scaled(source: Source, cond: int) -> Tensor:
    """An easy matrix, times 10^(5 cond) or its inverse."""
    scale = torch.where(_each(source, -1, 1) < 0, 10.0 ** (-5 * cond), 10.0 ** (5 * cond))
    return FAMILIES["dense"](source, EASY_COND).mul_(scale)


# Equal entries round alike, so in the families below errors add up where they would cancel. How
# badly depends on the last bits of the entries, so each matrix draws its own.


def _height_and_gap(source: Source, cond: int) -> tuple[Tensor, Tensor]:
    """Heights from 1 to 4 give a square root every mantissa."""
    return _each(source, 1, 4), 10 ** _each(source, -cond, min(1 - cond, 0))


def _correlation(labels: Tensor, gap: Tensor) -> Tensor:
    """1 between equal labels, and 1 - gap between others."""
    return torch.where(labels[:, None] == labels, 1.0, 1 - gap)


def _constant(source: Source, cond: int) -> Tensor:
    height, gap = _height_and_gap(source, cond)
    return _correlation(torch.arange(source.n, device=source.device), gap).mul_(height)


def _constant_112(source: Source, cond: int) -> Tensor:
    """1.12 (0.95 + 0.05 I) at cond 2: healthy pivots, and a bad case for 11-bit products."""
    gap = torch.full((source.batch, 1, 1), 5 * 10.0 ** -max(cond, 1), device=source.device)
    return _correlation(torch.arange(source.n, device=source.device), gap).mul_(1.12)


def _kronecker(small_first: bool, coupled: bool) -> Family:
    """The Kronecker product of a `constant` matrix and one of order 2 to 4, cut to n.

    The small one is the identity, or has equal correlations when `coupled`.
    """

    def family(source: Source, cond: int) -> Tensor:
        order = 2 + source.generator.initial_seed() % 3
        index = torch.arange(source.n, device=source.device)
        period = math.ceil(source.n / order) if small_first else order
        outer, inner = index // period, index % period
        small, large = (outer, inner) if small_first else (inner, outer)
        height, gap = _height_and_gap(source, cond)
        small_gap = _each(source, 0.3, 0.9) if coupled else torch.ones_like(gap)
        return _correlation(large, gap).mul_(_correlation(small, small_gap)).mul_(height)

    return family


PLAIN_FAMILIES: dict[str, Family] = {
    **FAMILIES,
    **SPARSE_FAMILIES,
    "rbf": _rbf,
    "matern": _matern,
    "covariance": _covariance,
    "fisher": _fisher,
    "laplacian": _laplacian,
    "grid": _grid,
    "decay": _decay,
    "circulant": _circulant,
    "scaled": _scaled,
    "constant": _constant,
    "constant-1.12": _constant_112,
    "kron-blocks": _kronecker(small_first=True, coupled=False),
    "kron-strided": _kronecker(small_first=False, coupled=False),
    "kron-coupled": _kronecker(small_first=True, coupled=True),
}
STRESS_FAMILIES = [*PLAIN_FAMILIES, *(MIXED_PREFIX + name for name in PLAIN_FAMILIES)]


@without_tf32()  # Every file gets the same input, whatever it turned on.
def generate_stress_input(spec: TestSpec) -> Tensor:
    """A batch of one family, or for `dense+FAMILY` an easy batch with one matrix of that family."""
    batch, n, seed, name = spec["batch"], spec["n"], spec["seed"], spec.get("case", "dense")
    family = PLAIN_FAMILIES[name.removeprefix(MIXED_PREFIX)]
    if not name.startswith(MIXED_PREFIX):
        return family(Source(batch, n, seed), spec["cond"]).contiguous()
    matrices = FAMILIES["dense"](Source(batch, n, seed), EASY_COND).contiguous()
    matrices[seed % batch] = family(Source(1, n, seed + 1), spec["cond"])[0]
    return matrices
