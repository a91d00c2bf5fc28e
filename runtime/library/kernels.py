"""The library's own CUDA kernels as a Python module, beside the one that holds the tile kernel."""

import functools
from types import ModuleType

from cholkit.loader import load_extension
from runtime.embedded import EXTENSIONS
from runtime.extension import load_or_warn, nvcc_flags

_LIBRARY_NAME = "cholkit_library"
_LIBRARY_SOURCES = EXTENSIONS["library"]["cpp_source"], EXTENSIONS["library"]["cuda_source"]


def build_library_kernels(capability: int) -> ModuleType:
    """Compile, or reuse a finished build."""
    return load_extension(_LIBRARY_NAME, *_LIBRARY_SOURCES, nvcc_flags(capability))


@functools.cache
def load_library_kernels(capability: int, device: int) -> ModuleType | None:
    return load_or_warn(_LIBRARY_NAME, _LIBRARY_SOURCES, capability, device)
