"""Allocates as Inductor's code does, past torch's dispatcher, which takes longer than the rest."""

import functools
from collections.abc import Callable
from typing import Any

import torch

# From a shape, strides and a dtype. The first two must be plain tuples.
Allocate = Callable[[tuple[int, ...], tuple[int, ...], Any], torch.Tensor]


@functools.cache
def allocator_of(device: int) -> Allocate:
    guards: Any = torch._C._dynamo.guards
    direct: Allocate = guards._empty_strided_cpu if device < 0 else guards._empty_strided_cuda
    if device < 0 or torch.cuda.device_count() == 1:
        return direct

    def allocate(shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> torch.Tensor:
        if torch._C._cuda_getDevice() == device:  # The direct way takes the current one.
            return direct(shape, strides, dtype)
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)

    return allocate
