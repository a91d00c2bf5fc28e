"""From the shapes and strides of a solve's tensors to the one system that the kernels take.

That is T X = B, over one batch. Broadcasting, the side and the memory orders become strides, so
only a matrix with gaps is copied.
"""

from typing import Any, Literal, NamedTuple

import torch

from runtime.library.layout import Sizes, new_matrices


class Routine(NamedTuple):
    """One of kernels_cu/solves/api.h, with torch's options."""

    name: Literal["trsm", "potrs", "potri", "potrf_backward"]
    upper: bool
    left: bool = True
    unit: bool = False


class System(NamedTuple):
    batch: Sizes
    n: int
    columns: int  # Of B.
    upper: bool
    unit: bool
    # Strides: one for each axis of the batch, and then those of rows and of columns.
    triangle: Sizes
    sides: Sizes
    solutions: Sizes


def shapes_agree(triangle: torch.Tensor, sides: torch.Tensor, left: bool) -> bool:
    """Apart from their batches, which may still fail to broadcast."""
    if triangle.dim() < 2 or sides.dim() < 2:
        return False
    return triangle.shape[-2] == triangle.shape[-1] == sides.shape[-2 if left else -1]


def has_solutions(triangle: torch.Tensor, sides: torch.Tensor, left: bool) -> bool:
    """Whether torch would return at least one entry."""
    try:
        return (
            shapes_agree(triangle, sides, left) and new_result("trsm", triangle, sides).numel() > 0
        )
    except RuntimeError:  # The batches do not broadcast.
        return False


def new_result(routine: str, triangle: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    """Column-major, as torch's are. A gradient is row-major, or autograd would mostly copy it."""
    broadcast: Any = torch.broadcast_shapes
    shape = *broadcast(triangle.shape[:-2], sides.shape[:-2]), *sides.shape[-2:]
    return new_matrices(sides, shape, by_columns=routine != "potrf_backward")


def has_gaps(matrices: torch.Tensor) -> bool:
    """Whether neither its rows nor its columns are adjacent entries."""
    return 1 not in (*matrices.stride()[-2:], *matrices.shape[-2:])


def without_gaps(matrices: torch.Tensor) -> torch.Tensor:
    """A matrix that is broadcast is copied once."""
    if not has_gaps(matrices):
        return matrices
    distinct = tuple(slice(None if stride else 1) for stride in matrices.stride()[:-2])
    return matrices[distinct].contiguous().expand_as(matrices)


def system_of(
    routine: Routine, triangle: torch.Tensor, sides: torch.Tensor, solutions: torch.Tensor
) -> System:
    """Axes of the batch are merged wherever all three tensors allow."""
    upper = routine.upper
    if not routine.left:
        upper, triangle, sides, solutions = not upper, triangle.mT, sides.mT, solutions.mT
    if upper and routine.name != "trsm":  # An upper factor is the lower one's transpose.
        upper, triangle = False, triangle.mT
    *batch, n, columns = solutions.shape
    tensors = triangle.expand(*batch, n, n), sides.expand_as(solutions), solutions
    sizes: list[int] = []
    steps: list[list[int]] = []
    for axis, size in enumerate(batch):
        if size == 1:
            continue
        step = [tensor.stride(axis) for tensor in tensors]
        if steps and steps[-1] == [size * stride for stride in step]:
            size *= sizes.pop()
            steps.pop()
        sizes.append(size)
        steps.append(step)
    strides = [
        (*(step[i] for step in steps or [[0, 0, 0]]), *tensor.stride()[-2:])
        for i, tensor in enumerate(tensors)
    ]
    return System(tuple(sizes or [1]), n, columns, upper, routine.unit, *strides)
