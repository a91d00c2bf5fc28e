"""One line, with the remedy, for each way in which the client ends without a result."""

import re

from cholkit.upload.client import CLIENT, REGISTER, Reply, Request

_JOB_ENDINGS = {"failed": "failed", "timed_out": "timed out", "hacked": "was flagged"}


def show_command(submission_id: str) -> str:
    return f"`{CLIENT} submissions show {submission_id}`"


def explain(request: Request, reply: Reply) -> str:
    cause = _cause(reply)
    # Once the file is accepted, even a 401 or a 429 concerns only a poll.
    if reply.submission_id is not None:
        return _after_acceptance(reply.submission_id, cause)
    return _refusal(request, cause) or (
        f"the upload was not confirmed ({cause}); before you upload again, look for it with "
        f"`{CLIENT} submissions list --leaderboard {request.leaderboard}`"
    )


def _cause(reply: Reply) -> str:
    if reply.status is None:
        return "interrupted"
    if reply.status == 0:
        return f"{CLIENT} printed no result that cholkit can read"
    return " ".join(" ".join(reply.error).split()) or f"{CLIENT} ended with status {reply.status}"


def _after_acceptance(submission_id: str, cause: str) -> str:
    show = show_command(submission_id)
    if ended := re.match(rf"Submission \d+ ({'|'.join(_JOB_ENDINGS)}): (.*)", cause):
        return f"submission {submission_id} {_JOB_ENDINGS[ended[1]]} ({ended[2]}); see {show}"
    return (
        f"submission {submission_id} was accepted, but its result is unknown ({cause}); "
        f"it may still be running, so do not upload it again: see {show}"
    )


def _refusal(request: Request, cause: str) -> str | None:
    """The explanation, if the file was certainly not taken."""
    if cause.startswith(("Config file not found", "cli_id not found")):
        return f"you are not logged in; {REGISTER}"
    if cause.startswith(("Failed to parse config file", "Server returned status 401")):
        return f"your login is not valid; run `{CLIENT} reregister github` (or `discord`)"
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
