"""From a project's folder to a checked file on disk."""

import os
from pathlib import Path

from cholkit.bundle import rules
from cholkit.bundle.manifest import load_manifest
from cholkit.bundle.render import format_lines, render
from cholkit.bundle.text import join
from cholkit.errors import CholkitError


def bundle(project: Path) -> bytes:
    """The project's submission, which has passed the leaderboard's rules."""
    draft = render(load_manifest(project))
    # Origins are exact only before formatting, so these rules run on both sides of it.
    rules.check_text(draft)
    lines = format_lines(draft)
    data = (join(lines) + "\n").encode()
    rules.check(lines, len(data))
    return data


def is_current(path: Path, data: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == data
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None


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
