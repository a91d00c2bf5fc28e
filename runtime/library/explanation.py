"""Which engine would serve a tensor, and why."""

from typing import NamedTuple

import torch
from torch._subclasses.fake_tensor import is_fake

from runtime.library.arguments import checked_input, has_own_dispatch
from runtime.library.override import OVERRIDE
from runtime.library.plans import plan_for


class Explanation(NamedTuple):
    engine: str
    reason: str

    def __str__(self) -> str:
        return f"{self.engine}: {self.reason}"


def explain(
    input: torch.Tensor, *, upper: bool = False, through_torch: bool = False
) -> Explanation:
    """The engine that `cholesky_ex(input, upper=upper)` would use, and the reason.

    With `through_torch`, the call is `torch.linalg.cholesky_ex`. Nothing is factored, but the CUDA
    engines may be compiled: whether they can be is part of the answer.
    """
    if not isinstance(input, torch.Tensor):
        raise TypeError(f"explain needs a tensor, not {type(input).__name__}")
    if torch._C._functorch.is_functorch_wrapped_tensor(input):
        raise ValueError("explain needs the whole tensor: call it outside of torch.func")
    if input.is_meta or is_fake(input):
        return Explanation("none", "a meta or fake tensor has no values to factor")
    if through_torch and not OVERRIDE.holders:
        return Explanation("torch", "install() is not in effect")
    # On a GPU, torch's autocast leaves this operator's input as it is.
    data = input if through_torch else checked_input(input, may_cast=True)
    if data.layout != torch.strided:
        return Explanation("torch", f"our kernels serve dense tensors, not {data.layout}")
    if has_own_dispatch(data):
        return Explanation("torch", f"{type(data).__name__} dispatches torch's operators itself")
    plan = plan_for(data, upper, through_torch)
    return Explanation(plan.engine, plan.reason)
