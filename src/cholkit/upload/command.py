"""The `submit` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cholkit.bundle.command import GENERATED_MARK, build_project, save
from cholkit.bundle.directives import NAME, directives
from cholkit.errors import CholkitError
from cholkit.grade.tables import printable
from cholkit.history.recorder import Recorder, Runner
from cholkit.paths import MANIFEST, SUBMISSION
from cholkit.upload.arguments import split_words
from cholkit.upload.client import UPLOAD_NAME, Request, upload
from cholkit.upload.outcome import Outcome
from cholkit.upload.result import MODES, Result

if TYPE_CHECKING:
    from cholkit.bundle.build import Build


@click.command()
@click.argument("words", metavar="[FILE] [-- CLIENT_OPTIONS]", nargs=-1)
@click.option("--mode", type=click.Choice(MODES), default="test", show_default=True)
@click.option("--leaderboard", metavar="NAME", help="The board, for a file that names none.")
@click.option("--gpu", metavar="NAME", help="The GPU. Default: the one that the file names.")
@click.option("--local", is_flag=True, help="Run in your own Modal account, and make no entry.")
@click.option("--no-compile", is_flag=True, help="Do not try the project's CUDA with nvcc first.")
@click.option("--dry-run", is_flag=True, help="Build and lint, then only print the command.")
def submit(
    words: tuple[str, ...],
    mode: str,
    leaderboard: str | None,
    gpu: str | None,
    local: bool,
    no_compile: bool,
    dry_run: bool,
) -> None:
    """Build, lint and upload with popcorn-cli.

    FILE is uploaded as it is. The default is ./submission.py, which is built for the GPU and
    compiled first if the current directory has a submission.toml. Whatever follows -- goes to
    the client.
    """
    # Imported late, so that `cholkit --help` works without KernelGuard.
    from cholkit.bundle.rules import lint_file

    file, arguments = split_words(words)
    if local and mode == "profile":
        raise click.UsageError("--mode profile runs on GPU MODE's service, and not with --local")
    file = file or _default_file(gpu, compiles=not no_compile)
    data = lint_file(file)
    named = directives(data)
    leaderboard = _name("leaderboard", leaderboard, named, file)
    request = Request(leaderboard, _name("gpu", gpu, named, file), mode, local, arguments)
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
    _send(request, file, data)


def _send(request: Request, file: Path, data: bytes) -> None:
    recorder = Recorder(file, Runner.MODAL if request.is_local else Runner.SERVER)
    reply = upload(request, data, lambda line: click.echo(line, err=True))
    outcome = Outcome.of(request, reply)
    if not outcome.was_refused:
        recorder.save(outcome.as_run(str(file), data), outcome.submission_id)
    if outcome.result:
        _report(request, outcome.result)
    else:
        click.echo(reply.output, err=True, nl=False)
    if outcome.failure:
        raise CholkitError(outcome.failure.message)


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
    if result.text:
        click.echo(printable(f"{result.text}\n"))
    name = "Modal" if request.is_local else "profiler"
    if result.submission_id:
        name = f"submission {result.submission_id}"
    click.echo(f"{name}: {request.leaderboard} on {request.gpu}")
    for run in result.runs:
        score = "" if run.score is None else f", score {run.score * 1e6:,.3f} us"
        click.echo(f"  {run.name} {run.state}{score}")
