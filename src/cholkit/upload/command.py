"""The `submit` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cholkit.bundle.command import GENERATED_MARK, build_project, save
from cholkit.bundle.directives import NAME, directives
from cholkit.errors import CholkitError
from cholkit.paths import MANIFEST, SUBMISSION
from cholkit.upload.client import UPLOAD_NAME, Request, upload
from cholkit.upload.failures import explain, show_command
from cholkit.upload.result import MODES, Result, read_result

if TYPE_CHECKING:
    from cholkit.bundle.build import Build


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--mode", type=click.Choice(MODES), default="test", show_default=True)
@click.option("--leaderboard", metavar="NAME", help="The board, for a file that names none.")
@click.option("--gpu", metavar="NAME", help="The GPU. Default: the one that the file names.")
@click.option("--no-compile", is_flag=True, help="Do not try the project's CUDA with nvcc first.")
@click.option("--dry-run", is_flag=True, help="Build and lint, then only print the command.")
def submit(
    file: Path | None,
    mode: str,
    leaderboard: str | None,
    gpu: str | None,
    no_compile: bool,
    dry_run: bool,
) -> None:
    """Build, lint and upload with popcorn-cli.

    FILE is uploaded as it is. The default is ./submission.py, which is built for the GPU and
    compiled first if the current directory has a submission.toml.
    """
    # Imported late, so that `cholkit --help` works without KernelGuard.
    from cholkit.bundle.rules import lint_file

    file = file or _default_file(gpu, compiles=not no_compile)
    data = lint_file(file)
    named = directives(data)
    request = Request(
        _name("leaderboard", leaderboard, named, file), _name("gpu", gpu, named, file), mode
    )
    if named.get("leaderboard", request.leaderboard) != request.leaderboard:
        raise CholkitError(f"{file} is for {named['leaderboard']}, not {request.leaderboard}")
    if GENERATED_MARK in data and named.get("gpu", request.gpu) != request.gpu:
        remedy = f"`cholkit build --gpu {request.gpu}` changes its TARGET_GPU"
        click.echo(f"warning: {file} was built for {named['gpu']}; {remedy}", err=True)

    if dry_run:
        if file != Path(UPLOAD_NAME):
            click.echo(f"{file} would be copied to a temporary {UPLOAD_NAME}", err=True)
        click.echo(shlex.join(request.command()))
        return
    reply = upload(request, data, lambda line: click.echo(line, err=True))
    result = read_result(reply.output, mode) if reply.status == 0 else None
    if result is None:
        click.echo(reply.output, err=True, nl=False)
        raise CholkitError(explain(request, reply))
    _report(request, result)


def _default_file(gpu: str | None, compiles: bool) -> Path:
    if Path(MANIFEST).is_file():
        built = build_project(Path(), Path(SUBMISSION), gpu=gpu)
        if compiles and built.extensions:
            _compile(built)
        save(built.data, Path(SUBMISSION))
    elif not Path(SUBMISSION).is_file():
        raise CholkitError(
            f"this directory has no {MANIFEST} or {SUBMISSION}; name a file to upload"
        )
    return Path(SUBMISSION)


def _compile(built: "Build") -> None:
    """Uploads are rate-limited, so none is spent on CUDA that is known not to compile."""
    from cholkit.bundle.cuda.compiler import CannotCompile
    from cholkit.bundle.cuda.report import compile_and_report

    try:
        compile_and_report(built, err=True)
    except CannotCompile as cause:
        click.echo(f"warning: the CUDA sources are not checked: {cause}", err=True)
    except CholkitError as error:
        raise CholkitError(
            f"{error}\nNothing was uploaded; --no-compile skips this check"
        ) from None


def _name(key: str, option: str | None, named: dict[str, str], file: Path) -> str:
    name = named.get(key) if option is None else option
    if name is None:
        raise CholkitError(f"{file} has no `#!POPCORN {key} NAME` line; add one, or pass --{key}")
    if not NAME.fullmatch(name):
        raise CholkitError(f"{name!r} is not the name of a {key}")
    return name


def _report(request: Request, result: Result) -> None:
    click.echo(f"submission {result.submission_id}: {request.leaderboard} on {request.gpu}")
    for run in result.runs:
        score = "" if run.score is None else f", score {run.score * 1e6:,.3f} us"
        click.echo(f"  {run.name} {run.state}{score}")
    # A failure stops the later phases, so it is the cause of any that are missing.
    failed = [run for run in result.runs if run.passed is False]
    missing = [run for run in result.runs if run.passed is None]
    if faults := failed + missing:
        raise CholkitError(
            f"submission {result.submission_id} did not pass: its {faults[0].name} run "
            f"{faults[0].state}; see {show_command(result.submission_id)}"
        )
    if request.mode == "leaderboard" and not result.is_ranked:
        raise CholkitError(
            f"submission {result.submission_id} passed, but its leaderboard run has no score, "
            f"so it may not be ranked; see {show_command(result.submission_id)}"
        )
