"""Sparse matrices whose factors fill in.

The roundings in a dense row or column of the factor add up, while the norm of the matrix, and with
it the tolerance, stays small. Each matrix draws a height from 1 to 4, which gives its square roots
every mantissa.
"""

import math

import torch
from inputs import Source
from torch import Tensor

HUBS = 4


def _zeros(source: Source) -> Tensor:
    return torch.zeros(source.batch, source.n, source.n, device=source.device)


def _mirrored(source: Source, lower: Tensor) -> Tensor:
    return lower.add_(lower.tril(-1).mT).mul_(source.uniform(1, 1, 4)[:, :, None])


def _path(source: Source, length: int, cond: int) -> Tensor:
    """The lower triangle of a path's Laplacian, then 4 I. The path's pivots are all about 1."""
    lower = _zeros(source)
    diagonal = lower.diagonal(0, 1, 2).fill_(4)
    diagonal[:, :length] = 2 + 10.0 ** (-2 * cond - 2)
    diagonal[:, 0] = 1
    lower.diagonal(-1, 1, 2)[:, : max(length - 1, 0)] = -1
    return lower


def chain(source: Source, cond: int) -> Tensor:
    """A path, and a last node that is tied to its first. The factor's last row is dense."""
    lower = _path(source, source.n - 1, cond)
    lower[:, 1:, 0][:, -1:] = math.sqrt(3.2 / source.n)
    return _mirrored(source, lower)


def comb(source: Source, cond: int) -> Tensor:
    """A path with a leaf on each node, the leaves last. The path's later columns are dense."""
    length = (source.n + 1) // 2
    lower = _path(source, length, cond)
    lower.diagonal(-length, 1, 2).fill_(1.5 / length)
    return _mirrored(source, lower)


def arrow(source: Source, cond: int) -> Tensor:
    """Paths of 64 nodes as diagonal blocks, each with one tie to each of a few last nodes."""
    n, border = source.n, min(HUBS, source.n - 1)
    lower = _path(source, n - border, cond)
    lower.diagonal(-1, 1, 2)[:, 63::64] = 0
    lower.diagonal(0, 1, 2)[:, : n - border : 64] = 1
    ties = source.uniform(border, 0.5, 1)[:, :, None] * math.sqrt(3.2 / (HUBS * n))
    lower[:, n - border :, : n - border : 64] = ties
    return _mirrored(source, lower)


def _laplacian(source: Source, edges: Tensor, cond: int) -> Tensor:
    """From weights below the diagonal."""
    degrees = edges.sum(1) + edges.sum(2)
    edges.neg_().diagonal(0, 1, 2).add_(degrees + 10.0**-cond)
    return _mirrored(source, edges)


def torus(source: Source, cond: int) -> Tensor:
    """A mesh with periodic boundaries, whose last rows fill in."""
    edges, width = _zeros(source), math.isqrt(source.n)
    for step in (1, width, source.n - width, source.n - 1):
        edges.diagonal(-step, 1, 2).fill_(1)
    return _laplacian(source, edges.tril_(-1), cond)


def hubs(source: Source, cond: int) -> Tensor:
    """A path, with each node tied weakly to one of a few hubs at random places."""
    n, edges = source.n, _zeros(source)
    places = source.uniform(HUBS, 0, n).long().clamp_max_(n - 1)
    hub_of_node = places[:, torch.arange(n, device=source.device) % HUBS, None]
    edges.scatter_(2, hub_of_node, HUBS / n)
    edges = (edges + edges.mT).tril_(-1)
    edges.diagonal(-1, 1, 2).fill_(1)
    return _laplacian(source, edges, cond)


SPARSE_FAMILIES = {family.__name__: family for family in (chain, comb, arrow, torus, hubs)}
