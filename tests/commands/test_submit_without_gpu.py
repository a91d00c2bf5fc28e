"""What `cholkit submit` offers in place of a GPU: the server's times, Modal and the profiler."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.upload.local import read_local_result
from cholkit.upload.rows import read_rows
from tests.commands.stand_in_client import (
    COMMAND,
    SOURCE,
    TESTS,
    TIMES,
    WRONG_TEST,
    entry,
    error_line,
    modal_report,
    printed,
)

RANKED = [f"Tests\n{TESTS}", f"Benchmarks\n{TIMES}", f"Ranked benchmarks\n{TIMES}"]
SAVE_REPORT = "open('profile.ncu-rep', 'w').write('counters')"


def test_the_clients_times_are_printed_in_any_locale(run, client):
    client(f"\n{TIMES}\n{printed([entry('benchmark')])}")
    result = run("submit", "--mode", "benchmark")
    assert result.stdout == f"{TIMES}\n\nsubmission 77: sum on L4\n  benchmark passed\n"
    result = CliRunner(charset="latin-1").invoke(main, ["submit", "--mode", "benchmark"])
    assert result.exit_code == 0 and "? 16.0 µs" in result.stdout


def test_the_reasons_for_a_failure_are_printed(run, client):
    client(f"\n{WRONG_TEST}\n{printed([entry('test', passed=False)], job={'error': 'exit 112'})}")
    result = run("submit")
    assert "its test run failed" in error_line(result)
    assert result.stdout.startswith(f"{WRONG_TEST}\n\nexit 112\n")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("n: 1\n ⏱ 950 ± 1.5 ns", ({"n": 1}, "pass", None, 950, 1.5)),
        ("n: -1; case: a_b\n ⏱ 2.50 ms", ({"n": -1, "case": "a_b"}, "pass", None, 2.5e6, None)),
        ("❌ n: 1 failed testing:\nno\n\nat: 3", ({"n": 1}, "fail", "no\n\nat: 3", None, None)),
        ("✅ n: 1\n> close", ({"n": 1}, "pass", "close", None, None)),
        ("? n: 1 (odd)", ({"n": 1}, "fail", None, None, None)),
        ("<unknown benchmark>", ({"spec": "<unknown benchmark>"}, "not run", None, None, None)),
    ],
)
def test_each_form_of_row_is_read(text, row):
    (found,) = read_rows(text)
    assert (found.case, found.status, found.message, found.mean_ns, found.err_ns) == row


def test_a_local_run_needs_no_id_and_no_secret_run(run, client):
    uploads = client(modal_report(*RANKED, "Local mean score: 0.00001 s"), "")
    result = run("submit", "--local", "--mode", "leaderboard")
    assert result.exit_code == 0 and TIMES in result.stdout
    assert result.stdout.endswith("  benchmark passed\n  leaderboard passed, score 10.000 us\n")
    assert uploads() == [[COMMAND.replace("test", "leaderboard --local"), SOURCE]]


@pytest.mark.parametrize(
    ("mode", "sections", "verdicts"),
    [
        ("test", [f"Tests\n{TESTS}"], [True]),
        ("test", [f"Tests\n{WRONG_TEST}"], [False]),
        ("test", ["Tests\nExecution failed:\n\n✅ printed by the kernel"], [False]),
        ("test", ["Tests\nCompilation failed:\nk.cu(1)"], [False]),
        ("test", [], [None]),
        ("benchmark", [f"Benchmarks\n{TIMES}\n\nsize: 64; seed: 5"], [False]),
        ("leaderboard", RANKED[:2], [True, True, None]),
    ],
)
def test_a_local_report_is_judged_by_its_rows(mode, sections, verdicts):
    assert [run.passed for run in read_local_result(modal_report(*sections), mode).runs] == verdicts


@pytest.mark.parametrize(
    ("stdout", "error", "cause"),
    [
        (modal_report(f"Tests\n{WRONG_TEST}"), "", "the file did not pass: its test run failed"),
        (modal_report(*RANKED), "", "its leaderboard run has no score"),
        (modal_report(*RANKED)[:-60], "", "the run on Modal gave no result"),
        ("", "The Modal CLI was not found. Install it", "run `pip install modal`"),
        ("", "Evaluation failed:\n  line 1\nValueError", "failed: Evaluation failed:\n  line 1\n"),
    ],
)
def test_a_local_failure_never_points_to_the_server(run, client, stdout, error, cause):
    client(stdout, error and f"Application error: {error}\n", f"sys.exit({bool(error)})")
    result = run("submit", "--local", "--mode", "leaderboard")
    assert result.exit_code == 1 and cause in result.stderr and "submissions" not in result.stderr


def test_a_profile_takes_the_clients_options_and_its_reports_are_kept(run, client):
    uploads = client("\nprofile.0: n: 4\n  ./profile.ncu-rep\n", "", SAVE_REPORT)
    result = run("submit", "--mode", "profile", "--", "--ncu-kernel-name", "regex:a|$(b)")
    assert result.exit_code == 0 and "  ./profile.ncu-rep\n" in result.stdout
    assert Path("profile.ncu-rep").read_text() == "counters"
    ((command, sent),) = uploads()
    options = "--leaderboard sum --gpu L4 --profile --no-tui --ncu-kernel-name regex:a|$(b)"
    assert sent == SOURCE and command.endswith(f"/submission.py {options}")


def test_a_failed_profile_keeps_what_was_saved(run, client):
    client("", "Application error: profile.1: no report\n", f"{SAVE_REPORT}; sys.exit(1)")
    result = run("submit", "--mode", "profile")
    assert error_line(result) == "Error: the profile failed: profile.1: no report"
    assert Path("profile.ncu-rep").exists()


def test_a_profile_without_a_report_is_no_success(run, client):
    client("\n{}\n", "")
    assert "the profile gave no result" in error_line(run("submit", "--mode", "profile"))


def test_a_relative_path_for_the_client_is_the_users(run, client):
    client(ending="open(sys.argv[-1], 'w').close()")
    assert run("submit", "submission.py", "--", "--output", "my result").exit_code == 0
    assert Path("my result").exists()


def test_an_old_client_is_named(run, client):
    client("", "error: unexpected argument '--local' found\n", "sys.exit(2)")
    result = run("submit", "--local")
    assert "may be too old" in error_line(result) and "unexpected argument" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--local", "--mode", "profile"], "not with --local"),
        (["--", "--mode=leaderboard"], "--mode cannot go to the client"),
        (["--", "-o", "x", "--local"], "--local cannot go to the client"),
        (["submission.py", "other.py"], "'other.py' is a second"),
        (["--", "missing.py"], "'missing.py' does not exist"),
    ],
)
def test_a_bad_command_line_is_not_sent(run, client, words, cause):
    uploads = client()
    result = run("submit", *words)
    assert result.exit_code == 2 and cause in result.stderr and uploads() == []
