"""`custom_kernel`: checks the input, and hands it to an engine as one contiguous batch."""

import os

import torch

from runtime.dispatch import compile_ahead, engine_for
from runtime.gradient import factor_with_gradient
from task import input_t, output_t

TRITON_INTERPRETS = os.environ.get("TRITON_INTERPRET") == "1"


def _check_input(data: torch.Tensor) -> None:
    if data.dim() < 2 or data.shape[-1] != data.shape[-2]:
        raise ValueError(f"Cholesky needs square matrices, but the shape is {tuple(data.shape)}")
    if data.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise TypeError(f"Cholesky needs float32, float64 or complex entries, not {data.dtype}")


def _factor_any(data: torch.Tensor) -> torch.Tensor:
    _check_input(data)
    if data.dtype != torch.float32 or not (data.is_cuda or (data.is_cpu and TRITON_INTERPRETS)):
        # Not a job for our kernels. As with them, a failed matrix gets NaN and no exception.
        factor, failed = torch.linalg.cholesky_ex(data)
        return torch.where(
            failed[..., None, None] > 0, factor.new_full((), torch.nan), factor
        ).tril()
    if data.requires_grad and torch.is_grad_enabled():
        return factor_with_gradient(data, _factor_any)
    if data.numel() == 0:
        return data.new_empty(data.shape)
    n = data.shape[-1]
    matrices = data.detach().resolve_neg().contiguous().view(-1, n, n)
    return engine_for(data.get_device(), len(matrices), n)(matrices).view(data.shape)


def custom_kernel(data: input_t) -> output_t:
    """The lower Cholesky factor of each matrix in `data`. Only its lower triangle is read."""
    # Small batches take the GPU as long as this call takes the host, so the usual case goes first.
    if data.is_cuda and data.dtype is torch.float32 and data.dim() == 3 and data.is_contiguous():
        batch, n, columns = data.shape
        if n == columns and batch * n > 0 and not (data.requires_grad or data.is_neg()):
            return engine_for(data.get_device(), batch, n)(data)
    return _factor_any(data)


compile_ahead()
