"""The keys of submission.toml. Validators find the project's folder in their context."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from cholkit.bundle.directives import NAME
from cholkit.bundle.text import is_python
from cholkit.bundle.tomlfile import Table, suggest

# In place of pydantic's words, which are about Python's types and not TOML's.
_MESSAGES = {
    "missing": "is missing",
    "bool_type": "must be true or false, not {input!r}",
    "string_type": "must be a non-empty string",
    "string_too_short": "must be a non-empty string",
    "list_type": "must be a list of strings",
    "dict_type": "must be a table",
    "model_type": "must be a table",
}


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


def _entry(name: object, info: ValidationInfo[Path]) -> Path:
    if not (is_python(path := _file(name, info)) and path.is_relative_to(info.context)):
        raise ValueError("must name a .py file inside the project")
    return path


def _include_dir(name: str, info: ValidationInfo[Path]) -> str:
    if not (os.path.isabs(name) or _path(name, info).is_dir()):
        raise ValueError(f"names {name}, which is not a directory")
    return name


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
            raise _error_at(key, "must pair a Python file with a Python file")
    return pairs


def _error_at(key: str, cause: str) -> PydanticCustomError:
    """An error in one key of the table that is being validated."""
    return PydanticCustomError("at_key", "{cause}", {"key": key, "cause": cause})


Text = Annotated[str, Field(min_length=1)]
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


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: object) -> object:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise _error_at(key, f"is an unknown key; {suggest(key, cls.model_fields)}")
        return values


class Python(Section):
    entry: Entry
    embedded: Text | None = None  # the module whose names the bundle defines
    packages: list[str] = ["torch", "triton", "task"]


class CudaOptions(Section):
    bindings: File | None = None
    functions: list[Identifier] = []
    include_dirs: list[Annotated[Text, AfterValidator(_include_dir)]] = []
    defines: dict[Identifier, Annotated[str, PlainValidator(_macro_value)]] = {}
    flags: list[Text] = []
    link_flags: list[Text] = []


class CudaExtension(CudaOptions):
    source: File


class Cuda(CudaOptions):
    source: File | None = None
    extensions: dict[Identifier, CudaExtension] = {}
    undefined: list[Identifier] = []

    @model_validator(mode="after")
    def _needs_a_source(self) -> "Cuda":
        if self.source is None and (self.bindings or self.functions or not self.extensions):
            raise _error_at("source", "is missing")
        return self


class Profile(Section):
    entry: Entry | None = None
    flags: dict[Identifier, bool] = {}
    leaderboard: bool = True
    exports: list[str] | None = None
    undefined: list[Identifier] | None = None
    routes: Any = None  # As `Settings.routes`.
    replace: Replacements = {}

    @model_validator(mode="after")
    def _needs_exports(self) -> "Profile":
        if self.exports is None and not self.leaderboard:
            raise _error_at("exports", "is missing")
        return self


class Engine(Section):
    cuda: bool = True
    flags: dict[Identifier, bool] = {}
    replace: Replacements = {}


class Settings(Section):
    version: int
    leaderboard: Annotated[Word, AfterValidator(_lower_case)]
    gpu: Word
    problem: Text | None = None  # Only grading needs the folder to be there.
    python: Python
    variables: dict[Identifier, Any] = {}
    flags: dict[Identifier, Annotated[bool | str, PlainValidator(_flag)]] = {}
    cuda: Cuda | None = None
    routes: Any = None  # `read_route_files` checks it.
    profiles: dict[Label, Profile] = {}
    engines: dict[Label, Engine] = {}


def validate(root: Path, top: Table) -> Settings:
    """The file's settings, or an error at the line of its first mistake."""
    try:
        return Settings.model_validate({key: top.get(key) for key in top}, context=root)
    except ValidationError as failure:
        # A key with a dot and no quotes is wrong as a key too, but its value shows the cause.
        errors = failure.errors()
        error = next((each for each in errors if "[key]" not in each["loc"]), errors[0])
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    if error["type"] == "at_key":
        keys.append(error["ctx"]["key"])
    if error["type"] in _MESSAGES:
        is_item = isinstance(error["loc"][-1], int)
        cause = _MESSAGES["list_type" if is_item else error["type"]].format_map(error)
    else:
        cause = error["msg"].removeprefix("Value error, ")
    raise top.inner(*keys[:-1]).error(keys[-1], cause)
