"""`--json`, and errors as the terminal gets them."""

import json
import math
import sys
from pathlib import Path

import click
import pytest

from cholkit import cli
from cholkit.errors import CholkitError, Location, SourceError
from cholkit.scripting import JsonCommand
from cholkit.terminal import escape_controls

ENDINGS = {
    "pass": lambda: None,
    "source": lambda: throw(SourceError(Location("a.cu", 3), "wrong")),
    "escape": lambda: throw(CholkitError("a\x1b]0;b\x07")),
    "click": lambda: throw(click.ClickException("a\x1b]0;b\x07")),
    "status": lambda: sys.exit(3),
    "interrupt": lambda: throw(KeyboardInterrupt()),
}


def throw(error):
    raise error


@click.command("try", cls=JsonCommand)
@click.argument("ending", type=click.Choice(list(ENDINGS)))
@click.argument("files", nargs=-1)
def attempt(ending, files, result):
    click.echo("for people")
    result.update(file=Path("a"), place=Location("b", 1), time=math.nan)
    ENDINGS[ending]()


@pytest.fixture(autouse=True)
def with_command(monkeypatch):
    monkeypatch.setattr(cli._Commands, "get_command", lambda *_: attempt)


def test_stdout_holds_only_the_document(run):
    done = run("try", "pass", "--json", "-")
    result = {"file": "a", "place": {"path": "b", "line": 1}, "time": None}
    expected = {"version": 1, "command": "try", "ok": True, "error": None, "result": result}
    assert (json.loads(done.stdout), done.stderr) == (expected, "for people\n")


@pytest.mark.parametrize(
    ("ending", "status", "error"),
    [
        ("source", 1, {"message": "a.cu:3: wrong", "file": "a.cu", "line": 3}),
        ("status", 3, {"message": "ended with status 3", "file": None, "line": None}),
        ("interrupt", 1, {"message": "interrupted", "file": None, "line": None}),
    ],
)
def test_a_failure_replaces_the_last_success_and_keeps_what_was_known(run, ending, status, error):
    assert run("try", "pass", "--json", "out.json").stdout == "for people\n"
    done = run("try", ending, "--json", "out.json")
    document = json.loads(Path("out.json").read_text())
    assert (done.exit_code, document["ok"], document["error"]) == (status, False, error)
    assert document["result"]["file"] == "a" and "kept" not in done.stderr


@pytest.mark.parametrize("words", [["other"], ["--other", "pass"]])
def test_a_bad_command_line_is_reported_too(run, words):
    done = run("try", *words, "--json", "-")
    assert done.exit_code == 2 and "other" in json.loads(done.stdout)["error"]["message"]


@pytest.mark.parametrize("words", [["--json", "a.py"], ["a.json", "--json", "./a.json"]])
@pytest.mark.parametrize("ending", ["pass", "other"])
def test_a_source_or_an_input_is_not_overwritten(run, ending, words):
    Path(words[-1]).write_text("mine")
    done = run("try", ending, *words)
    assert done.exit_code == 1 and "would overwrite" in done.stderr and not done.stdout
    assert Path(words[-1]).read_text() == "mine"


@pytest.mark.parametrize("ending", ["escape", "click"])
def test_an_errors_escape_sequences_are_spelled_out(run, ending):
    assert run("try", ending).stderr == "Error: a\\x1b]0;b\\x07\n"


def test_only_what_a_terminal_obeys_is_escaped():
    assert escape_controls("µs\t✅\r\na\rb\x9b\u202e\udcff") == "µs\t✅\na\\rb\\x9b\\u202e\\udcff"
