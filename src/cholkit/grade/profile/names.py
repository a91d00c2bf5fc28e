"""Shortens a demangled kernel name to what tells kernels apart."""

import re

MAX_LENGTH = 64
NOISE = re.compile(
    r"^void |\(anonymous namespace\)::|<?unnamed>::|\bat::(native::)?"
    r"|\((unsigned )?(int|bool|long)\)(?=-?[0-9])"  # Nsight Compute's casts in template arguments.
)


def short_name(name: str) -> str:
    short = _without_parameters(NOISE.sub("", name))
    return short if len(short) <= MAX_LENGTH else f"{short[: MAX_LENGTH - 3]}..."


def _without_parameters(name: str) -> str:
    """Cut the last parenthesis, unless it stands apart as in `Memset (Device)`."""
    if not name.endswith(")"):
        return name
    depth = 0
    for index in range(len(name) - 1, 0, -1):
        depth += (name[index] == ")") - (name[index] == "(")
        if depth == 0:
            return name if name[index - 1] == " " else name[:index]
    return name
