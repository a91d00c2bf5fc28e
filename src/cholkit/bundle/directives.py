"""The `#!POPCORN` lines of a file. Reading them needs none of the bundler's packages."""

import re

DIRECTIVE = re.compile(r"\s*((?:#|//)!POPCORN)(?!\S)\s*(\S*)(.*)")
DIRECTIVE_KEYS = {"leaderboard": "leaderboard", "gpu": "gpu", "gpus": "gpu"}


def directives(data: bytes) -> dict[str, str]:
    """The `leaderboard` and `gpu` that a file names. Malformed lines are left to the rules."""
    named = {}
    for line in re.split(r"[\r\n]", data.decode("utf-8-sig", errors="replace")):
        found = DIRECTIVE.match(line)
        if found and (key := DIRECTIVE_KEYS.get(found[2].lower())) and found[3].strip():
            named[key] = found[3].split()[0]
    return named
