"""Profiles and backends: the other files that submission.toml makes of the same sources."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cholkit.bundle.project import TOP, TUNE_PROFILE
from cholkit.errors import CholkitError, Location
from cholkit.formats.manifest import Backend, Profile, Settings
from cholkit.formats.reading import suggest
from cholkit.paths import MANIFEST

ENTRY_POINT = "custom_kernel"

_Choice = TypeVar("_Choice", Profile, Backend)


@dataclass(frozen=True)
class Variant:
    entry: Path
    flags: dict[str, bool | str]  # A string names the routes' setting that decides.
    for_leaderboard: bool
    for_tuning: bool
    has_cuda: bool
    undefined: list[str]  # Macros that no build of the file's CUDA defines.
    embed: list[str]  # The extensions that the file carries.
    # What the entry module must define, each with the key that lists it.
    exports: dict[str, Location | None]
    replacements: dict[Path, Path]

    def source(self, path: Path, asker: Path | None = None) -> Path:
        """The file to bundle for `path`. A replacement that asks for its original gets it."""
        replacement = self.replacements.get(path, path)
        return path if replacement == asker else replacement


def choose_variant(
    settings: Settings, profile_name: str | None, engine_name: str | None
) -> Variant:
    implied = {TUNE_PROFILE: Profile()} if settings.routes.candidates else {}
    profile = _choose("profile", profile_name, implied | settings.profiles, Profile())
    backend = _choose("engine", engine_name, settings.engines, Backend())
    exports: dict[str, Location | None] = {ENTRY_POINT: None} if profile.leaderboard else {}
    if profile_name and profile.exports:
        listed_at = TOP.at("profiles", profile_name, "exports")
        exports |= dict.fromkeys(profile.exports, listed_at)
    undefined, embed = [], []
    if cuda := settings.cuda:
        undefined, embed = cuda.undefined, cuda.names if cuda.embed is None else cuda.embed
    return Variant(
        entry=profile.entry or settings.python.entry,
        flags=settings.flags | profile.flags | backend.flags,
        for_leaderboard=profile.leaderboard,
        for_tuning=profile_name == TUNE_PROFILE,
        has_cuda=backend.cuda,
        undefined=undefined if profile.undefined is None else profile.undefined,
        embed=embed if profile.embed is None else profile.embed,
        exports=exports,
        replacements=profile.replace | backend.replace,
    )


def _choose(kind: str, name: str | None, declared: dict[str, _Choice], default: _Choice) -> _Choice:
    if name is None:
        return default
    if name not in declared:
        raise CholkitError(f"{MANIFEST} declares no {kind} `{name}`; {suggest(name, declared)}")
    return declared[name]
