"""The check of `build --compile` and `submit`."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from cholkit.bundle.build import Build
from cholkit.bundle.embedded import Inlined, build_spec
from cholkit.bundle.project import read_settings, remembered_problem
from cholkit.bundle.text import join
from cholkit.card import capability_of
from cholkit.check.board import KNOWN_CARDS, check_listing, check_size
from cholkit.check.dry_run import dry_run
from cholkit.check.protocol import Extension, Request, Text
from cholkit.check.report import Finding, Report
from cholkit.check.sites import Kind, Survey
from cholkit.errors import CholkitError
from cholkit.grade.problem import BUILTIN_BOARD, Problem
from cholkit.paths import SUBMISSION
from cholkit.toolchain import cache_root

# A local run is in the user's own account, so no board's limits hold for it.
Purpose = Literal["build", "upload", "local"]


@dataclass(frozen=True)
class _Entry:
    data: bytes
    name: str
    leaderboard: str | None  # None for a file that is not for a board.
    gpu: str
    problem: Path | None
    signatures: dict[str, dict[str, Any]] | None = None
    extensions: list[Extension] = field(default_factory=list)


def check_build(built: Build, purpose: Purpose) -> Report:
    manifest = built.manifest
    is_entry = manifest.variant.for_leaderboard
    leaderboard = manifest.directives["leaderboard"].text if is_entry else None
    gpu = manifest.gpu.text
    extensions = [_extension(each, gpu, built.uses_loader) for each in built.extensions]
    problem = _problem_of(manifest.root, leaderboard)
    entry = _Entry(
        built.data, SUBMISSION, leaderboard, gpu, problem, manifest.signatures, extensions
    )
    return _check(entry, purpose)


def check_file(data: bytes, name: str, leaderboard: str, gpu: str, purpose: Purpose) -> Report:
    """The project in the current directory lends its problem, if it is for the same board."""
    return _check(_Entry(data, name, leaderboard, gpu, _problem_of(Path(), leaderboard)), purpose)


def _problem_of(project: Path, leaderboard: str | None) -> Path | None:
    with suppress(CholkitError):  # The folder may be on the machine that grades, and not here.
        if read_settings(project).leaderboard == leaderboard:
            return remembered_problem(project)
    return None


def _extension(inlined: Inlined, gpu: str, uses_loader: bool) -> Extension:
    texts = [
        Text(text=join(lines), origins=[str(line.origin) for line in lines])
        for lines in (inlined.cuda, inlined.cpp)
        if lines
    ]
    return Extension(
        subject=inlined.extension.source.name,
        spec=build_spec(inlined, gpu),
        has_loader=uses_loader and not inlined.extension.load_inline,
        texts=texts,
    )


def _check(entry: _Entry, purpose: Purpose) -> Report:
    findings: list[Finding] = []
    with tempfile.TemporaryDirectory(prefix="cholkit-check-") as name:
        staged = Path(name, "staged")
        staged.mkdir()
        problem = _stage(entry, staged, findings)
        if entry.leaderboard and purpose != "local":
            is_upload = purpose == "upload"
            findings += check_listing(entry.leaderboard, entry.gpu, entry.problem, is_upload)
            findings += check_size(entry.name, entry.gpu, staged, problem is not None)
        # The compilers take minutes, which a file that the board refuses is not worth.
        if not any(finding.status == "failed" for finding in findings):
            findings += _check_code(entry, purpose, problem, staged)
    return Report(gpu=entry.gpu, findings=findings)


def _stage(entry: _Entry, staged: Path, findings: list[Finding]) -> Problem | None:
    """Lays the files out as the server does. Returns the problem, if its files are among them."""
    file = staged.with_name(SUBMISSION)
    file.write_bytes(entry.data)
    problem = None
    try:
        if entry.problem or entry.leaderboard == BUILTIN_BOARD:
            problem = Problem.load(entry.problem) if entry.problem else Problem.builtin()
            problem.stage(file, staged)
    except CholkitError as error:
        problem = None
        findings.append(Finding(subject="a call", status="unchecked", message=str(error)))
    file.replace(staged / SUBMISSION)
    return problem


def _check_code(
    entry: _Entry, purpose: Purpose, problem: Problem | None, staged: Path
) -> Iterator[Finding]:
    text = (staged / SUBMISSION).read_text("utf-8-sig")
    try:
        survey = Survey(text)
    except (SyntaxError, RecursionError) as error:  # The server's Python may be a later one.
        yield Finding(subject=entry.name, status="unchecked", message=f"cannot parse it: {error}")
        return
    # A file carries only the extensions that it imports.
    strings = {value.strip() for value, _ in survey.strings}
    extensions = [each for each in entry.extensions if each.spec.cuda_source.strip() in strings]
    if (capability := capability_of(entry.gpu)) is None:
        has_cuda = extensions or any(site.kind is Kind.CUDA_TEXT for site in survey.sites)
        is_fatal = purpose == "build" and has_cuda
        message = f"cannot be compiled for {entry.gpu}; known cards: {KNOWN_CARDS}"
        yield Finding(
            subject=entry.name,
            status="failed" if is_fatal else "unchecked",
            message=message if is_fatal else f"it {message}",
        )
        return
    request = Request(
        name=entry.name,
        gpu=entry.gpu,
        capability=capability,
        needs_nvcc=purpose == "build",
        cache=cache_root() / "cholkit_check",
        cases=[*problem.tests, *problem.benchmarks] if problem else [],
        signatures=entry.signatures,
        extensions=extensions,
    )
    yield from dry_run(request, survey, staged)
