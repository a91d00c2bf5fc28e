"""The `out` argument and the check of `info`, by torch's rules.

Kernels write straight into an `out` that is dense. Any other result is computed apart and then
copied, so `out` may have any strides and overlap the inputs.
"""

import warnings
from typing import NamedTuple

import torch

from .arguments import is_plain
from .layout import Sizes, dense_order


class Target(NamedTuple):
    """An `out` that a kernel can write."""

    by_columns: bool
    in_place: bool


def _addresses(tensor: torch.Tensor) -> range:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size())


def _may_overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    one, other = _addresses(first), _addresses(second)
    return one.start in other or other.start in one


def target_of(
    out: torch.Tensor, shape: Sizes, source: torch.Tensor, *others: torch.Tensor
) -> Target | None:
    """For a result of that shape. It may overwrite `source`, but none of the other inputs."""
    if out.shape != shape or not is_plain(out):
        return None
    if (by_columns := dense_order(shape, out.stride())) is None:
        return None
    in_place = out.data_ptr() == source.data_ptr() and source.shape == shape
    in_place = in_place and dense_order(shape, source.stride()) == by_columns
    if any(_may_overlap(out, each) for each in (others if in_place else (source, *others))):
        return None
    return Target(by_columns, in_place)


def output_mismatch(data: torch.Tensor, factor: torch.Tensor, info: torch.Tensor) -> str | None:
    """Why these two cannot hold the results for `data`, if they cannot."""
    for name, target, dtype in (("L", factor, data.dtype), ("info", info, torch.int32)):
        if target.dtype != dtype:
            return f"the out tensor for {name} must have dtype {dtype}, not {target.dtype}"
        if target.device != data.device:
            return f"the out tensor for {name} must be on {data.device}, not {target.device}"
    return None


def _is_recorded(*tensors: torch.Tensor) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in tensors)


def can_hold(out: object, *inputs: torch.Tensor) -> bool:
    """Whether torch would write a result like these inputs into `out`, with no cast or error."""
    if not isinstance(out, torch.Tensor):
        return False
    is_alike = out.dtype == inputs[0].dtype and out.device == inputs[0].device
    return is_alike and not _is_recorded(out, *inputs)


def check_outputs(data: torch.Tensor, out: tuple[torch.Tensor, torch.Tensor]) -> None:
    is_pair = isinstance(out, (tuple, list)) and len(out) == 2
    if not is_pair or not all(isinstance(target, torch.Tensor) for target in out):
        raise TypeError("out must be a tensor for cholesky, and the pair (L, info) for cholesky_ex")
    if _is_recorded(data, out[0]):
        raise RuntimeError(
            "cholesky: functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad."
        )
    if mismatch := output_mismatch(data, *out):
        raise RuntimeError(f"cholesky: {mismatch}")


def write_output(target: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    """A target of the right shape keeps its strides. Any other is resized to the result's."""
    if result is target:  # A kernel has written it, unknown to autograd.
        torch.autograd.graph.increment_version(target)
        return target
    if target.shape != result.shape:
        if target.numel():
            warnings.warn(
                "An output with one or more elements was resized since it had shape "
                f"{list(target.shape)}, which does not match the required output shape "
                f"{list(result.shape)}. Torch deprecates this: call resize_(0) on it first.",
                stacklevel=2,
            )
        target.resize_(result.shape).as_strided_(result.shape, result.stride())
    return target.copy_(result)


def check_info(
    info: torch.Tensor, caller: str = "cholesky", *, is_known_plain: bool = False
) -> None:
    """Waits for the GPU, and raises torch's error for the first matrix that failed."""
    is_matrix = info.dim() == 0
    # Torch's check launches a kernel even for one matrix, which takes longer than reading it.
    if is_matrix and (is_known_plain or is_plain(info)) and info.item() == 0:
        return
    torch.ops.aten._linalg_check_errors.default(info, caller, is_matrix=is_matrix)
