"""The packages that a board's files import. The files are read, and never run."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from cholkit.bundle.project import remembered_problem
from cholkit.doctor.checks import Finding
from cholkit.errors import CholkitError
from cholkit.grade.problem import SUBMISSION_MARK, Problem

CATCH_A_MISSING_PACKAGE = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def check_board(folder: Path | None) -> Finding | None:
    """None if neither the option nor the project names a board."""
    try:
        if not (folder := folder or remembered_problem(Path())):
            return None
        problem = Problem.load(folder)
        importers = _importers(problem)
    except CholkitError as error:
        return Finding(str(error), "name a problem folder of a whole clone of reference-kernels")
    lacking = [
        f"{package} (in {', '.join(files)})"
        for package, files in sorted(importers.items())
        if not find_spec(package)
    ]
    if lacking:
        remedy = f"install what provides each for {sys.executable}; grading imports these files"
        return Finding(f"{problem.name} imports what is missing: {', '.join(lacking)}", remedy)
    return Finding(f"{problem.name} imports {', '.join(sorted(importers)) or 'no package'}")


def _importers(problem: Problem) -> dict[str, list[str]]:
    """The files that need each package."""
    at_hand = sys.stdlib_module_names | {Path(name).stem for name in problem.files}
    importers: dict[str, list[str]] = {}
    for name, source in problem.files.items():
        if name.endswith(".py") and source != SUBMISSION_MARK:
            path = problem.folder / source
            try:
                tree = ast.parse(path.read_bytes(), name)
            except (OSError, SyntaxError, ValueError) as error:
                raise CholkitError(f"cannot read {path}: {error}") from None
            for package in set(_imports(tree)) - at_hand:
                importers.setdefault(package, []).append(name)
    return importers


def _imports(node: ast.AST) -> Iterator[str]:
    """Top-level packages, less those whose absence a `try` handles."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import(names):
            yield from (alias.name.partition(".")[0] for alias in names)
        case ast.ImportFrom(str(module), level=0):
            yield module.partition(".")[0]
        case ast.Try(body, handlers) if any(map(_survives_a_missing_package, handlers)):
            children = children[len(body) :]
    for child in children:
        yield from _imports(child)


def _survives_a_missing_package(handler: ast.ExceptHandler) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    return handler.type is None or any(
        isinstance(part, ast.Name) and part.id in CATCH_A_MISSING_PACKAGE
        for part in ast.walk(handler.type)
    )
