"""Writing a file without ever losing the old one."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cholkit.errors import CholkitError


def write_atomically(path: Path, data: bytes) -> None:
    """Readers of `path` see the old file or the new one, never a part."""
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
    """Atomically, unless `path` is a pipe, a device or a descriptor: those cannot be replaced."""
    if _is_special(path):
        with _naming_failures(path):
            path.write_bytes(data)
    else:
        write_atomically(path, data)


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


def _is_special(path: Path) -> bool:
    is_descriptor = str(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CholkitError(f"cannot write {path}: {error.strerror}") from None
