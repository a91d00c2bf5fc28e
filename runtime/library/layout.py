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


def dense_strides(shape: Sizes, by_columns: bool) -> Sizes:
    """Those of `new_matrices`, for a shape that is not empty."""
    rows, columns = shape[-2:]
    strides, step = [rows, 1] if by_columns else [1, columns], rows * columns
    for size in shape[-3::-1]:
        strides.append(step)
        step *= size
    return tuple(reversed(strides))


def _has_strides(shape: Sizes, strides: Sizes, wanted: Sizes) -> bool:
    """An axis of one entry may have any stride."""
    triples = zip(shape, strides, wanted, strict=True)
    return strides == wanted or all(size == 1 or own == each for size, own, each in triples)


def layout_of(shape: Sizes, strides: Sizes, upper: bool, like_torch: bool) -> Layout:
    """Torch's factors are column-major. A direct call's are too, but only if they are upper."""
    shape = tuple(shape)
    row_major = dense_strides(shape, by_columns=False)
    column_major = (*row_major[:-2], 1, shape[-1])
    by_rows = _has_strides(shape, strides, row_major)
    by_columns = not by_rows and _has_strides(shape, strides, column_major)
    return Layout(
        shape=shape,
        strides=column_major if upper or like_torch else row_major,
        batch=math.prod(shape[:-2]),
        n=shape[-1],
        upper=upper,
        is_dense=by_rows or by_columns,
        input_by_columns=by_columns != upper,
        output_by_columns=like_torch and not upper,
    )
