"""submission.toml: what to bundle, and for which board."""

import re
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.text import Line, read_lines
from cholkit.bundle.tomlfile import Table, parse_toml
from cholkit.errors import CholkitError
from cholkit.paths import MANIFEST

VERSION = 1
DEFAULT_PACKAGES = ("torch", "triton", "task")


@dataclass(frozen=True)
class Manifest:
    root: Path
    leaderboard: Line
    gpu: Line
    entry: Path
    embedded: str | None  # the module whose names the template defines
    packages: tuple[str, ...]  # what the file may import besides the standard library
    cuda_source: Path | None
    cpp_source: Path | None
    route_tables: tuple[Path, ...] | None


def load_manifest(project: Path) -> Manifest:
    root = project.resolve()
    if not (root / MANIFEST).is_file():
        raise CholkitError(f"{project} is not a project: it has no {MANIFEST}")
    lines = read_lines(root, root / MANIFEST)
    values = parse_toml(lines)
    _check_version(Table(lines, values, keys=values))

    top = Table(lines, values, ("version", "leaderboard", "gpu", "python", "cuda", "routes"))
    python = top.table("python", ("entry", "embedded", "packages"))
    cuda = top.table("cuda", ("source", "bindings"))
    routes = top.table("routes", ("directory",))
    return Manifest(
        root=root,
        leaderboard=_word(top, "leaderboard"),
        gpu=_word(top, "gpu"),
        entry=_entry(root, python),
        embedded=python.string("embedded") if "embedded" in python else None,
        packages=tuple(python.strings("packages")) if "packages" in python else DEFAULT_PACKAGES,
        cuda_source=_file(root, cuda, "source") if "cuda" in top else None,
        cpp_source=_file(root, cuda, "bindings") if "bindings" in cuda else None,
        route_tables=_route_tables(root, routes) if "routes" in top else None,
    )


def _check_version(top: Table) -> None:
    # Checked ahead of the keys: in a newer file, unknown keys are not the cause.
    if "version" not in top or top.get("version") != VERSION:
        raise top.error("version", f"must be {VERSION}, the only format that this cholkit reads")


def _word(table: Table, key: str) -> Line:
    value = table.string(key)
    if not re.fullmatch(r"[\w.+-]+", value):
        raise table.error(key, f"must be a single name, not {value!r}")
    return Line(value, table.locate(key))


def _file(root: Path, table: Table, key: str) -> Path:
    name = table.string(key)
    if not (root / name).is_file():
        raise table.error(key, f"names {name}, which is not a file")
    return root / name


def _entry(root: Path, python: Table) -> Path:
    path = _file(root, python, "entry")
    if path.suffix != ".py" or not path.is_relative_to(root) or ".." in path.parts:
        raise python.error("entry", "must name a .py file inside the project")
    return path


def _route_tables(root: Path, routes: Table) -> tuple[Path, ...]:
    name = routes.string("directory")
    if not (root / name).is_dir():
        raise routes.error("directory", f"names {name}, which is not a directory")
    # Editors and macOS leave hidden companions of a file beside it.
    return tuple(sorted((root / name).glob("[!.]*.toml")))
