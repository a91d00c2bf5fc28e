"""Asking other programs about themselves, when any of them may be absent, broken or stuck."""

import re
import subprocess
import sys

from cholkit.children.start import supervised

TIMEOUT_S = 60


class Unavailable(Exception):
    """Why a program gave no answer."""


def ask(*command: str, timeout_s: int = TIMEOUT_S) -> str:
    """What the command prints."""
    try:
        with supervised(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as child:
            stdout, stderr = (str(text).strip() for text in child.communicate(timeout=timeout_s))
    except FileNotFoundError:
        raise Unavailable(f"{command[0]} was not found") from None
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{command[0]} gave no answer in {timeout_s} s") from None
    if child.returncode != 0 or not stdout:
        said = (stderr or stdout).rpartition("\n")[2]
        raise Unavailable(said or f"{command[0]} ended with status {child.returncode}, silently")
    return stdout


def ask_package(package: str, *expressions: str, timeout_s: int = TIMEOUT_S) -> list[str]:
    """The values of the expressions. A child imports the package, since a broken one can crash."""
    code = f"import {package}; print({', '.join(expressions)}, sep='\\n')"
    # -P keeps a folder named like the package, in the current directory, from standing in for it.
    answer = ask(sys.executable, "-P", "-c", code, timeout_s=timeout_s)
    return answer.splitlines()[-len(expressions) :]


def ask_cards(fields: str) -> list[str]:
    """What nvidia-smi says of these fields, one line for each card."""
    return ask("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader").splitlines()


def release_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def older(version: str, least: str) -> bool:
    return release_numbers(version) < release_numbers(least)
