"""The files of one build: where they are, and what they hold once templates are rendered."""

import functools
import math
import os
from pathlib import Path
from typing import Any

from cholkit.bundle.instances import Instances
from cholkit.bundle.manifest import TEMPLATE_GLOBALS, Manifest
from cholkit.bundle.routes import CheckedTable, check_route_tables
from cholkit.bundle.size import MAX_BYTES, MAX_LIBRARY_BYTES, SizeLimit
from cholkit.bundle.templating import Renderer
from cholkit.bundle.text import TEMPLATE_SUFFIX, Line, join, read_lines, relative_name
from cholkit.errors import Location, SourceError
from cholkit.formats.candidates import read_candidates

LOADER = "cholkit.loader"
_CHOLKIT = Path(__file__).resolve().parents[1]
# The modules of cholkit that a project may import. They are bundled like its own.
SUPPLIED_MODULES = {
    f"cholkit.{name}": _CHOLKIT / f"{name}.py"
    for name in (
        "build_spec",
        "card",
        "dispatch",
        "loader",
        "prebuilt",
        "progress",
        "routing",
        "toolchain",
    )
}


class Sources:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.size = SizeLimit(MAX_BYTES if manifest.variant.for_leaderboard else MAX_LIBRARY_BYTES)
        self.paths: set[Path] = set()  # every file that has been read
        self.notes: list[str] = []  # what the user should know, although the build goes on
        self.read = functools.cache(self._read)
        self.check_routes = functools.cache(self._check_routes)

    def name(self, path: Path) -> str:
        return relative_name(self._root_of(path), path)

    def find(self, path: Path) -> Path | None:
        """The file at `path`, or the template that generates it."""
        plain = Path(os.path.normpath(path))
        template = Path(f"{plain}{TEMPLATE_SUFFIX}")
        found = [each for each in (plain, template) if os.path.isfile(each)]
        if len(found) > 1:
            cause = f"{self.name(template)} generates a file of this name too; remove one of them"
            raise SourceError(Location(self.name(plain)), cause)
        return found[0] if found else None

    def _read(self, path: Path) -> list[Line]:
        is_template = path.suffix == TEMPLATE_SUFFIX
        return self._renderer.render(self.name(path)) if is_template else self._read_plain(path)

    @functools.cached_property
    def flags(self) -> dict[str, bool]:
        return {
            name: value if isinstance(value, bool) else self._turns_on(value)
            for name, value in self.manifest.variant.flags.items()
        }

    def _turns_on(self, setting: str) -> bool:
        routes = (route for table in self.check_routes().values() for route in table.routes)
        return any(dict(route.choice.settings).get(setting) for route in routes)

    def _check_routes(self) -> dict[str, CheckedTable]:
        routes = self.manifest.routes
        tables = check_route_tables(map(self.read, routes.tables), routes.engines)
        return {path.stem: table for path, table in zip(routes.tables, tables, strict=True)}

    def _read_plain(self, path: Path) -> list[Line]:
        self.size.check(self.name(path), path.stat().st_size)
        self.paths.add(path)
        return read_lines(self._root_of(path), path)

    def _root_of(self, path: Path) -> Path:
        return _CHOLKIT.parent if path in SUPPLIED_MODULES.values() else self.manifest.root

    @functools.cached_property
    def _renderer(self) -> Renderer:
        tables = {name: _as_toml(table) for name, table in self.check_routes().items()}
        given = tables, self._instances().settings_of, self.manifest.gpu.text
        values = dict(zip(TEMPLATE_GLOBALS, (*given, math.inf), strict=True))
        return Renderer(
            self._find_template,
            lambda name: self._read_plain(self._path(name)),
            self.manifest.variables | values,
            self.size,
        )

    def _instances(self) -> Instances:
        routes, tables = self.manifest.routes, list(self.check_routes().values())
        candidates = None
        if self.manifest.variant.for_tuning and routes.engines and routes.candidates:
            text, name = join(self._read_plain(routes.candidates)), self.name(routes.candidates)
            candidates = read_candidates(text, name, routes.engines, tables[0].axes)
        routed = [route.choice for table in tables for route in table.routes]
        return Instances(routed, routes.engines, candidates)

    def _find_template(self, name: str, parent: str) -> str | None:
        asker = self._path(parent)
        for folder in (asker.parent, self.manifest.root):
            if path := self.find(folder / name):
                return self.name(self.manifest.variant.source(path, asker))
        return None

    def _path(self, name: str) -> Path:
        # The names are UTF-8, which the locale may not be.
        return Path(os.path.normpath(self.manifest.root / os.fsdecode(name.encode())))


def _as_toml(table: CheckedTable) -> dict[str, Any]:
    """The table under the keys of its file, with the optional ones filled in."""
    routes = [
        {
            **{axis: [span.first, span.last] for axis, span in route.spans.items()},
            "engine": route.choice.engine,
            "settings": dict(route.choice.settings),
        }
        for route in table.routes
    ]
    card = {"capability": table.capability, "shared_memory": table.shared_memory}
    return {**card, "axes": list(table.axes), "route": routes}
