"""Opening a project's submission.toml."""

from pathlib import Path

from cholkit.errors import CholkitError
from cholkit.formats.manifest import Header, Settings
from cholkit.formats.reading import Key, from_toml, read_text
from cholkit.paths import MANIFEST

TOP = Key(MANIFEST)
TUNE_PROFILE = "tune"  # What `cholkit tune` times. A project with candidates need not declare it.


def read_settings(project: Path) -> Settings:
    return from_toml(Settings, _text(project), MANIFEST, context=project.resolve())


def remembered_problem(project: Path) -> Path | None:
    """The folder that `problem` names."""
    try:
        name = from_toml(Header, _text(project), MANIFEST).problem
    except CholkitError:  # A file can be graded outside a project, and in a broken one.
        return None
    if name is None:
        return None
    if not (isinstance(name, str) and name and (project / name).is_dir()):
        raise TOP.at("problem").error(f"names {name}, which is not a directory")
    return project / name


def _text(project: Path) -> str:
    if not (project / MANIFEST).is_file():
        raise CholkitError(f"{project} is not a project: it has no {MANIFEST}")
    return read_text(project / MANIFEST, MANIFEST)
