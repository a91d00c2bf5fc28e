"""Our backward pass for torch's `cholesky`, whose own spends most of its time on one product.

It takes only an ordinary call: no subclass, mode, transform or tangent lies under autograd.
"""

from typing import Any

import torch
from torch.autograd import forward_ad

from ..gradient import gradient_from_product
from .arguments import is_plain
from .layout import transposed_if
from .outputs import check_info
from .plans import plan_for
from .replacements import Kernel, run_counted
from .solve_operators import full_matmul
from .solve_plans import plan_solve
from .systems import Routine


class CholkitCholeskyEx(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, data: torch.Tensor, kernel: Kernel, options: dict[str, bool]) -> Any:
        factor, info = kernel(data, **options)
        ctx.upper = options.get("upper", False)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(info)
        ctx.save_for_backward(factor)
        return factor, info

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[Any, None, None]:
        if gradients[0] is None:
            return None, None, None
        lower, gradient = (transposed_if(ctx.upper, t) for t in (*ctx.saved_tensors, gradients[0]))
        result = None
        if is_plain(lower) and is_plain(gradient):
            plan = plan_solve(Routine("potrf_backward", upper=False), lower, gradient)
            result = run_counted("cholesky_backward", plan, lower, gradient)
        if result is None:
            result = gradient_from_product(lower, full_matmul(lower.mT, gradient))
        return result, None, None


def _record_cholesky_ex(kernel: Kernel, data: torch.Tensor, options: dict[str, bool]) -> Any:
    """`kernel` is the device's. None leaves the call to torch's autograd."""
    if forward_ad._current_level >= 0:
        return None
    if not (data.requires_grad and torch.is_grad_enabled()):
        return kernel(data, **options)  # This saves a second entry into Python.
    if plan_for(data, options.get("upper", False), True).run is None:
        return None
    return CholkitCholeskyEx.apply(data, kernel, options)  # type: ignore[no-untyped-call]


def _record_cholesky(kernel: Kernel, data: torch.Tensor, options: dict[str, bool]) -> Any:
    if (results := _record_cholesky_ex(kernel, data, options)) is None:
        return None
    check_info(results[1], "linalg.cholesky", is_known_plain=True)
    return results[0]


# By the names of aten's operators.
AUTOGRAD_REPLACEMENTS: dict[str, Kernel] = {
    "linalg_cholesky_ex": _record_cholesky_ex,
    "linalg_cholesky": _record_cholesky,
}
