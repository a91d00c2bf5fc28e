"""The library's own CUDA kernels as a Python module, beside the one that holds the tile kernel."""

import functools
from types import ModuleType

from cholkit.loader import EXTENSION_ERRORS, load_extension
from runtime.embedded import EXTENSIONS
from runtime.extension import check_driver, nvcc_flags, warn_of_failure


def build_library_kernels(capability: int, device: int | None = None) -> ModuleType:
    """Compile, or reuse a finished build. With a `device`, the driver must be able to load it."""
    cpp_source, cuda_source = (EXTENSIONS["library"][key] for key in ("cpp_source", "cuda_source"))
    check = functools.partial(check_driver, device)
    return load_extension("cholkit_library", cpp_source, cuda_source, nvcc_flags(capability), check)


@functools.cache
def load_library_kernels(capability: int, device: int) -> ModuleType | None:
    """None, and one warning, if they cannot be built or run."""
    try:
        return build_library_kernels(capability, device)
    except EXTENSION_ERRORS as error:
        warn_of_failure(error)
        return None
