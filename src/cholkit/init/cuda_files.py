"""The files that take the place of an entry's CUDA and C++ strings."""

import re
import tempfile
from pathlib import Path

import tomli_w

from cholkit.bundle.embedded import inline_extensions
from cholkit.bundle.manifest import load_manifest
from cholkit.bundle.sources import Sources
from cholkit.bundle.text import join, raw_string
from cholkit.errors import SourceError
from cholkit.init.constants import NotConstant, Piece, Text
from cholkit.paths import MANIFEST

FOLDER = "csrc"

_STEM_LENGTH = 60


class CudaFiles:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}  # By name in FOLDER.

    def add(self, source: Text, stem: str, suffix: str) -> str:
        """The path of a root file from which the bundler makes `source` again."""
        if len(code := _with_code(source)) == 1:
            stem = code[0].variable or stem
        elif root := self._add_apart(source, stem, suffix):
            return f"{FOLDER}/{root}"
        root = _place(self.texts, stem, suffix, _file_text(str(source)))
        _check(self.texts, root, source)
        return f"{FOLDER}/{root}"

    def _add_apart(self, source: Text, stem: str, suffix: str) -> str | None:
        """A file for each variable, unless they meet inside a line, a comment or an `#if`."""
        texts = dict(self.texts)

        def included(piece: Piece) -> str:
            if not (piece.variable and piece.text.strip()):
                return piece.text
            body = _file_text(piece.text)
            name = _place(texts, piece.variable, ".cuh" if suffix == ".cu" else ".h", body)
            return piece.text.replace(body[:-1], f'#include "{name}"', 1)

        root = _place(texts, stem, suffix, _file_text("".join(map(included, source.pieces))))
        try:
            _check(texts, root, source)
        except NotConstant:
            return None
        self.texts = texts
        return root


def _with_code(source: Text) -> list[Piece]:
    return [piece for piece in source.pieces if piece.text.strip()]


def _file_text(text: str) -> str:
    """The bundler's string starts and ends with a line break."""
    return text.removeprefix("\n").removesuffix("\n") + "\n"


def _place(texts: dict[str, str], wish: str, suffix: str, text: str) -> str:
    stem = re.sub(r"[^a-z0-9_]", "", wish.lower()).strip("_")[:_STEM_LENGTH] or "source"
    for name in texts:
        if name.startswith(f"{stem}.") and texts[name] == text:  # It serves CUDA and C++.
            return name
    name, number = f"{stem}{suffix}", 1
    while texts.setdefault(name, text) != text:
        name = f"{stem}_{(number := number + 1)}{suffix}"
    return name


def _check(texts: dict[str, str], root: str, source: Text) -> None:
    """Ask the bundler itself, which refuses some texts and follows includes in others."""
    cuda = {"source": f"{FOLDER}/{root}", "load_inline": True}
    top = {"version": 1, "leaderboard": "any", "gpu": "any", "python": {"entry": "entry.py"}}
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        (project / MANIFEST).write_text(tomli_w.dumps(top | {"cuda": cuda}), encoding="utf-8")
        (project / "entry.py").touch()
        (project / FOLDER).mkdir()
        for file, text in texts.items():
            (project / FOLDER / file).write_text(text, encoding="utf-8", errors="surrogatepass")
        try:
            [inlined] = inline_extensions(Sources(load_manifest(project)))
            raw_string("", inlined.cuda)
        except SourceError as error:
            raise NotConstant(f"would be refused as a file ({error.cause})") from None
    if f"{join(inlined.cuda)}\n" != _file_text(str(source)):
        raise NotConstant("would not come back from a file unchanged")
