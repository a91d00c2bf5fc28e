"""The board's six families of input.

For one seed and device these are the board's inputs bit for bit, so the order of the draws and of
the floating-point operations is part of the contract: do not simplify the arithmetic.
"""

from collections.abc import Callable

import torch
from torch import Tensor


class Source:
    """The float32 raw material of one input, all from one seeded generator."""

    def __init__(self, batch: int, n: int, seed: int) -> None:
        self.batch, self.n = batch, n
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def normal(self, columns: int) -> Tensor:
        return self._empty(self.n, columns).normal_(generator=self.generator)

    def uniform(self, length: int, low: float, high: float) -> Tensor:
        return self._empty(length).uniform_(low, high, generator=self.generator)

    def ramp(self, decades: float) -> Tensor:
        """n values that fall geometrically from 1 to 10^-decades."""
        return torch.logspace(0, -decades, self.n, dtype=torch.float32, device=self.device)

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(self.batch, *shape, dtype=torch.float32, device=self.device)


def _symmetric(matrix: Tensor) -> Tensor:
    return (matrix + matrix.mT).mul_(0.5)


def _damped(matrix: Tensor, damping: float) -> Tensor:
    matrix.diagonal(0, -2, -1).add_(damping)
    return _symmetric(matrix)


def _wishart(source: Source, rank: int, damping: float) -> Tensor:
    samples = source.normal(rank)
    return _damped((samples @ samples.mT).div_(float(rank)), damping)


def _dense(source: Source, cond: int) -> Tensor:
    return _wishart(source, source.n, 10.0 ** -max(cond, 2))


def _diagonal(source: Source, cond: int) -> Tensor:
    return source.ramp(max(cond, 1)).repeat(source.batch, 1).diag_embed()


def _spectrum(source: Source, cond: int) -> Tensor:
    q, r = torch.linalg.qr(source.normal(source.n))
    basis = q * torch.where(r.diagonal(0, -2, -1) < 0, -1.0, 1.0)[:, None, :]
    return _symmetric((basis * source.ramp(max(cond, 1))) @ basis.mT)


def _lowrank(source: Source, cond: int) -> Tensor:
    return _wishart(source, min(max(source.n // 8, 1), 64), 10.0 ** -max(cond, 3))


def _rowscale(source: Source, cond: int) -> Tensor:
    scale = source.ramp(max(cond, 2) / 2)
    return _damped(scale[:, None] * _wishart(source, source.n, 1e-3) * scale, 1e-6)


def _tridiagonal(source: Source, cond: int) -> Tensor:
    matrix = source.uniform(source.n, 1.5, 2.5).diag_embed()
    neighbours = source.uniform(source.n - 1, -0.25, 0.25)
    for offset in (-1, 1):
        matrix.diagonal(offset, -2, -1).add_(neighbours)
    return matrix


FAMILIES: dict[str, Callable[[Source, int], Tensor]] = {
    "dense": _dense,
    "diagonal": _diagonal,
    "spectrum": _spectrum,
    "lowrank": _lowrank,
    "rowscale": _rowscale,
    "tridiagonal": _tridiagonal,
}


def generate_input(batch: int, n: int, cond: int, seed: int, case: str = "dense") -> Tensor:
    """A contiguous batch of positive definite matrices, on the GPU when there is one."""
    return FAMILIES[case](Source(batch, n, seed), cond).contiguous()
