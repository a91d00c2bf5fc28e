"""The keys of submission.toml. Validators find the project's folder in their context."""

# ruff: noqa: RUF012  # Pydantic copies a default for each instance.

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from cholkit.formats.reading import Section, Stored, Text, fault, refuse_unknown, suggest
from cholkit.formats.routes import Engines, setting_names

# Of a board or a GPU. The client puts it into a URL as it is, and a leading dash is an option.
NAME = re.compile(r"\w([\w.+-]*\w)?", re.ASCII)
MAIN_EXTENSION = "main"  # The name of the one that `cuda.source` roots.


def _matching(pattern: str, cause: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(cause.format(value))
        return value

    return AfterValidator(check)


def _lower_case(name: str) -> str:
    # The client lowers the name, and the server then compares it with the file's.
    if name != name.lower():
        raise ValueError(f"must be in lower case: {name.lower()}")
    return name


def _path(name: object, info: ValidationInfo[Path]) -> Path:
    if isinstance(name, dict):
        raise ValueError("is a table; put a file's name in quotes")
    if not (isinstance(name, str) and name and name.isprintable()):
        raise ValueError("must be a non-empty string")
    return Path(os.path.normpath(info.context / name))


def _file(name: object, info: ValidationInfo[Path]) -> Path:
    if not (path := _path(name, info)).is_file():
        raise ValueError(f"names {name}, which is not a file")
    return path


def _own_file(name: object, info: ValidationInfo[Path]) -> Path:
    if not ((path := _path(name, info)).is_file() and path.is_relative_to(info.context)):
        raise ValueError(f"names {name}, which is not a file of the project")
    return path


def is_python(path: Path) -> bool:
    return path.name.endswith((".py", ".py.j2"))


def _entry(name: object, info: ValidationInfo[Path]) -> Path:
    if not (is_python(path := _file(name, info)) and path.is_relative_to(info.context)):
        raise ValueError("must name a .py file inside the project")
    return path


def _include_dir(name: str, info: ValidationInfo[Path]) -> str:
    if not (os.path.isabs(name) or _path(name, info).is_dir()):
        raise ValueError(f"names {name}, which is not a directory")
    return name


def _tables(name: object, info: ValidationInfo[Path]) -> tuple[Path, ...]:
    if not (folder := _path(name, info)).is_dir():
        raise ValueError(f"names {name}, which is not a directory")
    # Editors and macOS leave hidden companions of a file beside it.
    files = sorted(folder.glob("[!.]*"))
    tables = tuple(path for path in files if path.name.lower().endswith((".toml", ".toml.j2")))
    for path in tables:
        if path.suffix != ".toml":
            rule = "a route table's name must end in .toml, in lower case"
            raise ValueError(f"holds {path.name}, but {rule}")
    if not tables:
        raise ValueError(f"names {name}, which holds no .toml file")
    return tables


def _macro_value(value: object) -> str:
    if isinstance(value, int | float):
        return str(int(value) if isinstance(value, bool) else value)
    if not (isinstance(value, str) and value.isprintable()) or value.rstrip().endswith("\\"):
        raise ValueError("must be a number, true or false, or one line of text")
    return value


def _flag(value: object) -> bool | str:
    if not isinstance(value, bool | str):
        raise ValueError("must be true, false, or the name of a route's setting")
    return value


def _same_language(pairs: dict[Path, Path], info: ValidationInfo[Path]) -> dict[Path, Path]:
    for original, replacement in pairs.items():
        if is_python(original) != is_python(replacement):
            key = original.relative_to(info.context).as_posix()
            raise fault("must pair a Python file with a Python file", key)
    return pairs


Word = Annotated[Text, _matching(NAME.pattern, "must be a single name, in ASCII, not {!r}")]
# It becomes part of a module's name.
Label = Annotated[
    str, _matching(r"\w+", "must be named with ASCII letters, digits and underscores")
]
Identifier = Annotated[str, _matching(r"(?!\d)\w+", "must be an identifier, in ASCII")]
File = Annotated[Path, PlainValidator(_file)]
Entry = Annotated[Path, PlainValidator(_entry)]
OwnFile = Annotated[Path, PlainValidator(_own_file)]
Replacements = Annotated[dict[OwnFile, OwnFile], AfterValidator(_same_language)]


class Python(Section):
    entry: Entry
    embedded: Text | None = None  # the module whose names the bundle defines
    packages: list[str] = ["torch", "triton", "task"]


class CudaOptions(Section):
    bindings: File | None = None
    functions: list[Identifier] = []
    load_inline: bool = False
    include_dirs: list[Annotated[Text, AfterValidator(_include_dir)]] = []
    defines: dict[Identifier, Annotated[str, PlainValidator(_macro_value)]] = {}
    flags: list[Text] = []
    cpp_flags: list[Text] = []
    link_flags: list[Text] = []

    @model_validator(mode="after")
    def _needs_load_inline(self) -> "CudaOptions":
        if self.cpp_flags and not self.load_inline:
            raise fault("needs `load_inline = true`: cholkit's loader takes none", "cpp_flags")
        return self


class CudaExtension(CudaOptions):
    source: File


class Cuda(CudaOptions):
    source: File | None = None
    extensions: dict[Identifier, CudaExtension] = {}
    undefined: list[Identifier] = []
    embed: list[str] | None = None

    @model_validator(mode="after")
    def _check_main(self) -> "Cuda":
        is_described = self.bindings or self.functions or self.load_inline
        if self.source is None and (is_described or not self.extensions):
            raise fault("is missing", "source")
        if self.source and MAIN_EXTENSION in self.extensions:
            raise fault("has the name of `cuda.source`'s extension", "extensions", MAIN_EXTENSION)
        return self

    @property
    def names(self) -> list[str]:
        return [MAIN_EXTENSION, *self.extensions] if self.source else [*self.extensions]


class RouteFiles(Section):
    """The `[routes]` section, or that of a profile."""

    tables: Annotated[tuple[Path, ...], PlainValidator(_tables), Field(alias="directory")]
    engines: Engines | None = None  # each engine that a route may name
    candidates: File | None = None  # what `cholkit tune` may try


NO_ROUTES = RouteFiles.model_construct(tables=())


class Profile(Section):
    entry: Entry | None = None
    flags: dict[Identifier, bool] = {}
    leaderboard: bool = True
    exports: list[str] | None = None
    undefined: list[Identifier] | None = None
    embed: list[str] | None = None
    routes: RouteFiles = NO_ROUTES
    replace: Replacements = {}

    @model_validator(mode="after")
    def _needs_exports(self) -> "Profile":
        if self.exports is None and not self.leaderboard:
            raise fault("is missing", "exports")
        return self


class Backend(Section):
    """One of `[engines]`."""

    cuda: bool = True
    flags: dict[Identifier, bool] = {}
    replace: Replacements = {}


class Header(Stored):
    """All that grading reads, so that it works in a project that does not build."""

    problem: Any = None


class Settings(Header, Section):
    leaderboard: Annotated[Word, AfterValidator(_lower_case)]
    gpu: Word
    problem: Text | None = None  # Only grading needs the folder to be there.
    python: Python
    variables: dict[Identifier, Any] = {}
    flags: dict[Identifier, Annotated[bool | str, PlainValidator(_flag)]] = {}
    cuda: Cuda | None = None
    signatures: dict[Identifier, dict[Identifier, Any]] = {}
    routes: RouteFiles = NO_ROUTES
    profiles: dict[Label, Profile] = {}
    engines: dict[Label, Backend] = {}

    @model_validator(mode="after")
    def _check_flags(self) -> "Settings":
        known = setting_names(self.routes.engines or {})
        for name, value in self.flags.items():
            if isinstance(value, str) and value not in known:
                cause = f"names no setting of [routes.engines]; {suggest(value, known)}"
                raise fault(cause, "flags", name)
        # A misspelt flag must not leave the real one as it was.
        for kind in ("profiles", "engines"):
            for name, variant in getattr(self, kind).items():
                refuse_unknown(variant.flags, self.flags, kind, name, "flags")
        return self

    @model_validator(mode="after")
    def _check_embedded_extensions(self) -> "Settings":
        known = self.cuda.names if self.cuda else []
        owners: dict[tuple[str, ...], Cuda | Profile | None] = {("cuda",): self.cuda}
        owners |= {("profiles", name): profile for name, profile in self.profiles.items()}
        for keys, owner in owners.items():
            for name in (owner and owner.embed) or ():
                if name not in known:
                    cause = f"names {name}, which is not an extension; {suggest(name, known)}"
                    raise fault(cause, *keys, "embed")
        return self
