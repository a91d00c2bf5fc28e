"""Add up the CUDA sources' sizes from their text alone, since many short lines are slow to read.

It counts no more than the file will hold. What it misses only delays a refusal.
"""

import re
from pathlib import Path

from cholkit.bundle.cuda.headers import Headers
from cholkit.bundle.cuda.lexer import TOKEN
from cholkit.bundle.size import SizeLimit
from cholkit.bundle.sources import Sources
from cholkit.bundle.text import TEMPLATE_SUFFIX, read_bytes

_INCLUDE = r"""^[ \t]* \# [ \t]* include [ \t]* (?P<header> "[^"\n]+" | <[^>\n]+> )"""
# The other tokens are matched so that an include inside one is passed over.
_INCLUDE_OR_TOKEN = re.compile(f"{_INCLUDE} | {TOKEN.pattern}", TOKEN.flags | re.MULTILINE)
_NOT_COPIED = re.compile(r"\r|^[ \t\r]*(#[ \t]*(include|pragma).*)?\n", re.MULTILINE)
_DEAD_BRANCH = re.compile(r"if[ \t]+0")


def survey_cuda(sources: Sources) -> None:
    size = SizeLimit(sources.size.limit)
    for extension in sources.manifest.extensions:
        headers = Headers(sources, extension)
        for root in filter(None, (extension.source, extension.bindings)):
            _survey_root(sources, headers, root, size)


def _survey_root(sources: Sources, headers: Headers, root: Path, size: SizeLimit) -> None:
    waiting, seen = [root], set()
    while waiting:
        path = waiting.pop()
        if path.resolve() in seen or path.suffix == TEMPLATE_SUFFIX:
            continue
        seen.add(path.resolve())
        name = sources.name(path)
        size.check(name, path.stat().st_size)
        text = read_bytes(path, name).decode(errors="replace")
        if any(macro in text for macro in sources.manifest.variant.undefined):
            continue  # Some of it may be left out.
        size.add(name, len(_NOT_COPIED.sub("", text)))
        if _DEAD_BRANCH.search(text):
            continue  # An include there is not followed.
        included = filter(None, (token["header"] for token in _INCLUDE_OR_TOKEN.finditer(text)))
        waiting += filter(None, (headers.find(header, path) for header in included))
