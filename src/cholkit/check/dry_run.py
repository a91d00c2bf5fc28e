"""Runs the child that imports the staged file, and accounts for what it did not get to."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from cholkit.check.protocol import EVENTS, REQUEST, Event, Request
from cholkit.check.report import Finding
from cholkit.check.sites import Kind, Site, Survey
from cholkit.children.start import supervised
from cholkit.grade.problem import link_workbench
from cholkit.progress import TICK_S
from cholkit.terminal import say

TIMEOUT_S = 1200  # The server's longest phase.

_ONLY_ON_A_GPU = "its code is generated where it runs"


def dry_run(request: Request, survey: Survey, staged: Path) -> list[Finding]:
    link_workbench(staged)
    (staged / REQUEST).write_text(request.model_dump_json(), "utf-8")
    (staged / EVENTS).touch()
    ending = _run_child(staged)
    events = _events(staged)
    findings = [event.finding for event in events if event.finding]
    obstacles = [event.obstacle for event in events if event.obstacle]
    if ending:
        message = f"{ending}, while {_activity(events)}"
        subject = f"the rest of {request.name}"
        findings.append(Finding(subject=subject, status="unchecked", message=message))
        obstacles.insert(0, "the check ended early")
    covered = {index for event in events for index in event.covered}
    is_imported = any(each.subject == request.name and each.status == "passed" for each in findings)
    for index, site in enumerate(survey.sites):
        if index not in covered:
            message = _why_unreached(site, request, obstacles, is_imported)
            subject = site.describe(request.name)
            findings.append(Finding(subject=subject, status="unchecked", message=message))
    return findings


def _why_unreached(site: Site, request: Request, obstacles: list[str], is_imported: bool) -> str:
    if site.kind in (Kind.HELION, Kind.TORCH_COMPILE):
        return _ONLY_ON_A_GPU
    cause = "no case of the board leads to it" if request.cases else "there is no case to run"
    cause = obstacles[0] if obstacles else cause
    if site.kind is Kind.CUDA_TEXT:
        return f"it did not reach load_inline, as {cause}"
    has_manifest = request.signatures is not None
    can_declare = has_manifest and is_imported and site.kind is not Kind.LOAD_INLINE
    return cause + "; [signatures] in submission.toml can declare a call" * can_declare


def _run_child(staged: Path) -> str | None:
    """How it ended, unless that was as it should."""
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "TORCH_EXTENSIONS_DIR": str(staged / ".extensions"),
        "TRITON_INTERPRET": "0",
        "TMPDIR": str(staged.parent),  # So that a killed compiler leaves nothing behind.
    }
    log, start = staged / ".log", time.monotonic()
    command = [sys.executable, "-m", "cholkit.check.child"]
    for name in ("PYTHONSAFEPATH", "TORCH_CUDA_ARCH_LIST"):
        environment.pop(name, None)
    with (
        log.open("wb") as output,
        supervised(command, cwd=staged, env=environment, stdout=output, stderr=output) as child,
    ):
        while child.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(TICK_S)
                break
            if (elapsed := time.monotonic() - start) > TIMEOUT_S:
                return f"the check had not finished in {TIMEOUT_S} s"
            say(f"{elapsed:.0f} s: {_activity(_events(staged))}", err=True)
    if any(event.is_last for event in _events(staged)):
        return None
    said = log.read_text("utf-8", "replace").strip().rpartition("\n")[2][-200:]
    return f"its process ended with status {child.returncode}" + (f" ({said})" if said else "")


def _events(staged: Path) -> list[Event]:
    *whole_lines, _ = (staged / EVENTS).read_bytes().split(b"\n")
    return list(map(Event.model_validate_json, whole_lines))


def _activity(events: list[Event]) -> str:
    return next((event.doing for event in reversed(events) if event.doing), "starting")
