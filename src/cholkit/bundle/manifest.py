"""submission.toml: what to bundle, and for which board."""

import re
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.text import Line, read_lines, relative_name
from cholkit.bundle.tomlfile import Table, versioned_table
from cholkit.bundle.variant import Variant, read_variant
from cholkit.errors import CholkitError, Location, SourceError
from cholkit.paths import MANIFEST

VERSION = 1
DEFAULT_PACKAGES = ("torch", "triton", "task")
# Of a board or a GPU. The client puts it into a URL as it is, and a leading dash is an option.
NAME = re.compile(r"\w([\w.+-]*\w)?", re.ASCII)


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
    engines: dict[str, list[str]] | None  # each engine that a route may name, and its settings
    candidates: Path | None  # what `cholkit tune` may try
    variant: Variant  # the chosen profile and engine, which the fields above already follow


def load_manifest(project: Path, profile: str | None = None, engine: str | None = None) -> Manifest:
    root = project.resolve()
    if not (root / MANIFEST).is_file():
        raise CholkitError(f"{project} is not a project: it has no {MANIFEST}")
    lines = read_lines(root, root / MANIFEST)
    keys = ("leaderboard", "gpu", "python", "cuda", "routes", "profiles", "engines")
    top = versioned_table(lines, VERSION, keys)
    python = top.table("python", ("entry", "embedded", "packages"))
    cuda = top.table("cuda", ("source", "bindings"))
    routes = top.table("routes", ("directory", "engines", "candidates"))
    variant = read_variant(root, top, profile, engine)
    has_source, has_bindings = "cuda" in top, "bindings" in cuda
    if not variant.has_cuda:
        has_source = has_bindings = False
    return Manifest(
        root=root,
        leaderboard=_leaderboard(top),
        gpu=_word(top, "gpu"),
        entry=variant.source(_entry(root, python)),
        embedded=python.string("embedded") if "embedded" in python else None,
        packages=_packages(python, variant),
        cuda_source=variant.source(_file(root, cuda, "source")) if has_source else None,
        cpp_source=variant.source(_file(root, cuda, "bindings")) if has_bindings else None,
        route_tables=_route_tables(root, routes) if "routes" in top else None,
        engines=_engines(routes) if "engines" in routes else None,
        candidates=_file(root, routes, "candidates") if "candidates" in routes else None,
        variant=variant,
    )


def _word(table: Table, key: str) -> Line:
    value = table.string(key)
    if not NAME.fullmatch(value):
        raise table.error(key, f"must be a single name, in ASCII, not {value!r}")
    return Line(value, table.locate(key))


def _leaderboard(top: Table) -> Line:
    # The client lowers the name, and the server then compares it with the file's.
    name = _word(top, "leaderboard")
    if name.text != name.text.lower():
        raise top.error("leaderboard", f"must be in lower case: {name.text.lower()}")
    return name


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


def _packages(python: Table, variant: Variant) -> tuple[str, ...]:
    names = python.strings("packages") if "packages" in python else DEFAULT_PACKAGES
    # Only the server provides `task`. Elsewhere it is a module of the project like any other.
    return tuple(name for name in names if variant.for_leaderboard or name != "task")


def _engines(routes: Table) -> dict[str, list[str]]:
    engines = routes.table("engines", keys=None)
    return {name: engines.strings(name) for name in engines}


def _route_tables(root: Path, routes: Table) -> tuple[Path, ...]:
    name = routes.string("directory")
    if not (root / name).is_dir():
        raise routes.error("directory", f"names {name}, which is not a directory")
    # Editors and macOS leave hidden companions of a file beside it.
    tables = tuple(sorted((root / name).glob("[!.]*.[tT][oO][mM][lL]")))
    for path in tables:
        if path.suffix != ".toml":
            cause = "a route table's name must end in .toml, in lower case"
            raise SourceError(Location(relative_name(root, path)), cause)
    if not tables:
        raise routes.error("directory", f"names {name}, which holds no .toml file")
    return tables
