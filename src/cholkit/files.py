"""Writing a file without ever losing the old one."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.stamp import Origin, origin
from cholkit.terminal import note, warn

STATE = Path(".cholkit")
REPLACED = STATE / "replaced"
CODE = (".py", ".cu", ".cuh", ".cpp", ".h", ".j2")
SOURCES = (*CODE, ".toml")


def write_atomically(path: Path, data: bytes) -> None:
    """Readers of `path` see the old file or the new one, never a part.

    This replaces whatever is there. For a path that a user may have written, see `write_output`.
    """
    with _naming_failures(path):
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise CholkitError(f"cannot write {path}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".cholkit-{uuid.uuid4().hex}.tmp")
        try:
            temporary.write_bytes(data)
            with temporary.open("ab") as file:
                os.fsync(file.fileno())  # Or a crash could keep the rename, and not the data.
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_output(path: Path, data: bytes) -> None:
    """Atomically, after keeping a copy of a file that is not exactly what cholkit wrote."""
    with _naming_failures(path):
        if _is_special(path):  # A pipe, a device or a descriptor cannot be replaced.
            path.write_bytes(data)
            return
        previous = path.read_bytes() if path.exists() else b""
        if previous not in (b"", data) and not _is_ours(previous):
            _keep(path, previous)
    write_atomically(path, data)
    if not _is_ours(data):
        with suppress(OSError):  # The next write then keeps a copy that nobody needs.
            _receipt(data).parent.mkdir(parents=True, exist_ok=True)
            _receipt(data).touch()


def hide_from_git(folder: Path) -> None:
    """So that no project has to list the folder in its own .gitignore."""
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")


def check_writable(
    option: str, path: Path, inputs: Iterable[Path], role: str, sources: Collection[str] = SOURCES
) -> None:
    """Refuse one of the inputs, which `role` describes, or a file with a suffix of `sources`."""
    if os.path.isfile(path):
        if any(os.path.isfile(each) and path.samefile(each) for each in inputs):
            raise CholkitError(f"{option} would overwrite {role}, {path}")
        if path.suffix in sources:
            raise CholkitError(f"{option} would overwrite {path}, which looks like a source")
    check_output(path)


def check_output(path: Path) -> None:
    """Raise now what `write_output` would raise later, and leave the file as it is."""
    if _is_special(path):
        return  # To open and close a pipe would end its reader.
    with _naming_failures(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
        if target.exists():
            target.open("a").close()


def _is_ours(data: bytes) -> bool:
    return origin(data) is Origin.BUILT or os.path.exists(_receipt(data))


def _receipt(data: bytes) -> Path:
    """An empty file that vouches for an output with no place for a stamp, such as a plot."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "cholkit", "written", hashlib.sha256(data).hexdigest())


def _keep(path: Path, previous: bytes) -> None:
    folder = path.parent / REPLACED / hashlib.sha256(previous).hexdigest()[:12]
    while (copy := folder / path.name).exists() and copy.read_bytes() != previous:
        folder = folder.with_name(f"{folder.name}+")  # Its user has gone on editing the copy.
    is_new = not copy.exists()
    if is_new:
        hide_from_git(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)  # The file may be private.
        write_atomically(copy, previous)
    if origin(previous) is not Origin.UNSTAMPED:
        warn(f"{path} is not as cholkit wrote it, so it is kept as {copy}")
    elif is_new:
        note(f"an older cholkit generated {path}; in case you edited it, it is kept as {copy}")


def _is_special(path: Path) -> bool:
    is_descriptor = str(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CholkitError(f"cannot write {path}: {error.strerror}") from None
