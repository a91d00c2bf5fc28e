"""How the matrices of one call lie in memory.

Every engine reads a lower triangle and writes a lower factor. An upper triangle is the lower one of
the transpose, so `upper` only changes which way the same memory is read.
"""

import math
from typing import NamedTuple

import torch

Sizes = tuple[int, ...]


class Layout(NamedTuple):
    shape: Sizes
    strides: Sizes  # The factor's.
    batch: int
    n: int
    upper: bool
    is_dense: bool  # Whether the input is row-major or column-major without gaps.
    # The order of the lower triangles. An input with gaps counts as its row-major copy.
    input_by_columns: bool
    output_by_columns: bool


def transposed_if(condition: bool, matrices: torch.Tensor) -> torch.Tensor:
    return matrices.mT if condition else matrices


def new_matrices(like: torch.Tensor, shape: Sizes, by_columns: bool) -> torch.Tensor:
    """Dense, and no view. The shape may be symbolic."""
    *leading, rows, columns = range(len(shape))
    order = [*leading, columns, rows] if by_columns else [*leading, rows, columns]
    return torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device)


def layout_of(shape: Sizes, strides: Sizes, upper: bool, like_torch: bool) -> Layout:
    """Torch's factors are column-major. A direct call's are too, but only if they are upper."""
    data = torch.empty_strided(shape, strides, device="meta")
    by_columns = not data.is_contiguous() and data.mT.is_contiguous()
    return Layout(
        shape=tuple(shape),
        strides=new_matrices(data, shape, by_columns=upper or like_torch).stride(),
        batch=math.prod(shape[:-2]),
        n=shape[-1],
        upper=upper,
        is_dense=by_columns or data.is_contiguous(),
        input_by_columns=by_columns != upper,
        output_by_columns=like_torch and not upper,
    )
