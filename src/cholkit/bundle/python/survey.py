"""Add up the modules' sizes from their text alone, since parsing a megabyte takes many seconds.

An import that the patterns miss, such as one after a semicolon, only delays a refusal: the
finished file is measured too.
"""

import contextlib
import re
from collections.abc import Iterator
from importlib.util import resolve_name

from cholkit.bundle.python.finder import Finder, Found
from cholkit.bundle.text import join

_COMMENT_OR_STRING = re.compile(
    r"""\#.*|('''|\"\"\")(?s:\\.|(?!\1).)*+\1|(['"])(?:(?s:\\.)|(?!\2).)*+\2"""
)
_DEAD_BLOCK = re.compile(r"^if\b.*\b(TYPE_CHECKING|__name__)\b.*(\n[ \t].*|\n$)*", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import\b *(\([^)]*|.*)", re.MULTILINE)


def survey(finder: Finder) -> None:
    waiting, seen = finder.with_packages(finder.entry), set()
    while waiting:
        found = waiting.pop()
        if found.path is None or found in seen:
            continue
        seen.add(found)
        text = join(finder.sources.read(found.path))
        finder.sources.size.add(finder.sources.name(found.path), len(text.encode()))
        for name in _imported(text, found):
            if finder.is_ours(name) and (module := finder.find(name, found)):
                waiting += finder.with_packages(module)


def _imported(text: str, importer: Found) -> Iterator[str]:
    code = _DEAD_BLOCK.sub("", _COMMENT_OR_STRING.sub("", text))
    for source, listed in _IMPORT.findall(code):
        names = re.findall(r"(?:^|[(,])\s*(\w[\w.]*)", listed)
        if not source:
            yield from names
            continue
        with contextlib.suppress(ImportError):
            source = resolve_name(source, importer.package)
            yield from (source, *(f"{source}.{name}" for name in names))
