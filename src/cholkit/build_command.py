"""The `build` and `lint` commands."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cholkit.bundle.text import read_bytes
from cholkit.errors import CholkitError
from cholkit.files import write_output
from cholkit.paths import MANIFEST, SUBMISSION, default_project
from cholkit.scripting import JsonCommand, JsonResult
from cholkit.stamp import origin, with_lf
from cholkit.terminal import note, say

if TYPE_CHECKING:
    from cholkit.bundle.build import Build


@click.command(cls=JsonCommand)
@click.argument("project_dir", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Where to write. Default: {SUBMISSION} in PROJECT_DIR, or in the current directory. "
    "With a profile or an engine, a file named after them in build/.",
)
@click.option("--profile", metavar="NAME", help="A profile of submission.toml, such as `library`.")
@click.option("--engine", metavar="NAME", help="Only this engine, such as `triton`.")
@click.option("--gpu", metavar="NAME", help="The card. Default: the one in submission.toml.")
@click.option(
    "--compile",
    "compiles",
    is_flag=True,
    help="Also compile, link and import with no GPU, and list each kernel's registers and spills.",
)
@click.option("--check", is_flag=True, help="Write nothing; fail if the file is stale.")
def build(
    project_dir: Path | None,
    output: Path | None,
    profile: str | None,
    engine: str | None,
    gpu: str | None,
    compiles: bool,
    check: bool,
    result: JsonResult,
) -> None:
    """Bundle a project into one file, by default for the leaderboard.

    PROJECT_DIR holds a submission.toml. The default is the current directory if it has one, and
    otherwise the built-in Cholesky project.
    """
    project = project_dir or default_project()
    is_builtin = not (project_dir or Path(MANIFEST).is_file())
    if output is None:
        output = (project_dir or Path()) / _default_output(profile, engine)
        if is_builtin and is_users(output):
            raise CholkitError(
                f"this directory has no {MANIFEST}, and cholkit did not write {output} as it is; "
                "to build the built-in Cholesky entry, name an output with -o"
            )
    if is_builtin:
        note(f"this directory has no {MANIFEST}, so this builds the built-in Cholesky entry")
    built = build_project(result, project, output, profile, engine, gpu)
    if compiles:
        from cholkit.check.entry import check_build

        report = check_build(built, "build")
        result["check"] = report.model_dump(mode="json")
        report.show()
        if report.failure:
            raise CholkitError(report.failure)
    result["state"] = state = _state(built.data, output)
    result["written"] = False
    if not check:
        result["written"] = save(built.data, output)
    elif state == "current":
        say(f"{output} is up to date")
    else:
        raise CholkitError(f"{output} is {state}; build again without --check")


def build_project(
    result: JsonResult,
    project: Path,
    output: Path,
    profile: str | None = None,
    engine: str | None = None,
    gpu: str | None = None,
) -> "Build":
    # Imported late, since `cholkit --help` imports every command.
    from cholkit.bundle.build import build_manifest
    from cholkit.bundle.manifest import load_manifest

    result.update(project=project, file=output)
    with _listing_violations(result):
        built = build_manifest(load_manifest(project, profile, engine, gpu), output)
    result.update(_measures(built.data), notes=built.notes)
    for text in built.notes:
        note(text)
    return built


def save(data: bytes, output: Path) -> bool:
    """Whether the file had to be written."""
    if _contents(output) == data:
        say(f"{output} is up to date")
        return False
    write_output(output, data)
    say(f"wrote {output}: {len(data.splitlines()):,} lines, {len(data):,} bytes")
    return True


def is_users(output: Path) -> bool:
    """Whether someone wrote or edited what is there."""
    data = _contents(output)
    return bool(data) and origin(data).is_users


def _state(data: bytes, output: Path) -> str:
    if with_lf(_contents(output)) == data:
        return "current"
    if is_users(output):
        return "edited"
    return "stale" if output.exists() else "missing"


def _contents(output: Path) -> bytes:
    return read_bytes(output, str(output)) if output.is_file() else b""


def _default_output(profile: str | None, engine: str | None) -> Path:
    if profile is None and engine is None:
        return Path(SUBMISSION)
    stem = profile or Path(SUBMISSION).stem
    return Path("build", f"{stem}_{engine}.py" if engine else f"{stem}.py")


@click.command(cls=JsonCommand)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def lint(file: Path, result: JsonResult) -> None:
    """Check any submission against the leaderboard's rules."""
    advise(result, read_linted(result, file), file)
    say(f"{file} meets the leaderboard's rules")


def read_linted(result: JsonResult, file: Path) -> bytes:
    """A file that has passed the rules."""
    from cholkit.bundle.rules import lint_file

    result["file"] = file
    with _listing_violations(result):
        data = lint_file(file)
    result.update(_measures(data))
    return data


def advise(result: JsonResult, data: bytes, file: Path, err: bool = False) -> None:
    from cholkit.bundle.rules import advice_on

    result["advice"] = advice_on(data, str(file))
    for text in result["advice"]:
        say(f"advisory: {text}", err)


def _measures(data: bytes) -> JsonResult:
    digest = hashlib.sha256(data).hexdigest()
    return {"lines": len(data.splitlines()), "bytes": len(data), "sha256": digest}


@contextmanager
def _listing_violations(result: JsonResult) -> Iterator[None]:
    from cholkit.bundle.rules import RuleViolations

    result["violations"] = []
    try:
        yield
    except RuleViolations as error:
        result["violations"] = [
            {"message": each.cause, "file": each.location.path, "line": each.location.line}
            for each in error.violations
        ]
        raise
