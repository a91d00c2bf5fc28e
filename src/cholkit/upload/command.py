"""The `submit` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cholkit.build_command import advise, build_project, is_users, read_linted, save
from cholkit.bundle.directives import directives
from cholkit.errors import CholkitError
from cholkit.formats.history import Runner
from cholkit.formats.manifest import NAME
from cholkit.grade.process import termination_as_interrupt
from cholkit.grade.tables import printable
from cholkit.history.recorder import Recorder
from cholkit.paths import MANIFEST, SUBMISSION
from cholkit.scripting import JsonCommand, JsonResult
from cholkit.stamp import Origin, origin
from cholkit.terminal import say, warn
from cholkit.upload.arguments import split_words
from cholkit.upload.client import UPLOAD_NAME, Reply, Request, upload
from cholkit.upload.outcome import Outcome
from cholkit.upload.result import MODES, Result

if TYPE_CHECKING:
    from cholkit.bundle.build import Build


@click.command(cls=JsonCommand)
@click.argument("words", metavar="[FILE] [-- CLIENT_OPTIONS]", nargs=-1)
@click.option("--mode", type=click.Choice(MODES), default="test", show_default=True)
@click.option("--leaderboard", metavar="NAME", help="The board, for a file that names none.")
@click.option("--gpu", metavar="NAME", help="The GPU. Default: the one that the file names.")
@click.option("--local", is_flag=True, help="Run in your own Modal account, and make no entry.")
@click.option("--no-compile", is_flag=True, help="Do not first check that the file would load.")
@click.option("--dry-run", is_flag=True, help="Build and check, then only print the command.")
def submit(
    words: tuple[str, ...],
    mode: str,
    leaderboard: str | None,
    gpu: str | None,
    local: bool,
    no_compile: bool,
    dry_run: bool,
    result: JsonResult,
) -> None:
    """Build, check and upload with popcorn-cli.

    FILE is uploaded as it is. The default is ./submission.py, which is first built for the GPU
    if the current directory has a submission.toml. Whatever follows -- goes to the client.
    """
    file, arguments = split_words(words)
    if local and mode == "profile":
        raise click.UsageError("--mode profile runs on GPU MODE's service, and not with --local")
    built = None if file else _build_default(result, gpu)
    file = file or Path(SUBMISSION)
    data = built.data if built else read_linted(result, file)
    advise(result, data, file, err=True)
    named = directives(data)
    leaderboard = _name("leaderboard", leaderboard, named, file)
    request = Request(leaderboard, _name("gpu", gpu, named, file), mode, local, arguments)
    if named.get("leaderboard", request.leaderboard) != request.leaderboard:
        raise CholkitError(f"{file} is for {named['leaderboard']}, not {request.leaderboard}")
    if origin(data) is not Origin.HAND_WRITTEN and named.get("gpu", request.gpu) != request.gpu:
        remedy = f"`cholkit build --gpu {request.gpu}` changes its TARGET_GPU"
        warn(f"{file} was built for {named['gpu']}; {remedy}")
    result.update(board=leaderboard, gpu=request.gpu, mode=mode, local=local)
    result.update(command=request.command(), outcome="not sent")
    if not no_compile:
        _check(result, request, built, file, data)
    if built:
        save(data, file)

    if dry_run:
        if file != Path(UPLOAD_NAME):
            say(f"{file} would be copied to a temporary {UPLOAD_NAME}", err=True)
        say(shlex.join(request.command()))
        return
    _send(result, request, file, data)


def _send(result: JsonResult, request: Request, file: Path, data: bytes) -> None:
    runner = Runner.MODAL if request.is_local else Runner.SERVER
    recorder = Recorder(file, runner, request.leaderboard)

    def record(reply: Reply) -> Outcome:
        outcome = Outcome.of(request, reply)
        if not outcome.was_refused:
            recorder.save(outcome.as_run(str(file), data), outcome.submission_id)
        result.update(outcome.to_document(), record=recorder.number)
        return outcome

    def record_id(submission_id: str) -> None:
        """As if interrupted now, which is the record that stays if this process is killed."""
        record(Reply(submission_id=submission_id))

    with termination_as_interrupt():
        reply = upload(request, data, record_id)
    outcome = record(reply)
    if outcome.result:
        _report(request, outcome.result)
    elif reply.output:
        say(reply.output.removesuffix("\n"), err=True)
    if outcome.failure:
        raise CholkitError(outcome.failure.message)


def _build_default(result: JsonResult, gpu: str | None) -> "Build | None":
    """None outside a project, where submission.py is taken as it is."""
    file = Path(SUBMISSION)
    if not Path(MANIFEST).is_file():
        if not file.is_file():
            raise CholkitError(f"this directory has no {MANIFEST} or {file}; name a file to upload")
        return None
    # Either guess could spend a rate-limited upload on the file that was not meant.
    if is_users(file):
        raise CholkitError(
            f"{file} was written or edited by hand. To upload it as it is, name it: "
            f"`cholkit submit {file}`. To upload the project's sources, first run "
            "`cholkit build`, which keeps a copy of it"
        )
    return build_project(result, Path(), file, gpu=gpu)


def _check(
    result: JsonResult, request: Request, built: "Build | None", file: Path, data: bytes
) -> None:
    """Uploads are rate-limited, so none is spent on a file that is known not to load."""
    from cholkit.check.entry import Purpose, check_build, check_file

    purpose: Purpose = "local" if request.is_local else "upload"
    if built:
        report = check_build(built, purpose)
    else:
        report = check_file(data, str(file), request.leaderboard, request.gpu, purpose)
    result["check"] = report.model_dump(mode="json")
    report.show(err=True)
    if report.failure:
        raise CholkitError(f"{report.failure}\nNothing was uploaded; --no-compile skips this check")


def _name(key: str, option: str | None, named: dict[str, str], file: Path) -> str:
    name = named.get(key) if option is None else option
    if name is None:
        raise CholkitError(f"{file} has no `#!POPCORN {key} NAME` line; add one, or pass --{key}")
    if not NAME.fullmatch(name):
        raise CholkitError(f"{name!r} is not the name of a {key}")
    return name


def _report(request: Request, result: Result) -> None:
    if result.text:
        say(printable(f"{result.text}\n"))
    name = "Modal" if request.is_local else "profiler"
    if result.submission_id:
        name = f"submission {result.submission_id}"
    say(f"{name}: {request.leaderboard} on {request.gpu}")
    for run in result.runs:
        score = "" if run.score is None else f", score {run.score * 1e6:,.3f} us"
        say(f"  {run.name} {run.state}{score}")
