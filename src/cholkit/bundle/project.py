"""The parts of submission.toml that tuning and grading read too, on a machine without pydantic."""

from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.routes import Engines, read_engine
from cholkit.bundle.text import read_lines, relative_name
from cholkit.bundle.tomlfile import Table, versioned_table
from cholkit.errors import CholkitError, Location, SourceError
from cholkit.paths import MANIFEST

VERSION = 1
TUNE_PROFILE = "tune"  # What `cholkit tune` times. A project with candidates need not declare it.


@dataclass(frozen=True)
class RouteFiles:
    """The `[routes]` section, or that of a profile."""

    tables: tuple[Path, ...] = ()
    engines: Engines | None = None  # each engine that a route may name
    candidates: Path | None = None  # what `cholkit tune` may try


def open_manifest(project: Path) -> Table:
    """The file's top table, of which only the version has been checked."""
    if not (project / MANIFEST).is_file():
        raise CholkitError(f"{project} is not a project: it has no {MANIFEST}")
    return versioned_table(read_lines(project, project / MANIFEST), VERSION, keys=None)


def remembered_problem(project: Path) -> Path | None:
    """The folder that `problem` names."""
    try:
        top = open_manifest(project)
    except CholkitError:  # A file can be graded outside a project, and in a broken one.
        return None
    if "problem" not in top:
        return None
    if not (folder := project / top.string("problem")).is_dir():
        raise top.error("problem", f"names {top.get('problem')}, which is not a directory")
    return folder


def read_route_files(root: Path, top: Table) -> RouteFiles:
    if "routes" not in top:
        return RouteFiles()
    routes = top.table("routes", ("directory", "engines", "candidates"))
    engines = routes.table("engines", keys=None)
    return RouteFiles(
        _tables(root, routes),
        {name: read_engine(engines, name) for name in engines} if "engines" in routes else None,
        _candidates(root, routes) if "candidates" in routes else None,
    )


def _candidates(root: Path, routes: Table) -> Path:
    name = routes.string("candidates")
    if not (root / name).is_file():
        raise routes.error("candidates", f"names {name}, which is not a file")
    return root / name


def _tables(root: Path, routes: Table) -> tuple[Path, ...]:
    name = routes.string("directory")
    if not (root / name).is_dir():
        raise routes.error("directory", f"names {name}, which is not a directory")
    # Editors and macOS leave hidden companions of a file beside it.
    files = sorted((root / name).glob("[!.]*"))
    tables = tuple(path for path in files if path.name.lower().endswith((".toml", ".toml.j2")))
    for path in tables:
        if path.suffix != ".toml":
            cause = "a route table's name must end in .toml, in lower case"
            raise SourceError(Location(relative_name(root, path)), cause)
    if not tables:
        raise routes.error("directory", f"names {name}, which holds no .toml file")
    return tables
