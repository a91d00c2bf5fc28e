"""Checks a caller's tensor, and hands it to an engine as one contiguous batch."""

import functools
import os

import torch

from runtime.dispatch import Dispatcher
from runtime.gradient import DifferentiableCholesky, needs_autograd

TRITON_INTERPRETS = os.environ.get("TRITON_INTERPRET") == "1"


def check_input(data: torch.Tensor) -> None:
    if data.dim() < 2 or data.shape[-1] != data.shape[-2]:
        raise ValueError(f"Cholesky needs square matrices, but the shape is {tuple(data.shape)}")
    if data.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise TypeError(f"Cholesky needs float32, float64 or complex entries, not {data.dtype}")


def suits_engines(data: torch.Tensor) -> bool:
    return data.dtype == torch.float32 and (data.is_cuda or (data.is_cpu and TRITON_INTERPRETS))


def factor_any_layout(dispatcher: Dispatcher, data: torch.Tensor) -> torch.Tensor:
    """The contiguous lower factors of a tensor that suits the engines, with their derivatives."""
    if needs_autograd(data):
        return DifferentiableCholesky.call(data, functools.partial(_factor_plain, dispatcher))
    return _factor_plain(dispatcher, data)


def _factor_plain(dispatcher: Dispatcher, data: torch.Tensor) -> torch.Tensor:
    if data.numel() == 0:
        return data.new_empty(data.shape)
    n = data.shape[-1]
    matrices = data.detach().resolve_neg().contiguous().view(-1, n, n)
    engine = dispatcher.engine_for(data.get_device(), len(matrices), n)
    return engine(matrices).view(data.shape)
