"""From a project's folder to a checked file on disk."""

from pathlib import Path

from cholkit.bundle import rules
from cholkit.bundle.manifest import load_manifest
from cholkit.bundle.render import format_lines, render
from cholkit.bundle.text import join
from cholkit.errors import CholkitError


def bundle(project: Path, profile: str | None = None, engine: str | None = None) -> bytes:
    """The project as one file. One that is for the leaderboard has passed its rules."""
    manifest = load_manifest(project, profile, engine)
    draft = render(manifest)
    # Origins are exact only before formatting, so these rules run on both sides of it.
    if manifest.variant.for_leaderboard:
        rules.check_text(draft)
    lines = format_lines(draft)
    data = (join(lines) + "\n").encode()
    if manifest.variant.for_leaderboard:
        rules.check(lines, len(data))
    return data


def is_current(path: Path, data: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == data
    except OSError as error:
        raise CholkitError(f"cannot read {path}: {error.strerror}") from None
