"""TOML files, with errors that name the line."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cholkit.bundle.text import Line, join
from cholkit.errors import Location, SourceError


def parse_toml(lines: list[Line]) -> dict[str, Any]:
    try:
        return tomllib.loads(join(lines) + "\n")
    except tomllib.TOMLDecodeError as error:
        # Before Python 3.14 only the message holds the position.
        cause, _, position = str(error).rpartition(" (at ")
        found = re.match(r"line (\d+)", position)
        line = lines[min(int(found[1]), len(lines)) - 1] if found else lines[-1]
        # A pasted no-break space or curly quote looks right in an editor.
        if odd := re.search(r"[\xa0\u2000-\u202f\ufeff]", line.text.partition("#")[0]):
            cause += f"; the line holds a {unicodedata.name(odd[0], 'hidden character').lower()}"
        raise SourceError(line.origin, f"invalid TOML: {cause}") from None


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"known: {', '.join(known) or 'none'}"


class Table:
    """One table of a TOML file. It refuses any key outside `keys`, unless that is None."""

    def __init__(
        self,
        lines: list[Line],
        values: dict[str, Any],
        keys: Collection[str] | None,
        name: str = "",
        start: int | None = None,
    ) -> None:
        self._lines, self._values, self._name, self._start = lines, values, name, start
        for key in values:
            if keys is not None and key not in keys:
                raise self.error(key, f"is an unknown key; {suggest(key, keys)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str) -> Any:
        if key not in self._values:
            raise self.error(key, "is missing")
        return self._values[key]

    def string(self, key: str) -> str:
        value = self.get(key)
        if not isinstance(value, str) or not value:
            raise self.error(key, "must be a non-empty string")
        return value

    def whole_number(self, key: str) -> int:
        value = self.get(key)
        if type(value) is not int or value < 0:  # isinstance would let `true` through
            raise self.error(key, f"must be a whole number, 0 or more, not {value!r}")
        return value

    def strings(self, key: str) -> list[str]:
        value = self.get(key)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self.error(key, "must be a list of strings")
        return value

    def table(self, key: str, keys: Collection[str] | None) -> "Table":
        """The table under `key`, empty when there is none."""
        value = self._values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, "must be a table")
        return Table(self._lines, value, keys, self._dotted(key), self._find(key))

    def inner(self, *keys: str) -> "Table":
        """The table at the end of a path of keys."""
        return self.table(keys[0], keys=None).inner(*keys[1:]) if keys else self

    def tables(self, key: str, keys: Collection[str]) -> list["Table"]:
        """The array of tables under `key`."""
        items = self.get(key)
        if not isinstance(items, list) or not items or not all(type(i) is dict for i in items):
            raise self.error(key, f"must be one or more tables, each headed [[{key}]]")
        return self.items(key, keys)

    def items(self, key: str, keys: Collection[str]) -> list[Any]:
        """The list under `key`, in which each table knows its own line."""
        starts, name = self._item_starts(key), self._dotted(key)
        return [
            Table(self._lines, item, keys, name, next(starts, None)) if type(item) is dict else item
            for item in self.get(key)
        ]

    def error(self, key: str, cause: str) -> SourceError:
        return SourceError(self.locate(key), f"`{self._dotted(key)}` {cause}")

    def locate(self, key: str) -> Location:
        """The line that sets `key`, else the table's first line. tomllib keeps no positions."""
        index = self._find(key)
        return Location(self._lines[0].origin.path, None if index is None else index + 1)

    def _dotted(self, key: str) -> str:
        return f"{self._name}.{key}" if self._name else key

    def _find(self, key: str) -> int | None:
        if key not in self:
            return self._start
        pattern = re.compile(rf"""^([^#]*[\[{{,.])?\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        rows = range(self._start or 0, len(self._lines))
        found = [row for row in rows if pattern.match(self._lines[row].text)]
        if not self._name:
            # A table at the top may share its name with an earlier key, or an inner table.
            header = re.compile(rf"\s*\[+\s*{re.escape(key)}\s*[.\]]")
            found = [row for row in found if header.match(self._lines[row].text)] or found
        return found[0] if found else self._start

    def _item_starts(self, key: str) -> Iterator[int]:
        """The row of each `[[key]]` header, or of each opening brace in `key = [{...}, ...]`."""
        header = re.compile(rf"""\s*\[\[\s*["']?{re.escape(key)}["']?\s*\]\]""")
        first = self._find(key) or 0
        codes = [line.text.partition("#")[0] for line in self._lines[first:]]
        if header.match(codes[0]):
            yield from (row for row, code in enumerate(codes, first) if header.match(code))
            return
        depth = 0
        for row, code in enumerate(codes, first):
            for brace in re.findall("[{}]", code):
                if depth == 0:
                    yield row
                depth += 1 if brace == "{" else -1


def versioned_table(lines: list[Line], version: int, keys: Collection[str] | None) -> Table:
    """The top of a file that holds `version` and `keys`, or any keys if that is None."""
    return table_of_versions(lines, {version: keys})


def table_of_versions(lines: list[Line], formats: Mapping[int, Collection[str] | None]) -> Table:
    """The same for a file of several formats, each with its keys."""
    values = parse_toml(lines)
    stated = values.get("version", max(formats))
    # In a newer file, unknown keys are not the cause.
    keys = next((keys for version, keys in formats.items() if version == stated), None)
    top = Table(lines, values, None if keys is None else ("version", *keys))
    for key in values if "version" not in values else ():
        if difflib.get_close_matches(key.lower(), ["version"]):
            raise top.error(key, "is an unknown key; did you mean `version`?")
    if top.whole_number("version") not in formats:
        known = f"{' or '.join(map(str, formats))}, the only format{'s' * (len(formats) > 1)}"
        raise top.error("version", f"must be {known} that this cholkit reads")
    return top
