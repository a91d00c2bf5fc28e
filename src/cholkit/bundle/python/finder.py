"""From a module's name to its file, as Python would find it for the entry."""

import functools
import glob
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.sources import SUPPLIED_MODULES, Sources
from cholkit.bundle.text import TEMPLATE_SUFFIX, join
from cholkit.formats.manifest import is_python

# Every Python has these before it looks at any folder.
_BUILT_IN = {
    *("abc", "atexit", "builtins", "codecs", "encodings", "errno", "faulthandler", "gc", "io"),
    *("itertools", "marshal", "os", "posix", "pwd", "runpy", "site", "stat", "sys", "time"),
}


@dataclass(frozen=True)
class Found:
    name: str
    path: Path | None = None  # None for the embedded module, or a package with no `__init__.py`
    folders: tuple[Path, ...] = ()  # where a package's modules are
    is_embedded: bool = False

    @property
    def package(self) -> str:
        """Where its relative imports start."""
        return self.name if self.folders else self.name.rpartition(".")[0]


class Finder:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.manifest = sources, sources.manifest
        self.find = functools.cache(self._find)
        self._search_path = tuple(dict.fromkeys([self._entry_base(), self.manifest.root]))

    def is_ours(self, name: str) -> bool:
        """Whether the file is to hold the module, as opposed to importing it."""
        return self.find(name.partition(".")[0]) is not None

    def at(self, path: Path) -> Found:
        """The module that a file of the project is."""
        base = next(each for each in self._search_path if path.is_relative_to(each))
        stem = path.name.removesuffix(TEMPLATE_SUFFIX).removesuffix(".py")
        is_package = stem == "__init__" and path.parent != base
        parts = [*path.parent.relative_to(base).parts, *([] if is_package else [stem])]
        name = ".".join(part.replace(".", "_") for part in parts)
        if name in (*self.manifest.packages, *_BUILT_IN):
            name += "_"
        return Found(name, path, (path.parent,) if is_package else ())

    def compiled(self, name: str) -> Path | None:
        """A file of the project from which Python could import the module, and we cannot."""
        parent, _, last = name.rpartition(".")
        files = (
            path
            for folder in self._folders(parent)
            for path in folder.glob(f"{glob.escape(last)}.*")
        )
        return min((path for path in files if path.suffix in (".so", ".pyc")), default=None)

    @functools.cached_property
    def files(self) -> list[Path]:
        """The Python files of the project, without environments and what a build writes."""
        return sorted(self._walk())

    def _walk(self) -> Iterator[Path]:
        for folder, inner, names in os.walk(self.manifest.root):
            inner[:] = [name for name in inner if name != "build" and not name.startswith(".")]
            if "pyvenv.cfg" in names or "conda-meta" in inner:
                inner.clear()
            else:
                yield from filter(is_python, (Path(folder, name) for name in names))

    def _entry_base(self) -> Path:
        """The folder that Python searches first: the entry's own, or the one above its package."""
        root, base = self.manifest.root, self.manifest.entry.parent
        if base == root:
            return root
        text = join(self.sources.read(self.manifest.entry))
        # Run as a script, it could import neither its own folder nor a module with its own name.
        names = base.relative_to(root).parts[0], self.manifest.entry.name.partition(".")[0]
        if {*re.findall(r"^[ \t]*(?:from|import) +(\w+)", text, re.MULTILINE)} & {*names}:
            return root
        levels = max(map(len, re.findall(r"^[ \t]*from +(\.+)", text, re.MULTILINE)), default=0)
        while base != root and (levels > 0 or self.sources.find(base / "__init__.py")):
            base, levels = base.parent, levels - 1
        return base

    def _folders(self, package: str) -> tuple[Path, ...]:
        if package:
            return found.folders if (found := self.find(package)) else ()
        return self._search_path

    def _find(self, name: str) -> Found | None:
        parent, _, last = name.rpartition(".")
        if name in SUPPLIED_MODULES:
            return Found(name, SUPPLIED_MODULES[name])
        if name in (*self.manifest.packages, *_BUILT_IN):
            return None
        is_standard = name in sys.stdlib_module_names
        beside_entry = () if parent or is_standard else (self.manifest.entry.parent,)
        places = [folder / last for folder in dict.fromkeys(self._folders(parent) + beside_entry)]
        root, embedded = self.manifest.root, self.manifest.embedded or ""
        if embedded and (name == embedded or root.joinpath(*embedded.split(".")) in places):
            return Found(name, is_embedded=True)
        for place in places:
            if path := self.sources.find(place / "__init__.py"):
                return Found(name, path, (place,))
            if path := self.sources.find(Path(f"{place}.py")):
                return Found(name, path)
        if any(each.startswith(f"{name}.") for each in (embedded, *SUPPLIED_MODULES)):
            return Found(name, None, (root.joinpath(*name.split(".")), *places))
        # As in Python, a plain folder gives way to the standard library, and a file does not.
        folders = () if is_standard else tuple(filter(os.path.isdir, places))
        return Found(name, None, folders) if folders else None
