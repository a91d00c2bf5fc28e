"""Showing text that came from a file, a child process or a server."""

import re

import click

# Control characters but the tab and the newline, those that reorder text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    r"""What a terminal would obey is spelled out, as in `\x1b`. Lines and tabs stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, err: bool = False) -> None:
    click.echo(escape_controls(text), err=err)


def warn(text: str) -> None:
    say(f"warning: {text}", err=True)


def note(text: str) -> None:
    say(f"note: {text}", err=True)
