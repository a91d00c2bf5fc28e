"""Profiles and engines: the other files that submission.toml makes of the same sources."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from cholkit.bundle.tomlfile import Table, suggest
from cholkit.errors import CholkitError, Location
from cholkit.paths import MANIFEST

ENTRY_POINT = "custom_kernel"
_VARIANT_NAME = re.compile(r"\w+", re.ASCII)  # It becomes part of a module's name.


@dataclass(frozen=True)
class Variant:
    """The defaults describe submission.py."""

    for_leaderboard: bool = True
    has_cuda: bool = True
    # What the entry module must define, each with the line that lists it.
    exports: dict[str, Location | None] = field(default_factory=lambda: {ENTRY_POINT: None})
    replacements: dict[Path, Path] = field(default_factory=dict)

    def source(self, path: Path, asker: Path | None = None) -> Path:
        """The file to bundle for `path`. A replacement that asks for its original gets it."""
        replacement = self.replacements.get(_normal(path), path)
        return path if replacement == asker else replacement


def read_variant(root: Path, top: Table, profile: str | None, engine: str | None) -> Variant:
    """The chosen profile with the chosen engine. Those not chosen are checked too."""
    base = _choose(root, top, "profile", profile, _profile)
    limit = _choose(root, top, "engine", engine, _engine)
    return replace(
        base, has_cuda=limit.has_cuda, replacements=base.replacements | limit.replacements
    )


def _choose(
    root: Path, top: Table, kind: str, name: str | None, read: Callable[[Path, Table, str], Variant]
) -> Variant:
    group = top.table(f"{kind}s", keys=None)
    for key in group:
        if not _VARIANT_NAME.fullmatch(key):
            raise group.error(key, "must be named with ASCII letters, digits and underscores")
    declared = {key: read(root, group, key) for key in group}
    if name is None:
        return Variant()
    if name not in declared:
        raise CholkitError(f"{MANIFEST} declares no {kind} `{name}`; {suggest(name, declared)}")
    return declared[name]


def _profile(root: Path, profiles: Table, name: str) -> Variant:
    table = profiles.table(name, ("leaderboard", "exports", "replace"))
    for_leaderboard = table.boolean("leaderboard", default=True)
    exports = Variant().exports if for_leaderboard else {}
    if "exports" in table or not for_leaderboard:
        exports |= dict.fromkeys(table.strings("exports"), table.locate("exports"))
    return Variant(for_leaderboard, exports=exports, replacements=_replacements(root, table))


def _engine(root: Path, engines: Table, name: str) -> Variant:
    table = engines.table(name, ("cuda", "replace"))
    has_cuda = table.boolean("cuda", default=True)
    return Variant(has_cuda=has_cuda, replacements=_replacements(root, table))


def _replacements(root: Path, variant: Table) -> dict[Path, Path]:
    table = variant.table("replace", keys=None)
    found = {}
    for key in table:
        if isinstance(table.get(key), dict):
            raise table.error(key, "is a table; put a file's name in quotes")
        original, replacement = (_file(root, table, key, name) for name in (key, table.string(key)))
        if (original.suffix == ".py") != (replacement.suffix == ".py"):
            raise table.error(key, "must pair a Python file with a Python file")
        found[original] = replacement
    return found


def _file(root: Path, table: Table, key: str, name: str) -> Path:
    path = _normal(root / name)
    if not (path.is_file() and path.is_relative_to(root)):
        raise table.error(key, f"names {name}, which is not a file of the project")
    return path


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
