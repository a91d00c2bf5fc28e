"""Takes the place of the CUDA drivers and their loader, so that Triton serves every route."""

from collections.abc import Callable

import torch

CUDA_DRIVERS: dict[str, Callable[..., torch.Tensor]] = {}


def load_kernels(capability: int) -> None:
    return None
