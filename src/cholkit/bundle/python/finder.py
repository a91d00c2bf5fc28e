"""From a module's name to its file."""

import functools
import sys
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.sources import SUPPLIED_MODULES, Sources
from cholkit.bundle.text import TEMPLATE_SUFFIX


@dataclass(frozen=True)
class Found:
    name: str
    path: Path | None = None  # None for the embedded module, or a package with no `__init__.py`

    @property
    def package(self) -> str:
        """Where its relative imports start."""
        is_package = self.path is None or self.path.name.startswith("__init__.py")
        return self.name if is_package else self.name.rpartition(".")[0]


class Finder:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.manifest = sources, sources.manifest
        self.entry = self._at(self.manifest.entry)
        self.original = functools.cache(self._original)

    def is_ours(self, name: str) -> bool:
        """Whether the bundle is to hold the module, as opposed to importing it."""
        top = name.partition(".")[0]
        found = self.original(top)
        if found is None or top in self.manifest.packages:
            return False
        # As in Python, a plain folder gives way to the standard library, and a file does not.
        return found.path is not None or top not in sys.stdlib_module_names

    def find(self, name: str, asker: Found) -> Found | None:
        """The module, or the one that the profile or the engine puts in its place."""
        found = self.original(name)
        if found is None or found.path is None:
            return found
        path = self.manifest.variant.source(found.path, asker.path)
        return found if path == found.path else self._at(path)

    def with_packages(self, found: Found) -> list[Found]:
        """What Python runs to import a module: the packages above it first."""
        parts = found.name.split(".")
        names = [".".join(parts[:depth]) for depth in range(1, len(parts))]
        return [*(self.original(name) or Found(name) for name in names), found]

    def _original(self, name: str) -> Found | None:
        if name in SUPPLIED_MODULES:
            return Found(name, SUPPLIED_MODULES[name])
        if name == self.manifest.embedded:
            return Found(name)
        base = self.manifest.root.joinpath(*name.split("."))
        for candidate in (base / "__init__.py", Path(f"{base}.py")):
            if path := self.sources.find(candidate):
                return Found(name, path)
        given = (self.manifest.embedded or "", *SUPPLIED_MODULES)
        is_package = base.is_dir() or any(each.startswith(f"{name}.") for each in given)
        return Found(name) if is_package else None

    def _at(self, path: Path) -> Found:
        name = path.relative_to(self.manifest.root).as_posix().removesuffix(TEMPLATE_SUFFIX)
        return Found(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), path)
