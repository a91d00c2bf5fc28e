"""The library's own CUDA kernels as Python modules, beside the one that holds the tile kernel.

Each part is an extension in submission.toml, and is compiled at its first use.
"""

import functools
from types import ModuleType

from cholkit.loader import load_extension
from runtime.embedded import EXTENSIONS
from runtime.extension import load_or_warn, nvcc_flags

PARTS = "library", "solves"


def _sources_of(part: str) -> tuple[str, str]:
    return EXTENSIONS[part]["cpp_source"], EXTENSIONS[part]["cuda_source"]


def build_part(part: str, capability: int) -> ModuleType:
    """Compile, or reuse a finished build."""
    return load_extension(f"cholkit_{part}", *_sources_of(part), nvcc_flags(capability))


@functools.cache
def load_part(part: str, capability: int, device: int) -> ModuleType | None:
    return load_or_warn(f"cholkit_{part}", _sources_of(part), capability, device)
