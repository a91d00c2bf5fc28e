"""What takes the place of each of torch's kernels. Each gets torch's own as its first argument.

The dispatcher leaves out options at their defaults. Passing on only the rest saves time.
"""

from collections.abc import Callable
from typing import Any

import torch

from cholkit.dispatch import Plan

from .outputs import can_hold, check_info, output_mismatch, write_output
from .plans import plan_for
from .reporting import count_call
from .solve_plans import plan_solve
from .systems import Routine

Kernel = Callable[..., Any]

_UNUSABLE_OUT = Plan("torch", "`out` has another dtype or device, or needs a gradient", None)
_SOLVE_NAMES = {"trsm": "solve_triangular", "potrs": "cholesky_solve", "potri": "cholesky_inverse"}


def _cholesky_ex(theirs: Kernel, data: torch.Tensor, **options: Any) -> Any:
    engine, reason, run = plan_for(data, options.get("upper", False), True)
    out = (options["L"], options["info"]) if "L" in options else ()
    if run and out and output_mismatch(data, *out):  # Torch words its own errors.
        engine, reason, run = _UNUSABLE_OUT
    count_call("cholesky", data.dtype, engine, reason)
    if run is None:
        return theirs(data, **options)
    results = tuple(map(write_output, out, run(data))) if out else run(data)
    if options.get("check_errors"):
        check_info(results[1], "linalg.cholesky_ex")
    return results


def _solve_if_served(
    routine: Routine, triangle: torch.Tensor, sides: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor | None:
    # Torch hands lazily negated tensors to its triangular solve as they are.
    if triangle.is_neg() or sides.is_neg():
        triangle, sides = triangle.resolve_neg(), sides.resolve_neg()
    engine, reason, run = plan_solve(routine, triangle, sides)
    if run and out is not None and not can_hold(out, sides):
        engine, reason, run = _UNUSABLE_OUT
    count_call(_SOLVE_NAMES[routine.name], sides.dtype, engine, reason)
    if run is None:
        return None
    result: torch.Tensor = run(triangle, sides)
    return result if out is None else write_output(out, result)


def _solve_triangular(
    theirs: Kernel, triangle: torch.Tensor, sides: torch.Tensor, **options: Any
) -> Any:
    left, unit = options.get("left", True), options.get("unitriangular", False)
    routine = Routine("trsm", options["upper"], left, unit)
    result = _solve_if_served(routine, triangle, sides, options.get("out"))
    return theirs(triangle, sides, **options) if result is None else result


def _cholesky_solve(theirs: Kernel, sides: torch.Tensor, factor: torch.Tensor, upper: bool) -> Any:
    result = _solve_if_served(Routine("potrs", upper), factor, sides)
    return theirs(sides, factor, upper) if result is None else result


def _cholesky_inverse(
    theirs: Kernel, factor: torch.Tensor, upper: bool = False, **options: Any
) -> Any:
    result = _solve_if_served(Routine("potri", upper), factor, factor, options.get("out"))
    return theirs(factor, upper, **options) if result is None else result


# By the names of aten's operators. Both forms of `cholesky_solve` end in its helper.
REPLACEMENTS: dict[str, Kernel] = {
    "linalg_cholesky_ex": _cholesky_ex,
    "linalg_cholesky_ex.L": _cholesky_ex,
    "linalg_solve_triangular": _solve_triangular,
    "linalg_solve_triangular.out": _solve_triangular,
    "_cholesky_solve_helper": _cholesky_solve,
    "cholesky_inverse": _cholesky_inverse,
    "cholesky_inverse.out": _cholesky_inverse,
}
