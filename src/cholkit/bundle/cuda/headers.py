"""Find the project's headers, and tell the server's from a slip of the pen."""

import functools
import os
import re
from pathlib import Path

from cholkit.bundle.cuda.flags import forced_includes, include_folders
from cholkit.bundle.manifest import Extension
from cholkit.bundle.sources import Sources
from cholkit.errors import SourceError
from cholkit.paths import MANIFEST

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
        self._sources, self._include_dirs = sources, list(extension.include_dirs)
        self._searches_server = False
        root, flags = sources.manifest.root, [*extension.flags, *extension.cpp_flags]
        for text, _ in include_folders(flags):
            if os.path.isabs(text) or not os.path.isdir(root / text):
                self._searches_server = True
            else:
                self._include_dirs.append(root / text)
        self.find = functools.cache(self._find)
        for text, origin in forced_includes(flags):
            if self.find(f'"{text}"', root / MANIFEST):
                cause = f"a flag includes {text}, which the server will not have"
                raise SourceError(origin, f"{cause}; write an #include in the source")

    def may_be_the_servers(self, name: str, includer: Path) -> bool:
        """Judges a header that the project lacks."""
        if name.startswith(("<", '"/')) or _STANDARD.fullmatch(name[1:-1]):
            return True
        if self._searches_server:
            return True
        library, slash, _ = name[1:-1].partition("/")
        folders = (*self._folders(name, includer), self._sources.manifest.root)
        return bool(slash) and not any((folder / library).is_dir() for folder in folders)

    def _find(self, name: str, includer: Path) -> Path | None:
        for folder in self._folders(name, includer):
            if (file := _followed(folder / name[1:-1])) and (path := self._sources.find(file)):
                return self._sources.manifest.variant.source(path, includer)
        return None

    def _folders(self, name: str, includer: Path) -> list[Path]:
        if name[1] == "/":
            return []
        return [*([includer.parent] if name.startswith('"') else []), *self._include_dirs]


def _followed(path: Path) -> Path | None:
    """Without `..`, which leads out of a symbolic link's target, and not back to the link's folder.

    Any other link stays, since a linked file's includes are looked for beside the link.
    """
    walked = Path()
    for part in path.parts:
        if part != "..":
            walked /= part
        elif os.path.isdir(walked):
            walked = (walked.resolve() if walked.is_symlink() else walked).parent
        else:
            return None
    return walked
