"""Compiled libraries, in the cache or in the optional wheel of kernels."""

import contextlib
import importlib.machinery
import importlib.util
import json
import re
from pathlib import Path
from types import ModuleType

from cholkit.build_spec import BuildSpec, short_digest

KERNELS_PACKAGE = "cholkit_kernels"
KERNELS_INDEX = "index.json"


def library_name(module: str, content: bytes) -> str:
    """A library's name holds its checksum, because loading a damaged one can crash."""
    return f"{module}.{short_digest(content)}.so"


def is_intact(library: Path) -> bool:
    with contextlib.suppress(OSError):
        return library.name == library_name(library.name.partition(".")[0], library.read_bytes())
    return False


def import_extension(library: Path) -> ModuleType:
    """The module is named by the file's name up to its first dot, and stays out of sys.modules."""
    loader = importlib.machinery.ExtensionFileLoader(library.name.partition(".")[0], str(library))
    found = importlib.machinery.ModuleSpec(loader.name, loader, origin=str(library))
    found.has_location = True
    module = importlib.util.module_from_spec(found)
    loader.exec_module(module)
    return module


def prebuilt_key(spec: BuildSpec) -> str:
    """An include that is followed by a digest of all that it reads may be installed anywhere."""
    cpp, cuda = (
        re.sub(r'(?m)^#include ".*"  (?=// sha256:\w{64}$)', "", text)
        for text in (spec.cpp_source, spec.cuda_source)
    )
    return spec._replace(cpp_source=cpp, cuda_source=cuda).digest()


def find_prebuilt(spec: BuildSpec) -> Path | None:
    """The wheel's build of these very sources and flags. This starts nothing and writes nothing."""
    package = importlib.util.find_spec(KERNELS_PACKAGE)
    if package and package.origin:
        index = Path(package.origin).with_name(KERNELS_INDEX)
        with contextlib.suppress(OSError, ValueError, KeyError):
            library = index.with_name(json.loads(index.read_bytes())[prebuilt_key(spec)])
            return library if is_intact(library) else None
    return None
