"""Checks a caller's tensor."""

import math
import os

import torch

TRITON_INTERPRETS = os.environ.get("TRITON_INTERPRET") == "1"
KERNEL_DTYPES = (torch.float32,)


def check_input(data: torch.Tensor) -> None:
    if data.dim() < 2 or data.shape[-1] != data.shape[-2]:
        raise ValueError(f"Cholesky needs square matrices, but the shape is {tuple(data.shape)}")
    if data.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise TypeError(f"Cholesky needs float32, float64 or complex entries, not {data.dtype}")


def suits_engines(data: torch.Tensor) -> bool:
    return data.dtype in KERNEL_DTYPES and (data.is_cuda or (data.is_cpu and TRITON_INTERPRETS))


def batch_and_order(data: torch.Tensor) -> tuple[int, int]:
    """The sizes along the axes of the route tables."""
    return math.prod(data.shape[:-2]), data.shape[-1]
