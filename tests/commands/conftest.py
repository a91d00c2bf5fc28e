import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.check.report import Report
from cholkit.cli import main
from tests.commands.stand_in_client import ACCEPTED, PASSED, SOURCE, STAND_IN


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a stand-in program. PATH holds nothing else, so the real client is out of reach."""
    folder = tmp_path / "stand ins"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    def write(name, code):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        # A shebang cannot hold a path with spaces. To Python, the second line is only a string.
        path.write_text(f'#!/bin/sh\n"exec" "{sys.executable}" "-S" "$0" "$@"\n{code}\n')
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def run(install, tmp_path, monkeypatch):
    """Runs cholkit in an empty directory."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return lambda *args: CliRunner().invoke(main, args, catch_exceptions=False)


@pytest.fixture
def client(install, run, tmp_path, monkeypatch, request):
    """Installs the stand-in. What it returns lists the uploads so far."""
    if "real_check" not in request.fixturenames:  # It takes seconds.
        monkeypatch.setattr("cholkit.check.entry._check", lambda *_: Report(gpu="L4", findings=[]))
    Path("submission.py").write_text(SOURCE)
    log = tmp_path / "uploads"
    log.touch()

    def script(stdout=PASSED, stderr=ACCEPTED, ending=""):
        code = STAND_IN.format(log=str(log), stdout=stdout, stderr=stderr, ending=ending)
        install("popcorn-cli", code)
        return lambda: [json.loads(line) for line in log.read_text().splitlines()]

    return script


@pytest.fixture
def real_check():
    """Keeps `client` from replacing the check that comes before an upload."""
