"""Profiles and engines: the other files that submission.toml makes of the same sources."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cholkit.bundle.project import TUNE_PROFILE
from cholkit.bundle.schema import Engine, Profile, Settings
from cholkit.bundle.tomlfile import Table, suggest
from cholkit.errors import CholkitError, Location
from cholkit.paths import MANIFEST

ENTRY_POINT = "custom_kernel"

_Choice = TypeVar("_Choice", Profile, Engine)


@dataclass(frozen=True)
class Variant:
    entry: Path
    flags: dict[str, bool | str]  # A string names the routes' setting that decides.
    for_leaderboard: bool
    for_tuning: bool
    has_cuda: bool
    undefined: list[str]  # Macros that no build of the file's CUDA defines.
    # What the entry module must define, each with the line that lists it.
    exports: dict[str, Location | None]
    replacements: dict[Path, Path]

    def source(self, path: Path, asker: Path | None = None) -> Path:
        """The file to bundle for `path`. A replacement that asks for its original gets it."""
        replacement = self.replacements.get(path, path)
        return path if replacement == asker else replacement


def choose_variant(
    settings: Settings, top: Table, profile_name: str | None, engine_name: str | None
) -> Variant:
    implied = {TUNE_PROFILE: Profile()} if "candidates" in top.inner("routes") else {}
    profile = _choose("profile", profile_name, implied | settings.profiles, Profile())
    engine = _choose("engine", engine_name, settings.engines, Engine())
    exports: dict[str, Location | None] = {ENTRY_POINT: None} if profile.leaderboard else {}
    if profile_name and profile.exports:
        listed_at = top.inner("profiles", profile_name).locate("exports")
        exports |= dict.fromkeys(profile.exports, listed_at)
    undefined = settings.cuda.undefined if settings.cuda else []
    return Variant(
        entry=profile.entry or settings.python.entry,
        flags=settings.flags | profile.flags | engine.flags,
        for_leaderboard=profile.leaderboard,
        for_tuning=profile_name == TUNE_PROFILE,
        has_cuda=engine.cuda,
        undefined=undefined if profile.undefined is None else profile.undefined,
        exports=exports,
        replacements=profile.replace | engine.replace,
    )


def _choose(kind: str, name: str | None, declared: dict[str, _Choice], default: _Choice) -> _Choice:
    if name is None:
        return default
    if name not in declared:
        raise CholkitError(f"{MANIFEST} declares no {kind} `{name}`; {suggest(name, declared)}")
    return declared[name]
