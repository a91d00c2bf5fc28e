"""Keeps `eval` and `tune` from measuring a file other than the one that `submit` would upload."""

import re
from pathlib import Path

import click

from cholkit.bundle.command import GENERATED_MARK
from cholkit.bundle.project import open_manifest, read_route_files
from cholkit.errors import CholkitError
from cholkit.files import write_atomically
from cholkit.paths import MANIFEST, SUBMISSION, is_packaged

# Git writes a checkout's files one after another, and some sources follow the bundle.
CHECKOUT_SECONDS = 0.1


def refresh(file: Path, is_named: bool) -> None:
    """Rebuild a project's stale file. One that the user named, or wrote, gets only a warning."""
    project = file.parent
    if file.name != SUBMISSION or not (project / MANIFEST).is_file() or is_packaged(project):
        return
    present = file.read_bytes().replace(b"\r\n", b"\n")  # Git may check it out with CRLF.
    is_generated = GENERATED_MARK in present
    may_rebuild = is_generated and not is_named
    try:
        from cholkit.bundle.build import bundle

        current = bundle(project, output=file)
    except ImportError:
        if is_generated:
            click.echo(_guess_from_dates(file, present), err=True)
        return
    except CholkitError as error:
        cause = f"{file} is stale, and cannot be rebuilt: {error}"
        if may_rebuild:
            raise CholkitError(f"{cause}\nTo use it as it is, name it with --submission") from None
        if is_generated:
            click.echo(f"warning: {cause}", err=True)
        return
    if current == present:
        return
    if may_rebuild:
        write_atomically(file, current)
        click.echo(f"{file} was stale, and has been rebuilt", err=True)
    else:
        click.echo(f"warning: {file} is stale; `cholkit build` would replace it", err=True)


def _guess_from_dates(file: Path, text: bytes) -> str:
    built = file.stat().st_mtime + CHECKOUT_SECONDS
    newer = [path for path in _sources(file.parent, text) if path.stat().st_mtime > built]
    lack = "this Python lacks the bundler's packages"
    if not newer:
        return f"note: {file} is used unchecked, since {lack}; no source is newer"
    return (
        f"warning: {file} looks stale: {newer[0]} is newer, and {lack}; "
        "build it again where they are installed"
    )


def _sources(project: Path, text: bytes) -> list[Path]:
    """The files that the bundle's marks name, and those that leave no mark."""
    names = re.findall(r"(?m)^#.*?([\w./-]+\.\w+)\W*$", text.decode(errors="replace"))
    paths = [project / name for name in dict.fromkeys([*names, MANIFEST]) if name != SUBMISSION]
    paths += [
        *read_route_files(project, open_manifest(project)).tables,
        *project.glob("templates/*"),
    ]
    return [path for path in paths if path.is_file()]
