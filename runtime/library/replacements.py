"""What takes the place of each of torch's kernels. Each gets torch's own as its first argument.

The dispatcher leaves out options at their defaults. Passing on only the rest saves time.
"""

from collections.abc import Callable
from typing import Any

import torch

from cholkit.dispatch import Plan

from .outputs import can_hold, check_info, output_mismatch
from .plans import OUT_OF_MEMORY, plan_for, plan_into
from .reporting import count_call
from .solve_plans import plan_solve, plan_solve_into
from .systems import Routine

Kernel = Callable[..., Any]

_UNUSABLE_OUT = Plan("torch", "`out` has another dtype or device, or needs a gradient", None)
_POTRS = {upper: Routine("potrs", upper) for upper in (False, True)}
_SOLVE_NAMES = {"trsm": "solve_triangular", "potrs": "cholesky_solve", "potri": "cholesky_inverse"}


def run_counted(operator: str, plan: Plan, *tensors: torch.Tensor) -> Any:
    """None if torch must serve the call."""
    engine, reason, run = plan
    results = run and run(*tensors)
    if run and results is None:
        engine, reason, _ = OUT_OF_MEMORY
    count_call(operator, tensors[-1].dtype, engine, reason)
    return results


def _cholesky_ex(theirs: Kernel, data: torch.Tensor, **options: Any) -> Any:
    upper = options.get("upper", False)
    if "L" not in options:
        plan = plan_for(data, upper, True)
    elif output_mismatch(data, options["L"], options["info"]):  # Torch words its own errors.
        plan = _UNUSABLE_OUT
    else:
        plan = plan_into(data, upper, True, (options["L"], options["info"]))
    if (results := run_counted("cholesky", plan, data)) is None:
        return theirs(data, **options)
    if options.get("check_errors"):
        check_info(results[1], "linalg.cholesky_ex")
    return results


def _solve_if_served(
    routine: Routine, triangle: torch.Tensor, sides: torch.Tensor, out: torch.Tensor | None = None
) -> torch.Tensor | None:
    # Torch hands lazily negated tensors to its triangular solve as they are.
    if triangle.is_neg() or sides.is_neg():
        triangle, sides = triangle.resolve_neg(), sides.resolve_neg()
    if out is None:
        plan = plan_solve(routine, triangle, sides)
    elif can_hold(out, sides):
        plan = plan_solve_into(routine, triangle, sides, out)
    else:
        plan = _UNUSABLE_OUT
    result: torch.Tensor | None = run_counted(_SOLVE_NAMES[routine.name], plan, triangle, sides)
    return result


def _solve_triangular(
    theirs: Kernel, triangle: torch.Tensor, sides: torch.Tensor, **options: Any
) -> Any:
    left, unit = options.get("left", True), options.get("unitriangular", False)
    routine = Routine("trsm", options["upper"], left, unit)
    result = _solve_if_served(routine, triangle, sides, options.get("out"))
    return theirs(triangle, sides, **options) if result is None else result


def _cholesky_solve(theirs: Kernel, sides: torch.Tensor, factor: torch.Tensor, upper: bool) -> Any:
    result = _solve_if_served(_POTRS[upper], factor, sides)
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
