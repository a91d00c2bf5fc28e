"""Writing a file without ever losing the old one."""

import os
from pathlib import Path

from cholkit.errors import CholkitError


def write_atomically(path: Path, data: bytes) -> None:
    """Readers of `path` see the old file or the new one, never a part."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise CholkitError(f"cannot write {path}: it is not a regular file")
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise CholkitError(f"cannot write {path}: {error.strerror}") from None
