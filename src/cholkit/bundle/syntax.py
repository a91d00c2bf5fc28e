"""Python's syntax as the server's 3.13 judges it, whichever Python runs cholkit."""

import ast
import contextlib
import json
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from types import CodeType

from cholkit.bundle.text import Line, join
from cholkit.errors import Location, SourceError
from cholkit.probe import Unavailable, ask

SERVER_PYTHON = (3, 13)

_RECURSION_LIMIT = 20_000
_RUFF_OPTIONS = [
    *("check", "--isolated", "--no-cache", "--ignore-noqa", "--exit-zero", "--output-format=json"),
    # Ruff reports the parser's errors unasked. These rules add those of Python's compiler.
    "--select=F404,F406,F407,F621,F622,F701,F702,F704,F706,F707,PLE0115,PLE0117,PLE0118,PLE1142",
]


def check_syntax(lines: list[Line]) -> None:
    try:
        tree = parse_python(lines)
    except SourceError as error:
        # Ruff has no limit on nesting, but every Python has.
        if sys.version_info >= SERVER_PYTHON or re.search("too many|too deeply", error.cause):
            raise
        _ask_ruff(lines, error)
    else:
        # The parser alone lets some errors through, such as a `return` outside a function.
        compile_python(tree, lines)


def compile_python(tree: ast.Module, lines: list[Line]) -> CodeType:
    with _located(lines):
        return compile(tree, "<source>", "exec", dont_inherit=True, optimize=0)


def parse_python(lines: list[Line]) -> ast.Module:
    """The running Python's tree, without any syntax that is newer than the server's."""
    version = min(SERVER_PYTHON, sys.version_info[:2])
    with _located(lines):
        return ast.parse(join(lines) + "\n", feature_version=version)


@contextlib.contextmanager
def _located(lines: list[Line]) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), deep_recursion(lines):
            yield
    except SyntaxError as error:
        raise _error(lines, error.lineno or 1, error.msg) from None


def _ask_ruff(lines: list[Line], own_error: SourceError) -> None:
    """The running Python's error stands, unless ruff sees newer syntax and nothing else."""
    try:
        errors = _ruff_errors(lines, SERVER_PYTHON)
        is_newer = not errors and _ruff_errors(lines, sys.version_info[:2])
    except Unavailable:
        raise own_error from None
    if not is_newer:
        raise errors[0] if errors else own_error


def _ruff_errors(lines: list[Line], version: tuple[int, int]) -> list[SourceError]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".py") as file:
        print(join(lines), file=file, flush=True)
        target = "--target-version=py{}{}".format(*version)
        answer = ask(sys.executable, "-P", "-m", "ruff", *_RUFF_OPTIONS, target, file.name)
    return [_error(lines, each["location"]["row"], each["message"]) for each in json.loads(answer)]


def _error(lines: list[Line], number: int, cause: str) -> SourceError:
    return SourceError(lines[min(number, len(lines)) - 1].origin, f"syntax error: {cause}")


@contextlib.contextmanager
def deep_recursion(lines: list[Line]) -> Iterator[None]:
    """Room for a walk of the syntax tree, in which each `elif` and each `+` is one level more."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _RECURSION_LIMIT))
    try:
        yield
    except (RecursionError, MemoryError):  # The second is the parser's word for it.
        where = Location(lines[-1].origin.path)
        raise SourceError(where, "its code is nested too deeply; split the longest chain") from None
    finally:
        sys.setrecursionlimit(before)
