"""The files of templates/starter, filled in."""

import os
from collections.abc import Iterable
from pathlib import Path

import jinja2
import tomli_w

from cholkit.errors import CholkitError
from cholkit.paths import builtin_project

TEMPLATES = "templates/starter"


def render(parts: Iterable[str], **values: object) -> dict[Path, bytes]:
    """By their names in the project. Each part is a folder of TEMPLATES."""
    jinja = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters["toml"] = _toml
    files = {}
    for part in ("all", *parts):
        root = builtin_project() / TEMPLATES / part
        for path in sorted(root.rglob("*.j2")):
            text = jinja.from_string(path.read_text(encoding="utf-8")).render(values)
            files[path.relative_to(root).with_suffix("")] = text.encode()
    return files


def path_from(project: Path, folder: Path) -> str:
    """Relative, so that the two can move together."""
    path = os.path.relpath(folder.resolve(), project.resolve())
    if not path.isprintable():
        raise CholkitError(f"the path {path!r} holds a character that cannot be printed")
    return path


def _toml(value: object) -> str:
    """A short list stays on one line, so that a comment may follow it."""
    if isinstance(value, list) and len(line := f"[{', '.join(map(_toml, value))}]") <= 80:
        return line
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")
