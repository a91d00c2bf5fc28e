"""TOML files, with errors that name the line."""

import difflib
import re
import tomllib
from collections.abc import Collection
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
        raise SourceError(line.origin, f"invalid TOML: {cause}") from None


class Table:
    """One table of a TOML file. It refuses any key outside `keys`."""

    def __init__(
        self, lines: list[Line], values: dict[str, Any], keys: Collection[str], name: str = ""
    ) -> None:
        self._lines, self._values, self._name = lines, values, name
        for key in values:
            if key not in keys:
                close = difflib.get_close_matches(key, keys, n=1)
                hint = f"did you mean `{close[0]}`?" if close else f"known: {', '.join(keys)}"
                raise self.error(key, f"is an unknown key; {hint}")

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

    def strings(self, key: str) -> list[str]:
        value = self.get(key)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self.error(key, "must be a list of strings")
        return value

    def table(self, key: str, keys: Collection[str]) -> "Table":
        """The table under `key`, empty when there is none."""
        value = self._values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, "must be a table")
        return Table(self._lines, value, keys, key)

    def error(self, key: str, cause: str) -> SourceError:
        dotted = f"{self._name}.{key}" if self._name else key
        return SourceError(self.locate(key), f"`{dotted}` {cause}")

    def locate(self, key: str) -> Location:
        """The line that sets `key`, else the table's first line. tomllib keeps no positions."""
        start = self._find(self._name, 0) if self._name else None
        found = self._find(key, start or 0)
        index = start if found is None else found
        return Location(self._lines[0].origin.path, None if index is None else index + 1)

    def _find(self, key: str, start: int) -> int | None:
        pattern = re.compile(rf"""^([^#]*[\[{{,.])?\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        rows = range(start, len(self._lines))
        return next((row for row in rows if pattern.match(self._lines[row].text)), None)
