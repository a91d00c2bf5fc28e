"""The library's functions. `cholesky` and `cholesky_ex` mean what they do in `torch.linalg`."""

from typing import NamedTuple

import torch

from .library.arguments import checked_input, has_own_dispatch, is_plain, suits_operator
from .library.dispatcher import DISPATCHER as DISPATCHER  # For the tuner.
from .library.explanation import explain
from .library.operator import CHECK_OPERATOR, CHOLESKY_OPERATOR
from .library.outputs import check_info, check_outputs, write_output
from .library.override import install, installed, uninstall
from .library.plans import plan_for, plan_into
from .library.precompilation import precompile
from .library.reporting import report
from .library.solves import cholesky_inverse, cholesky_solve, solve_triangular

__all__ = [
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_solve",
    "explain",
    "install",
    "installed",
    "precompile",
    "report",
    "solve_triangular",
    "uninstall",
]


class CholeskyResult(NamedTuple):
    L: torch.Tensor
    info: torch.Tensor


def cholesky(
    input: torch.Tensor, *, upper: bool = False, out: torch.Tensor | None = None
) -> torch.Tensor:
    """The Cholesky factor of each matrix in `input`, lower unless `upper` is set.

    Only that triangle of the input is read. The call waits for the GPU, and raises
    `torch.linalg.LinAlgError` if a matrix is not positive definite.
    """
    if not isinstance(input, torch.Tensor):  # It may define `__torch_function__`.
        return torch.linalg.cholesky(input, upper=upper, out=out)
    both = None if out is None else (out, input.new_empty(input.shape[:-2], dtype=torch.int32))
    return cholesky_ex(input, upper=upper, check_errors=True, out=both).L


def cholesky_ex(
    input: torch.Tensor,
    *,
    upper: bool = False,
    check_errors: bool = False,
    out: tuple[torch.Tensor, torch.Tensor] | None = None,
) -> CholeskyResult:
    """As `cholesky`, but it neither waits nor raises unless `check_errors` is set.

    For each matrix, `info` is 0, or the order of its first leading minor that is not positive
    definite.
    """
    if out is None and is_plain(input) and (run := plan_for(input, upper, False).run):
        factor, info = run(input)
    else:
        factor, info = _factor_dispatched(input, bool(upper), out)
    if check_errors:
        is_traced = torch.compiler.is_compiling() and not has_own_dispatch(info)
        (CHECK_OPERATOR if is_traced else check_info)(info)
    return CholeskyResult(factor, info)


def _factor_dispatched(
    data: torch.Tensor, upper: bool, out: tuple[torch.Tensor, torch.Tensor] | None
) -> tuple[torch.Tensor, torch.Tensor]:
    if isinstance(data, torch.Tensor):
        data = checked_input(data, may_cast=out is None)
    if not suits_operator(data):
        factor, info = torch.linalg.cholesky_ex(data, upper=upper, out=out)
        return factor, info
    if out is not None:
        check_outputs(data, out)
        if is_plain(data) and (run := plan_into(data, upper, False, out).run):
            factor, info = run(data)
            return factor, info
    factor, info = CHOLESKY_OPERATOR(data, upper)
    if out is None:
        return factor, info
    return write_output(out[0], factor), write_output(out[1], info)
