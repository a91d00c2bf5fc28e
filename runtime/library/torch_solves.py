"""Each of the solves' routines by torch's kernels, in the layout that ours give."""

import torch

from runtime.gradient import input_gradient
from runtime.library.systems import Routine, new_result


def solve_by_torch(routine: Routine, triangle: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    name, upper, left, unit = routine
    result = new_result(name, triangle, sides)
    if name == "trsm":
        options = {"upper": upper, "left": left, "unitriangular": unit}
        torch.linalg.solve_triangular(triangle, sides, **options, out=result)
    elif name == "potrs":
        torch.cholesky_solve(sides, triangle, upper, out=result)
    elif name == "potri":
        torch.cholesky_inverse(triangle, upper, out=result)
    else:
        result.copy_(input_gradient(triangle, sides))
    return result
