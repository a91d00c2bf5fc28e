"""From a project's folder to a checked file on disk."""

import os
from pathlib import Path

from cholkit.bundle import rules
from cholkit.bundle.manifest import Manifest, load_manifest
from cholkit.bundle.render import format_lines, render
from cholkit.bundle.text import Line, join
from cholkit.errors import CholkitError
from cholkit.paths import MANIFEST


def bundle(
    project: Path, profile: str | None = None, engine: str | None = None, output: Path | None = None
) -> bytes:
    """The project as one file. One that is for the leaderboard has passed its rules.

    `output` is where the file will go, which must not be one of its sources.
    """
    manifest = load_manifest(project, profile, engine)
    draft = render(manifest)
    if output is not None:
        _check_not_a_source(output, manifest, draft)
    # Origins are exact only before formatting, so these rules run on both sides of it.
    if manifest.variant.for_leaderboard:
        rules.check_text(draft)
    lines = format_lines(draft)
    data = (join(lines) + "\n").encode()
    if manifest.variant.for_leaderboard:
        rules.check(lines, len(data))
    return data


def _check_not_a_source(output: Path, manifest: Manifest, draft: list[Line]) -> None:
    names = {MANIFEST, *(line.origin.path for line in draft)}
    # The names are UTF-8, which the locale may not be.
    sources = [*(manifest.root / os.fsdecode(name.encode()) for name in names), manifest.candidates]
    if output.resolve() in {path.resolve() for path in sources if path}:
        raise CholkitError(f"{output} is a source of this build; name another output with -o")
