"""Text that remembers which file and line each of its lines came from."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cholkit.errors import Location, SourceError

TEMPLATE_SUFFIX = ".j2"


class Line(NamedTuple):
    text: str
    origin: Location


def join(lines: Iterable[Line]) -> str:
    return "\n".join(line.text for line in lines)


def line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def split(text: str, name: str) -> list[Line]:
    # str.splitlines would also break at form feeds and U+2028, which compilers do not count.
    rows = text.removesuffix("\n").split("\n")
    return [Line(row, Location(name, number)) for number, row in enumerate(rows, 1)]


def relative_name(root: Path, path: Path) -> str:
    """How messages and the output name a file: the same wherever the project lies."""
    name = Path(os.path.relpath(path, root)).as_posix()
    return os.fsencode(name).decode(errors="replace")  # As UTF-8, whatever the locale.


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SourceError(Location(name), f"cannot be read: {error.strerror}") from None


def decode(data: bytes, name: str) -> str:
    try:
        text = data.decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        where = Location(name, data.count(b"\n", 0, error.start) + 1)
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8; save the file as UTF-8"
        raise SourceError(where, cause) from None
    if "\0" in text:
        where = Location(name, line_number(text, text.index("\0")))
        raise SourceError(where, "a NUL character, as in UTF-16; save the file as UTF-8")
    return text


def read_lines(root: Path, path: Path) -> list[Line]:
    """A source file, without its byte-order mark or its editor's choice of line ending."""
    name = relative_name(root, path)
    return split(decode(read_bytes(path, name).removeprefix(codecs.BOM_UTF8), name), name)


def raw_string(opening: str, lines: list[Line], closing: str = "") -> list[Line]:
    """`lines` as a raw triple-quoted literal, between the code `opening` and `closing`."""
    for line in lines:
        if '"""' in line.text:
            cause = "a triple quote would end the Python string that carries this file"
            raise SourceError(line.origin, cause)
    whole = Location(lines[0].origin.path)
    return [Line(f'{opening}r"""', whole), *lines, Line(f'"""{closing}', whole)]
