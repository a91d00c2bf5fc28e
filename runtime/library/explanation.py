"""Which engine would serve a tensor, and why."""

from typing import NamedTuple

import torch
from torch._subclasses.fake_tensor import is_fake

from .arguments import checked_input, has_own_dispatch, widened_by_autocast
from .override import HOLDERS
from .plans import plan_for
from .solve_plans import plan_solve
from .systems import Routine


class Explanation(NamedTuple):
    engine: str
    reason: str

    def __str__(self) -> str:
        return f"{self.engine}: {self.reason}"


def explain(
    input: torch.Tensor,
    *,
    upper: bool = False,
    through_torch: bool = False,
    sides: torch.Tensor | None = None,
) -> Explanation:
    """The engine that `cholesky_ex(input, upper=upper)` would use, and the reason.

    With `sides`, it is the one that would solve for those against the triangle `input`. With
    `through_torch`, the call is torch's function. Nothing is computed, but the CUDA engines may be
    compiled: whether they can be is part of the answer.
    """
    tensors = [input] if sides is None else [input, sides]
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"explain needs a tensor, not {type(tensor).__name__}")
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            raise ValueError("explain needs the whole tensor: call it outside of torch.func")
        if tensor.is_meta or is_fake(tensor):
            return Explanation("none", "a meta or fake tensor has no values to factor")
    if through_torch and not HOLDERS:
        return Explanation("torch", "install() is not in effect")
    if not through_torch:  # On a GPU, torch's autocast leaves these operators' inputs as they are.
        tensors = [checked_input(input, may_cast=True), *map(widened_by_autocast, tensors[1:])]
    for tensor in tensors:
        if tensor.layout != torch.strided:
            return Explanation("torch", f"our kernels serve dense tensors, not {tensor.layout}")
        if has_own_dispatch(tensor):
            reason = f"{type(tensor).__name__} dispatches torch's operators itself"
            return Explanation("torch", reason)
    if sides is None:
        return Explanation(*plan_for(tensors[0], upper, through_torch)[:2])
    return Explanation(*plan_solve(Routine("trsm", bool(upper)), *tensors)[:2])
