"""The built-in project as a package: its `runtime.linalg` is `cholkit._builtin.runtime.linalg`.

The project's modules import one another by top-level names, which a program may use for packages of
its own. So each is run with an `__import__` that puts this package's name in front of those.
"""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from cholkit.paths import builtin_project

__path__ = [str(builtin_project())]

_PACKAGES = ("runtime", "kernels_triton")


def _import(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    package = name.partition(".")[0]
    if level or package not in _PACKAGES:
        return builtins.__import__(name, globals, locals, fromlist, level)
    builtins.__import__(f"{__name__}.{name}", fromlist=fromlist)
    return sys.modules[f"{__name__}.{name if fromlist else package}"]


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(f"{__name__}.") else None
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder)
