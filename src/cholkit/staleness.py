"""Keeps `eval` and `tune` from measuring, in silence, a file that its sources no longer give."""

from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.files import write_output
from cholkit.paths import MANIFEST, SUBMISSION, is_packaged
from cholkit.stamp import origin, with_lf
from cholkit.terminal import say, warn


def refresh(file: Path, is_named: bool) -> None:
    """Rebuild a project's stale file. One that the user named, wrote or edited gets a warning."""
    project = file.parent
    if file.name != SUBMISSION or not (project / MANIFEST).is_file() or is_packaged(project):
        return
    present = with_lf(file.read_bytes())
    if origin(present).is_users:
        warn(f"{file} was written or edited by hand, so it is used as it is, and not rebuilt")
        return
    from cholkit.bundle.build import bundle  # Late, since a file outside a project needs none.

    try:
        current = bundle(project, output=file)
    except CholkitError as error:
        cause = f"{file} is stale, and cannot be rebuilt: {error}"
        if not is_named:
            raise CholkitError(f"{cause}\nTo use it as it is, name it with --submission") from None
        warn(cause)
        return
    if current == present:
        return
    if is_named:
        warn(f"{file} is stale; `cholkit build` would replace it")
    else:
        write_output(file, current)
        say(f"{file} was stale, and has been rebuilt", err=True)
