"""`cholkit submit` and `make submit`, against a stand-in for the client."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from cholkit.check.report import Finding, Report
from cholkit.stamp import stamped
from tests.commands.stand_in_client import (
    ACCEPTED,
    COMMAND,
    KERNEL,
    PUBLIC,
    SECRET,
    SOURCE,
    TIMES,
    TITLE,
    entry,
    error_line,
    printed,
)

MAKE = shutil.which("make")
MAKEFILE = Path(__file__).resolve().parents[2] / "Makefile"


def test_the_default_is_one_upload_in_test_mode(run, client):
    uploads = client()
    result = run("submit")
    assert (result.exit_code, result.stderr) == (0, ACCEPTED)
    assert result.stdout == "submission 77: sum on L4\n  test passed\n"
    assert uploads() == [[COMMAND, SOURCE]]


def test_a_project_is_built_first(run, client):
    uploads = client()
    Path("submission.py").unlink()
    run("init", ".")
    Path("submission.py").write_bytes(stamped(b"stale\n"))
    assert run("submit", "--gpu", "A100").exit_code == 0
    ((command, sent),) = uploads()
    assert "--leaderboard vectorsum_v2 --gpu A100" in command
    assert "def _sum_blocks" in sent and sent == Path("submission.py").read_text()
    assert "#!POPCORN gpu A100\n" in sent and 'TARGET_GPU = "A100"' in sent

    warning = "warning: submission.py was built for A100; `cholkit build --gpu L4` changes its"
    assert warning in run("submit", "submission.py", "--gpu", "L4").stderr


def make_project():
    Path("submission.py").unlink()
    manifest = 'version = 1\nleaderboard = "sum"\ngpu = "L4"\npython.entry = "k.py"\n'
    Path("submission.toml").write_text(manifest)
    Path("k.py").write_text(KERNEL)


@pytest.mark.parametrize("is_project", [True, False])
@pytest.mark.parametrize(
    ("status", "options", "purposes", "is_uploaded", "shown"),
    [
        ("passed", (), ["upload"], True, "k.cu is so\n"),
        ("unchecked", (), ["upload"], True, "warning: k.cu is not checked: is so"),
        ("failed", (), ["upload"], False, "k.cu is so\nNothing was uploaded"),
        ("failed", ("--local",), ["local"], False, "k.cu is so\nNothing was uploaded"),
        ("failed", ("--no-compile",), [], True, ACCEPTED),
    ],
)
def test_no_upload_is_spent_on_a_file_that_fails_the_check(
    run, client, monkeypatch, is_project, status, options, purposes, is_uploaded, shown
):
    def check(*arguments):
        asked.append(arguments[-1])
        return Report(gpu="L4", findings=[Finding(subject="k.cu", status=status, message="is so")])

    uploads, asked = client(), []
    monkeypatch.setattr(f"cholkit.check.entry.check_{'build' if is_project else 'file'}", check)
    if is_project:
        make_project()
    done = run("submit", "--json", "-", *options)
    assert (len(uploads()), done.exit_code) == ((1, 0) if is_uploaded else (0, 1))
    assert shown in done.stderr and asked == purposes
    if purposes:
        assert json.loads(done.stdout)["result"]["check"]["findings"][0]["status"] == status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "gpu", "cause"),
    [("", "H100", None), ("", "H10", "H10"), ("undefined_name\n", "H100", "undefined_name")],
)
def test_the_check_judges_a_plain_file(run, client, real_check, text, gpu, cause):
    uploads = client()
    Path("submission.py").write_text(KERNEL + text)
    done = run("submit", "--leaderboard", "vectorsum_v2", "--gpu", gpu)
    assert (len(uploads()), done.exit_code) == ((0, 1) if cause else (1, 0)), done.stderr
    assert not cause or cause in done.stderr.partition("Error: ")[2]


@pytest.mark.parametrize("name", ["-x.py", "my $(kernel); é.py"])
def test_any_file_travels_as_submission_py(run, client, name):
    uploads = client()
    Path(name).write_text(KERNEL)
    assert run("submit", "--leaderboard", "sum", "--gpu", "L4", "--", name).exit_code == 0
    assert uploads() == [[COMMAND, KERNEL]]


def test_a_dry_run_prints_the_command_and_uploads_nothing(run, client):
    uploads = client()
    Path("saved.py").write_bytes(SOURCE.replace("\n", "\r\n").encode("utf-8-sig"))
    result = run("submit", "saved.py", "--dry-run")
    assert (result.exit_code, result.stdout) == (0, f"popcorn-cli {COMMAND}\n")
    assert "saved.py would be copied" in result.stderr
    assert uploads() == []


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (f"{SOURCE}# upstream\n", [], "submission.py:5: `upstream`"),
        (KERNEL, [], "add one, or pass --leaderboard"),
        (SOURCE, ["--leaderboard", "other"], "is for sum, not other"),
        (SOURCE, ["--gpu=--help"], "'--help' is not the name of a gpu"),
        (SOURCE.replace("sum", "a/b"), [], "'a/b' is not the name of a leaderboard"),
    ],
)
def test_a_bad_request_is_not_sent(run, client, text, options, cause):
    uploads = client()
    Path("submission.py").write_text(text)
    result = run("submit", *options)
    assert result.exit_code == 1 and cause in result.stderr
    assert uploads() == []


def test_an_empty_directory_has_nothing_to_upload(run):
    assert "name a file to upload" in error_line(run("submit"))


def test_a_missing_client_is_named(run):
    Path("submission.py").write_text(SOURCE)
    assert "popcorn-cli was not found; install it from" in error_line(run("submit"))


def test_a_ranked_entry_prints_its_scores(run, client):
    client(f"\nGeomean score (public) on L4: 0.00012345 s\n{printed(SECRET + PUBLIC)}")
    result = run("submit", "--mode", "leaderboard")
    assert result.exit_code == 0
    assert "  leaderboard passed, score 123.450 us\n" in result.stdout
    assert "  secret leaderboard passed, score 2,000.000 us\n" in result.stdout


@pytest.mark.parametrize(
    ("mode", "runs", "cause"),
    [
        ("test", [entry("test", passed=False)], "its test run failed"),
        ("test", [], "its test run is missing"),
        ("test", [entry("test"), entry("test", passed=False)], "its test run failed"),
        ("benchmark", [entry("test")], "its benchmark run is missing"),
        ("leaderboard", PUBLIC, "its secret test run is missing"),
        ("leaderboard", [entry("test", True, passed=False)], "its secret test run failed"),
    ],
)
def test_a_client_that_exits_0_may_still_have_failed(run, client, mode, runs, cause):
    client(printed(runs))
    line = error_line(run("submit", "--mode", mode))
    assert cause in line and "submissions show 77" in line


@pytest.mark.parametrize("score", [None, 0, "nan", "inf"])
def test_a_ranked_entry_without_a_score_is_no_success(run, client, score):
    client(printed([*PUBLIC[:2], entry("leaderboard", score=score), *SECRET]))
    line = error_line(run("submit", "--mode", "leaderboard"))
    assert "has no score" in line and "submissions show 77" in line


@pytest.mark.parametrize("stdout", ["", "{", "{}", printed([1]), printed(PUBLIC, done=False)])
def test_an_unreadable_result_is_no_success(run, client, stdout):
    client(f"{stdout}\n")
    line = error_line(run("submit"))
    assert "printed no result" in line and "submissions show 77" in line


@pytest.mark.parametrize(
    ("before", "error", "remedy"),
    [
        ("", "Config file not found at x", "not logged in; run `popcorn-cli register github`"),
        ("", "cli_id not found in config file", "not logged in"),
        ("", "Server returned status 401 Unauthorized: no", "`popcorn-cli reregister github`"),
        ("", "Server returned status 429 Too Many Requests: Try again in 90s.", "again in 90 s"),
        ("", "Server returned status 429 Too Many Requests: ", "submit again later"),
        ("", "Server returned status 400: The deadline to submit to sum has passed.\nA", "eval`"),
        ("", "Server returned status 400 Bad Request: no\nsuch GPU", "upload: no such GPU"),
        ("", "Server returned status 502 Bad Gateway: ", "submissions list --leaderboard sum"),
        ("", "operation timed out", "submissions list --leaderboard sum"),
        (ACCEPTED, "connection reset", "not upload it again: see `popcorn-cli submissions show 77"),
        (ACCEPTED, "Server returned status 429 Too Many Requests: ", "do not upload it again"),
        (ACCEPTED, "Submission 77 hacked: a rule", "submission 77 was flagged (a rule)"),
        (ACCEPTED, "Submission 77 failed secret validation on L4; x", "secret run on L4, so it"),
        (ACCEPTED, "Submission 77 did not pass secret leaderboard validation on L4", "not ranked"),
        (ACCEPTED, "Submission 77 completed without a score", "77 failed (completed without"),
        (ACCEPTED, "Submission 77: no runner", "submission 77 failed (no runner)"),
        (ACCEPTED, "Submission 77 timed_out: slow", "submission 77 timed out (slow)"),
    ],
)
def test_a_failure_gets_one_line_and_no_second_upload(run, client, before, error, remedy):
    uploads = client("", f"{before}Application error: {error}\n", "sys.exit(1)")
    result = run("submit")
    assert remedy in error_line(result)
    assert result.stderr == f"{before}{error_line(result)}\n"
    assert len(uploads()) == 1


def test_an_interrupt_keeps_the_id(run, client, monkeypatch):
    def interrupt_once_accepted(line, **options):
        if "accepted" in line:
            raise KeyboardInterrupt

    client(ending="signal.pause()")
    monkeypatch.setattr("click.echo", interrupt_once_accepted)
    line = error_line(run("submit"))
    assert "interrupted" in line and "submissions show 77" in line


@pytest.mark.skipif(MAKE is None, reason="needs make")
@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ([], ["--mode=test"]),
        (["MODE=benchmark", "DRY_RUN=1"], ["--mode=benchmark", "--dry-run"]),
        (["MODE=a; $(error b) `c`"], ["--mode=a; $(error b) `c`"]),
    ],
)
def test_make_hands_its_variables_over(install, monkeypatch, variables, options):
    monkeypatch.setenv("MODE", "leaderboard")  # a stray variable must not enter the ranking
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    folder = install("python", "import json, sys; print(json.dumps(sys.argv[1:]))").parent
    command = [MAKE, "-sf", MAKEFILE, "-o", ".venv/build.stamp", "submit", "BIN=.", *variables]
    output = subprocess.check_output(command, cwd=folder)
    assert json.loads(output) == ["-m", "cholkit", "submit", *options]


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
@pytest.mark.parametrize("data", [SOURCE.encode(), stamped(SOURCE.encode()) + b"x = 1\n"])
def test_a_project_does_not_replace_the_users_file(run, client, data, options):
    uploads = client()
    make_project()
    Path("submission.py").write_bytes(data)
    assert "`cholkit submit submission.py`" in error_line(run("submit", *options))
    assert (Path("submission.py").read_bytes(), uploads()) == (data, [])
    assert run("submit", "submission.py", *options).exit_code == 0


@pytest.mark.parametrize(
    ("stdout", "error"),
    [
        (f"{TITLE}\n{printed([entry('test'), entry(TITLE)], job={'error': TITLE})}", ""),
        (TITLE, f"Application error: Submission 77 failed: {TITLE}"),
    ],
)
def test_the_clients_escape_sequences_do_not_reach_the_terminal(run, client, stdout, error):
    client(stdout, f"{ACCEPTED}{TITLE}\n{error}", f"sys.exit({bool(error)})")
    output = run("submit").output
    assert "\x1b" not in output and output.count("\\x1b]0;title\\x07") == (3 if error else 4)


@pytest.mark.parametrize(
    ("options", "stdout", "stderr", "outcome", "submission_id"),
    [
        (["--dry-run"], "", "", "not sent", None),
        ([], printed([entry("test")]), ACCEPTED, "passed", "77"),
        ([], printed([entry("test", passed=False)]), ACCEPTED, "failed", "77"),
        ([], "", f"{ACCEPTED}Application error: connection reset", "unfinished", "77"),
        ([], "", "Application error: Config file not found", "refused", None),
    ],
)
def test_a_script_learns_the_outcome(run, client, options, stdout, stderr, outcome, submission_id):
    client(stdout, stderr, f"sys.exit({not stdout})")
    document = json.loads(run("submit", "--json", "-", *options).stdout)
    result = document["result"]
    assert (result["outcome"], result.get("submission_id")) == (outcome, submission_id)
    assert document["ok"] == (outcome in ("not sent", "passed"))
    assert result["command"] == ["popcorn-cli", *COMMAND.split()]


def test_a_script_learns_each_time(run, client):
    client(f"\n{TIMES}\n{printed([entry('benchmark')])}")
    done = run("submit", "--mode", "benchmark", "--json", "-")
    (benchmark,) = json.loads(done.stdout)["result"]["runs"]
    times = [(row["case"]["size"], row["mean_ns"]) for row in benchmark["cases"]]
    assert times == [(4, 4000), (16, 16000)] and TIMES in done.stderr


def test_advice_is_shown_and_stops_no_upload(run, client):
    uploads = client()
    setting = 'import torch\ntorch.backends.cuda.matmul.fp32_precision = "tf32"\n'
    Path("submission.py").write_text(SOURCE + setting)
    result = run("submit", "--no-compile")
    assert "advisory: " in result.stderr and "fp32_precision" in result.stderr
    assert (result.exit_code, len(uploads())) == (0, 1)
