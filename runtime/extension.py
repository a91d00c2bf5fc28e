"""The CUDA engines as a Python module, built for one kind of card."""

import functools
import warnings
from types import ModuleType

import torch

from cholkit.loader import EXTENSION_ERRORS, load_extension
from runtime.embedded import CPP_SOURCE, CUDA_SOURCE

# Only ptxas gets two threads. If the optimizer does, its code differs from run to run.
NVCC_OPTIONS = "-O3", "-Xptxas=--split-compile=2"

_failed_builds: set[int] = set()  # So that a second card neither builds nor warns again.


def nvcc_flags(capability: int) -> list[str]:
    # Naming the target keeps torch from asking a GPU, of which there may be none.
    target = f"{capability}a"  # The suffix lets warps pass registers to one another.
    return [*NVCC_OPTIONS, f"-gencode=arch=compute_{target},code=sm_{target}"]


def build_kernels(capability: int, *switches: str) -> ModuleType:
    """Compile, or reuse a finished build. Each switch defines a macro, as NAME or NAME=VALUE."""
    flags = [*nvcc_flags(capability), *(f"-D{switch}" for switch in switches)]
    return load_extension("cholkit", CPP_SOURCE, CUDA_SOURCE, flags)


def check_driver(device: int | None, kernels: ModuleType) -> None:
    try:
        if device is not None:
            kernels.check_device(device)
    except RuntimeError as error:
        remedy = "update the driver, or point CUDA_HOME at a toolkit that it supports"
        raise RuntimeError(f"the driver cannot load them ({error}); {remedy}") from None


@functools.cache
def load_kernels(capability: int, device: int | None = None) -> ModuleType | None:
    """The CUDA engines for a card, or None and one warning if they cannot be built or run.

    They are tried on `device`. The default is the current GPU, if it has this capability.
    """
    if device is None and torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability()
        if 10 * major + minor == capability:
            return load_kernels(capability, torch.cuda.current_device())
    if capability in _failed_builds:
        return None
    check = functools.partial(check_driver, device)
    try:
        return load_extension("cholkit", CPP_SOURCE, CUDA_SOURCE, nvcc_flags(capability), check)
    except EXTENSION_ERRORS as error:
        _failed_builds.add(capability)
        message = f"The CUDA kernels could not be built or run, so a slower engine serves: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return None
