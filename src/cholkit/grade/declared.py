"""Imports the file in which a problem declares itself."""

import sys
import traceback
import zlib
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.grade.declaration import Declaration


def load_declaration(path: Path) -> Declaration:
    if not path.is_file():
        raise CholkitError(f"task.yml names the declaration {path}, which is not a file")
    declaration = _import(path.resolve()).get("DECLARATION")
    if not isinstance(declaration, Declaration):
        raise CholkitError(f"{path} must set DECLARATION to a Declaration")
    return declaration


@cache
def _import(path: Path) -> dict[str, object]:
    """Under a name of its own, so that the modules of two problems never meet."""
    name = f"cholkit_declaration_{zlib.crc32(bytes(path)):08x}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception:
        raise CholkitError(f"cannot import {path}:\n{traceback.format_exc(-1).rstrip()}") from None
    return vars(module)
