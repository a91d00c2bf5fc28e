"""The cause and the remedy, for each way in which an upload does not pass."""

import re
from dataclasses import dataclass
from enum import Enum

from cholkit.upload.client import CLIENT, INSTALL, REGISTER, Reply, Request
from cholkit.upload.result import Result

_JOB_ENDINGS = {"failed": "failed", "timed_out": "timed out", "hacked": "was flagged"}
_BAD_ARGUMENTS = 2  # The client's exit status.


class Kind(Enum):
    REFUSED = "refused"  # The file certainly did not run.
    FAILED = "failed"
    UNKNOWN = "unfinished"  # It may have run, or still be running.


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str


def judge(request: Request, result: Result) -> Failure | None:
    """For a client that gave a result. None if it passed."""
    name = f"submission {result.submission_id}" if result.submission_id else "the file"
    see = f"; see {_show_command(result.submission_id)}" if result.submission_id else ""
    # A failure stops the later phases, so it is the cause of any that are missing.
    failed = [run for run in result.runs if run.passed is False]
    missing = [run for run in result.runs if run.passed is None]
    if faults := failed + missing:
        fault = f"its {faults[0].name} run {faults[0].state}"
        return Failure(Kind.FAILED, f"{name} did not pass: {fault}{see}")
    if request.mode == "leaderboard" and not result.is_ranked:
        fault = "its leaderboard run has no score, so it may not be ranked"
        return Failure(Kind.FAILED, f"{name} passed, but {fault}{see}")
    return None


def explain(request: Request, reply: Reply) -> Failure:
    """For a client that gave none."""
    cause = _cause(reply)
    # Once the file is accepted, even a 401 or a 429 concerns only a poll.
    if reply.submission_id is not None:
        return _after_acceptance(reply.submission_id, cause)
    if reply.status == _BAD_ARGUMENTS:
        remedy = f"if it lacks an option, it may be too old: {INSTALL}"
        return Failure(Kind.REFUSED, f"{CLIENT} refused its arguments, and ran nothing; {remedy}")
    if refusal := _refusal(request, cause):
        return Failure(Kind.REFUSED, refusal)
    if request.is_local or request.mode == "profile":
        return _without_entry("the run on Modal" if request.is_local else "the profile", reply)
    return Failure(
        Kind.UNKNOWN,
        f"the upload was not confirmed ({cause}); before you upload again, look for it with "
        f"`{CLIENT} submissions list --leaderboard {request.leaderboard}`",
    )


def _show_command(submission_id: str) -> str:
    return f"`{CLIENT} submissions show {submission_id}`"


def _cause(reply: Reply) -> str:
    if reply.status is None:
        return "interrupted"
    if reply.status == 0:
        return f"{CLIENT} printed no result that cholkit can read"
    return " ".join(" ".join(reply.error).split()) or f"{CLIENT} ended with status {reply.status}"


def _after_acceptance(submission_id: str, cause: str) -> Failure:
    name, show = f"submission {submission_id}", _show_command(submission_id)
    if ended := re.match(rf"Submission \d+ ({'|'.join(_JOB_ENDINGS)}): (.*)", cause):
        return Failure(Kind.FAILED, f"{name} {_JOB_ENDINGS[ended[1]]} ({ended[2]}); see {show}")
    # The client's verdicts on a ranked entry that has finished.
    if secret := re.match(r"Submission \d+ (?:failed|did not pass) secret .*? on ([^\s;]+)", cause):
        fault = f"failed its secret run on {secret[1]}, so it is not ranked"
        return Failure(Kind.FAILED, f"{name} {fault}; see {show}")
    if ended := re.match(r"Submission \d+(?:: | (?=completed without))(.*)", cause):
        return Failure(Kind.FAILED, f"{name} failed ({ended[1]}); see {show}")
    return Failure(
        Kind.UNKNOWN,
        f"{name} was accepted, but its result is unknown ({cause}); "
        f"it may still be running, so do not upload it again: see {show}",
    )


def _without_entry(name: str, reply: Reply) -> Failure:
    """There is no id to look up, so a compiler's or a traceback's lines are kept as they are."""
    if reply.error:
        return Failure(Kind.FAILED, f"{name} failed: {''.join(reply.error).strip()}")
    return Failure(Kind.UNKNOWN, f"{name} gave no result ({_cause(reply)})")


def _refusal(request: Request, cause: str) -> str | None:
    """The explanation, if the file was certainly not taken."""
    if cause.startswith(("Config file not found", "cli_id not found")):
        return f"you are not logged in; {REGISTER}"
    if cause.startswith(("Failed to parse config file", "Server returned status 401")):
        return f"your login is not valid; run `{CLIENT} reregister github` (or `discord`)"
    if cause.startswith("The Modal CLI was not found"):
        return "--local needs Modal's client; run `pip install modal`, then `modal token set`"
    if "is not supported by local Modal mode" in cause:
        return cause
    if cause.startswith("Server returned status 429"):
        wait = re.search(r"Try again in (\d+)s", cause)
        when = f"in {wait[1]} s" if wait else "later"
        return f"you have reached the rate limit of {request.leaderboard}; submit again {when}"
    if re.search(r"deadline to submit to .* has passed", cause):
        return (
            f"the deadline of {request.leaderboard} has passed, so it takes no mode; "
            "grade locally with `cholkit eval`, or start on an open board with `cholkit init DIR`"
        )
    if refused := re.match(r"Server returned status 4\d\d[^:]*: (.*)", cause):
        return f"the server refused the upload: {refused[1]}"
    return None
