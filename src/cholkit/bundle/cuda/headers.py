"""Find the project's headers, and tell the server's from a slip of the pen."""

import functools
import re
from pathlib import Path

from cholkit.bundle.manifest import Extension
from cholkit.bundle.sources import Sources

# C++'s headers have no suffix. Then come C's, and the families of the CUDA toolkit's.
_STANDARD = re.compile(
    r"""\w+
    | (assert|complex|ctype|dlfcn|errno|fcntl|fenv|float|inttypes|limits|malloc|math|omp|pthread
      |signal|std(arg|bool|def|int|io|lib)|string|time|unistd|Python)\.h
    | (cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|cuComplex|cooperative_groups|device_|driver_
      |math_|mma|nvrtc|vector_)\w*\.h(pp)?
    """,
    re.VERBOSE,
)


class Headers:
    """A header's name comes with its quotes or angle brackets."""

    def __init__(self, sources: Sources, extension: Extension) -> None:
        self._sources, self._extension = sources, extension
        self.find = functools.cache(self._find)

    def may_be_the_servers(self, name: str, includer: Path) -> bool:
        """Judges a header that the project lacks."""
        if name.startswith(("<", '"/')) or _STANDARD.fullmatch(name[1:-1]):
            return True
        if any(flag.text.startswith("-I") for flag in self._extension.flags):
            return True
        library, slash, _ = name[1:-1].partition("/")
        folders = (*self._folders(name, includer), self._sources.manifest.root)
        return bool(slash) and not any((folder / library).is_dir() for folder in folders)

    def _find(self, name: str, includer: Path) -> Path | None:
        for folder in self._folders(name, includer):
            if path := self._sources.find(folder / name[1:-1]):
                return self._sources.manifest.variant.source(path, includer)
        return None

    def _folders(self, name: str, includer: Path) -> list[Path]:
        if name[1] == "/":
            return []
        return [*([includer.parent] if name.startswith('"') else []), *self._extension.include_dirs]
