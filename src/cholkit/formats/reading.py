"""From TOML or JSON to a model, with errors that name the file and the key's path."""

import difflib
import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from cholkit.errors import Location, SourceError

Document = dict[str, Any]
Text = Annotated[str, Field(min_length=1)]

MAX_DEPTH = 100  # Of lists and tables. Whatever walks a value later may recurse.
_TOO_DEEP = f"its lists or tables are nested too deeply; the limit is {MAX_DEPTH}"

# In place of pydantic's words, which are about Python's types.
_MESSAGES = {
    "missing": "is missing",
    "bool_type": "must be true or false, not {input!r:.60}",
    "int_type": "must be a whole number, not {input!r:.60}",
    "float_type": "must be a number, not {input!r:.60}",
    "greater_than_equal": "must be {ctx[ge]} or more, not {input}",
    "string_type": "must be a string, not {input!r:.60}",
    "string_too_short": "must not be empty",
    "list_type": "must be a list",
    "dict_type": "must be a table",
    "model_type": "must be a table",
}


@dataclass(frozen=True)
class Key(Location):
    """A key of a stored file, by its path. A list's items count from 0."""

    keys: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Key":
        return replace(self, keys=(*self.keys, *keys))

    def error(self, cause: str) -> SourceError:
        return SourceError(Location(self.path), f"`{self.dotted}` {cause}" if self.keys else cause)

    @property
    def dotted(self) -> str:
        parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(parts).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.path} ({self.dotted})" if self.keys else self.path


class Stored(BaseModel):
    """The top of a file. `version` is checked, and older ones are upgraded, before the rest."""

    model_config = ConfigDict(strict=True)

    VERSION: ClassVar[int] = 1

    version: int

    @classmethod
    def upgrade(cls, document: Document, version: int) -> Document:
        """Take an unchecked document from that version to the next, or raise a `fault`."""
        return document


class Section(BaseModel):
    """A table that people write. It refuses an unknown key, and suggests the nearest known one."""

    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: object) -> object:
        if isinstance(values, dict) and cls.model_config.get("extra") != "allow":
            refuse_unknown(values, [each.alias or key for key, each in cls.model_fields.items()])
        return values


AnyStored = TypeVar("AnyStored", bound=Stored)


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"known: {', '.join(known) or 'none'}"


def fault(cause: str, *keys: str | int) -> PydanticCustomError:
    """For a validator to raise about a key below the value that it checks."""
    return PydanticCustomError("at_key", "{cause}", {"keys": keys, "cause": cause})


def refuse_unknown(given: Collection[str], known: Collection[str], *keys: str | int) -> None:
    for key in given:
        if key not in known:
            raise fault(f"is an unknown key; {suggest(key, known)}", *keys, key)


def read_text(path: Path, name: str | None = None) -> str:
    """`name` is what a message calls the file."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02x} is not UTF-8; save the file as UTF-8"
    raise SourceError(Location(name or str(path)), cause)


def parse_toml(text: str, name: str) -> Document:
    try:
        return _shallow(tomllib.loads(text), name)
    except RecursionError:
        raise Key(name).error(_TOO_DEEP) from None
    except ValueError as error:
        # Before Python 3.14 only the message holds the position.
        cause, _, position = str(error).partition(" (at ")
        rows, found = text.removesuffix("\n").split("\n"), re.match(r"line (\d+)", position)
        line = min(int(found[1]), len(rows)) if found else len(rows)
        # A pasted no-break space or curly quote looks right in an editor.
        if odd := re.search(r"[\xa0\u2000-\u202f\ufeff]", rows[line - 1].partition("#")[0]):
            cause += f"; the line holds a {unicodedata.name(odd[0], 'hidden character').lower()}"
        where = Location(name, line if position else None)
        raise SourceError(where, f"invalid TOML: {cause}") from None


def parse_json(text: str, name: str) -> Document:
    try:
        document = json.loads(text)
    except RecursionError:
        raise Key(name).error(_TOO_DEEP) from None
    except ValueError as error:
        raise Key(name).error(f"invalid JSON: {error}") from None
    if not isinstance(document, dict):
        raise Key(name).error("must hold a JSON object")
    return _shallow(document, name)


def _shallow(document: Document, name: str) -> Document:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        items = (item for each in level for item in (each.values() if type(each) is dict else each))
        if not (level := [item for item in items if isinstance(item, dict | list)]):
            return document
    raise Key(name).error(_TOO_DEEP)


def from_toml(model: type[AnyStored], text: str, name: str, context: object = None) -> AnyStored:
    document = parse_toml(text, name)
    return _validate(model, document, name, lambda new: model.model_validate(new, context=context))


def from_json(model: type[AnyStored], source: str | Document, name: str) -> AnyStored:
    """From a file's text, or from what `parse_json` made of it."""
    document = parse_json(source, name) if isinstance(source, str) else source
    # Only from JSON does strict validation make enums, tuples, dates and dataclasses.
    return _validate(model, document, name, lambda new: model.model_validate_json(json.dumps(new)))


def _validate(
    model: type[AnyStored], document: Document, name: str, check: Callable[[Document], AnyStored]
) -> AnyStored:
    document = _upgrade(model, document, Key(name))
    try:
        return check(document)
    except ValidationError as failure:
        errors = failure.errors()
    # A key with a dot and no quotes is wrong as a key too, but its value shows the cause.
    error = next((each for each in errors if "[key]" not in each["loc"]), errors[0])
    keys = [key for key in error["loc"] if key != "[key]"]
    if error["type"] == "at_key":
        keys += error["ctx"]["keys"]
    if error["type"] in _MESSAGES:
        cause = _MESSAGES[error["type"]].format_map(error)
    else:
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
    raise Key(name).at(*keys).error(cause)


def _upgrade(model: type[Stored], document: Document, top: Key) -> Document:
    if "version" not in document:
        for key in document:
            if difflib.get_close_matches(key.lower(), ["version"]):
                raise top.at(key).error("is an unknown key; did you mean `version`?")
        raise top.at("version").error("is missing")
    stated, known = document["version"], range(1, model.VERSION + 1)
    if type(stated) is not int or stated not in known:
        formats = " or ".join(map(str, known))
        raise top.at("version").error(f"is {stated!r:.60}, and this cholkit reads only {formats}")
    for version in range(stated, model.VERSION):
        try:
            document = {**model.upgrade(document, version), "version": version + 1}
        except PydanticCustomError as error:
            raise top.at(*(error.context or {})["keys"]).error(error.message()) from None
    return document
