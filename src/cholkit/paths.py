"""Where projects live, in a checkout and in an installed wheel."""

from pathlib import Path

from cholkit.errors import CholkitError

MANIFEST = "submission.toml"
SUBMISSION = "submission.py"

_PACKAGE = Path(__file__).resolve().parent
# In a wheel, pyproject.toml copies the project's sources into this folder.
_PACKAGED_PROJECT = _PACKAGE / "project"


def builtin_project() -> Path:
    """The Cholesky project that ships with cholkit."""
    return _PACKAGED_PROJECT if (_PACKAGED_PROJECT / MANIFEST).is_file() else _PACKAGE.parents[1]


def is_packaged(project: Path) -> bool:
    """Whether this is a wheel's copy, which is never written to."""
    return project.resolve() == _PACKAGED_PROJECT


def default_project() -> Path:
    """The current directory if it is a project, else the built-in one."""
    here = Path.cwd()
    if (here / MANIFEST).is_file():
        return here
    # Whoever stands in a project's subfolder does not mean the built-in one.
    for folder in here.parents:
        if (folder / MANIFEST).is_file():
            raise CholkitError(f"this directory is inside the project {folder}; run this there")
    return builtin_project()
