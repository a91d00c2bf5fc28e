"""`cholesky` and `cholesky_ex`, with the meaning that they have in `torch.linalg`."""

from typing import NamedTuple

import torch

from kernels_triton.failed_minor import first_failed_minors
from runtime.dispatch import Dispatcher
from runtime.gradient import call_on_plain
from runtime.policy import Policy
from runtime.tensors import check_input, factor_any_layout, suits_engines


def _current_stream(device: int) -> int:
    """As Triton's launches find it. `torch.cuda.current_stream` takes several microseconds."""
    return torch._C._cuda_getCurrentRawStream(device)


# Calls may overlap on two streams or be captured in a graph, so they share nothing.
DISPATCHER = Dispatcher(
    Policy(may_round=False, may_lift=False, queue=_current_stream, kept_counters=None)
)


class CholeskyResult(NamedTuple):
    L: torch.Tensor
    info: torch.Tensor


def cholesky(input: torch.Tensor, *, upper: bool = False) -> torch.Tensor:
    """The Cholesky factor of each matrix in `input`, lower unless `upper` is set.

    Only that triangle of the input is read. The call waits for the GPU, and raises
    `torch.linalg.LinAlgError` if a matrix is not positive definite.
    """
    return cholesky_ex(input, upper=upper, check_errors=True).L


def cholesky_ex(
    input: torch.Tensor, *, upper: bool = False, check_errors: bool = False
) -> CholeskyResult:
    """As `cholesky`, but it neither waits nor raises unless `check_errors` is set.

    For each matrix, `info` is 0, or the order of its first leading minor that is not positive
    definite.
    """
    check_input(input)
    if suits_engines(input):
        lower = factor_any_layout(DISPATCHER, input, read_upper=upper)
        factor, info = lower.mT if upper else lower, call_on_plain(lower, first_failed_minors)
    else:
        factor, info = torch.linalg.cholesky_ex(input, upper=upper)
    if check_errors:
        call_on_plain(info, _raise_first_failure)
    return CholeskyResult(factor, info)


def _raise_first_failure(info: torch.Tensor) -> torch.Tensor:
    orders = info.flatten().cpu()
    if not orders.any():
        return info
    element = int(orders.nonzero()[0])
    where = f"(Batch element {element}): " if info.dim() else ""
    raise torch.linalg.LinAlgError(  # type: ignore[attr-defined]
        f"cholesky: {where}The factorization could not be completed because the input is not "
        f"positive-definite (the leading minor of order {int(orders[element])} is not "
        "positive-definite)."
    )
