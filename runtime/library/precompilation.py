"""Fills the cache of CUDA builds ahead of the first call."""

import torch

from runtime.embedded import WITH_CUDA
from runtime.library.plans import compile_for

# Hopper, and the Blackwell cards with as much shared memory.
CUDA_CAPABILITIES = (90, 100, 103, 110)
DEFAULT_CAPABILITIES = (90, 100)  # The others need a later nvcc than 12.8.


def precompile(*capabilities: int) -> list[int]:
    """Builds the CUDA kernels for these compute capabilities, such as 90, and returns them.

    It needs no GPU. The default is each card present that the kernels run on, or with no card 90
    and 100. Triton's kernels are left to their first use.
    """
    for capability in capabilities:
        if capability not in CUDA_CAPABILITIES:
            known = ", ".join(map(str, CUDA_CAPABILITIES))
            raise ValueError(f"the CUDA kernels are for capabilities {known}, not {capability!r}")
    wanted = sorted(set(capabilities or _default_capabilities())) if WITH_CUDA else []
    if wanted and torch.version.cuda is None:
        raise RuntimeError(f"compiling needs a CUDA build of torch, not {torch.__version__}")
    for capability in wanted:
        compile_for(capability)
    return wanted


def _default_capabilities() -> list[int]:
    if torch.version.hip:
        return []
    cards = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    present = [10 * major + minor for major, minor in cards] or DEFAULT_CAPABILITIES
    return [capability for capability in present if capability in CUDA_CAPABILITIES]
