"""Tells the file to upload from the words after `--`, which are the client's."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

# These decide what runs, and so how its result is read and recorded.
_RESERVED = {
    "--gpu": "put it before --",
    "--leaderboard": "put it before --",
    "--local": "put it before --",
    "--mode": "put it before --",
    "--no-tui": "cholkit always passes it",
    "--profile": "use --mode profile, before --",
    "--profile-brev": "cholkit cannot read that profiler's result",
}


def split_words(words: Sequence[str]) -> tuple[Path | None, tuple[str, ...]]:
    """The client's words start with an option. `-- -x.py` still names a file, if there is one."""
    file = None
    if words and (not words[0].startswith("-") or os.path.isfile(words[0])):
        click.Path(exists=True, dir_okay=False).convert(words[0], None, None)
        file, words = Path(words[0]), words[1:]
    if words and not words[0].startswith("-"):
        raise click.UsageError(f"only one file can be uploaded, and {words[0]!r} is a second")
    for word in words:
        if (option := word.partition("=")[0]) in _RESERVED:
            raise click.UsageError(f"{option} cannot go to the client: {_RESERVED[option]}")
    return file, tuple(words)
