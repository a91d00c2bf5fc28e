"""What `eval` and `submit` record, and what `history` and `compare` make of it."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from cholkit.grade.machine import Machine
from cholkit.history.store import add_entry, entries, find_home
from tests.commands.stand_in_client import (
    ACCEPTED,
    PUBLIC,
    SECRET,
    SOURCE,
    TIMES,
    TITLE,
    WRONG_TEST,
    entry,
    modal_report,
    printed,
)
from tests.grade.test_boards import EVALUATOR, TASK

GIT = shutil.which("git")
HISTORY = Path(".cholkit/history")
# Version 1, spelt out here so that a change of the writer cannot hide one of the format.
RECORD = {
    "version": 1,
    "time": "2026-01-02T03:04:05+00:00",
    "commit": "c" * 40,
    "modified": True,
    "sha256": hashlib.sha256(b"").hexdigest(),
    "runner": "eval",
    "board": "sum",
    "submission_id": None,
}
RUN = {"version": 1, "submission": "submission.py", "mode": "benchmark", "device": "Card"}


@pytest.fixture(autouse=True)
def recording(run, monkeypatch):
    """`run` has left the checkout, and has taken git off PATH."""
    monkeypatch.delenv("CHOLKIT_NO_HISTORY")


@pytest.fixture
def grade(run, tmp_path, monkeypatch):
    monkeypatch.setattr("cholkit.grade.run.find_machine", lambda: Machine("Card", "9.9"))
    folder = tmp_path / "sum_py"
    folder.mkdir()
    (tmp_path / "eval.py").write_text(EVALUATOR)
    task = TASK | {"ranking_by": "geom"}
    (folder / "task.yml").write_text(yaml.safe_dump(task, sort_keys=False))

    def grade(time="size * 1e3", top=""):
        Path("submission.py").write_text(f"{top}\ndef time(size): return {time}\n")
        return run("eval", "benchmark", "--problem", str(folder))

    return grade


def save(microseconds, n=4, passed=True, record=(), **run):
    row = {"phase": "benchmark", "case": {"n": n}, "status": "pass", "mean_ns": microseconds * 1e3}
    run = RUN | {"phases": [{"name": "benchmark", "passed": passed}], "rows": [row]} | run
    add_entry(Path(), json.dumps(RECORD | dict(record) | {"run": run}).encode(), b"")


def stored(number):
    return json.loads((HISTORY / str(number) / "record.json").read_text())


def lines(result):
    assert result.exit_code == 0, result.output
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def best(run):
    return [int(line.split()[0]) for line in lines(run("history")) if line.endswith("best")]


@pytest.mark.slow
def test_graded_builds_are_recorded_listed_and_compared(run, grade):
    assert "has no records" in run("history").stdout
    start = datetime.now(UTC).replace(microsecond=0)
    assert [grade(time).exit_code for time in ("size * 2e3", "size * 1e3", "'wrong'")] == [0, 0, 1]
    copy = (HISTORY / "1/submission.py").read_bytes()
    assert b"size * 2e3" in copy and stored(1)["sha256"] == hashlib.sha256(copy).hexdigest()
    assert stored(1)["commit"] is None and datetime.fromisoformat(stored(1)["time"]) >= start
    assert [line.partition(" sum_py ")[2] for line in lines(run("history"))[2:]] == [
        "Card eval benchmark passed 2 16.0",
        "Card eval benchmark passed 2 8.0 best",
        "Card eval benchmark failed 2",
    ]
    compared = lines(run("compare", "2", "1"))
    assert "B: record 1, benchmark on Card, torch 9.9" in compared
    assert "size=16 16.0 32.0 2.00x" in compared
    assert "fail: size=4 seed=5, size=16 seed=5: wrong" in lines(run("history", "3"))


def test_the_copy_is_the_file_that_ran(grade):
    grade(top=f"open({str(Path('submission.py').resolve())!r}, 'w').write('rebuilt')")
    assert Path("submission.py").read_text() == "rebuilt"
    assert "def time" in (HISTORY / "1/submission.py").read_text()


def test_a_history_that_cannot_be_written_fails_no_run(grade):
    Path(".cholkit").write_text("mine")
    result = grade()
    assert result.exit_code == 0 and "warning: this run is not in the history" in result.stderr
    assert Path(".cholkit").read_text() == "mine"


def test_recording_can_be_turned_off(run, client, monkeypatch):
    client()
    monkeypatch.setenv("CHOLKIT_NO_HISTORY", "1")
    assert run("submit").exit_code == 0 and not HISTORY.parent.exists()


@pytest.mark.skipif(GIT is None, reason="needs git")
def test_the_commit_is_recorded_and_git_ignores_the_history(run, client, tmp_path):
    def git(*words):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        return subprocess.check_output([GIT, *author, *words], text=True).strip()

    client()
    (tmp_path / "stand ins/git").symlink_to(GIT)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    run("submit")
    assert git("status", "--porcelain") == ""
    Path("submission.py").write_text(f"{SOURCE}# edited\n")
    run("submit")
    head = git("rev-parse", "HEAD")
    assert [(stored(n)["commit"], stored(n)["modified"]) for n in (1, 2)] == [
        (head, False),
        (head, True),
    ]


def test_an_upload_lines_up_with_a_graded_run(run, client, grade):
    client(f"\n{TIMES}\n{printed([entry('benchmark')])}")
    run("submit", "--mode", "benchmark")
    client(modal_report(f"Benchmarks\n{TIMES}"), "")
    run("submit", "--mode", "benchmark", "--local")
    assert (HISTORY / "1/submission.py").read_text() == SOURCE
    assert [line.partition(" sum ")[2] for line in lines(run("history"))[2:]] == [
        "L4 server benchmark 77 passed 2 8.0 best",
        "L4 modal benchmark passed 2 8.0 best",
    ]
    grade("size * 3e3")
    compared = lines(run("compare", "1", "3"))
    assert "A: record 1, benchmark on L4" in compared and "size=4 4.0 12.0 3.00x" in compared


def test_ranked_entries_compare_by_score_and_a_failed_secret_run_is_never_best(run, client):
    for score, secret in [(2e-5, SECRET), (4e-5, SECRET), (1e-5, [entry("test", True, False)])]:
        client(printed([*PUBLIC[:2], entry("leaderboard", score=score), *secret]))
        run("submit", "--mode", "leaderboard")
    assert best(run) == [1] and "secret test: failed" in lines(run("history", "3"))
    assert "cases=all 20.0 40.0 2.00x" in lines(run("compare", "1", "2"))


@pytest.mark.parametrize(
    ("stdout", "error", "shown"),
    [
        (f"{WRONG_TEST}\n{printed([entry('test', passed=False)])}", "", "mismatch\n\n{at 3}"),
        ("", "Submission 77 failed secret validation on L4", "result  failed"),
        ("", "connection reset", "result  unfinished"),
    ],
)
def test_an_upload_that_did_not_pass_keeps_its_id(run, client, stdout, error, shown):
    client(stdout, f"{ACCEPTED}Application error: {error}", f"sys.exit({bool(error)})")
    assert run("submit").exit_code == 1
    record = run("history", "1").stdout
    assert "id      77\n" in record and shown in record


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_the_id_is_recorded_before_it_is_shown(run, client, ending):
    client(ending="signal.pause()")
    command = [sys.executable, "-m", "cholkit", "submit", "--no-compile"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert ACCEPTED in iter(process.stderr.readline, "")
        process.send_signal(ending)
    record = run("history", "1").stdout
    assert "id      77\n" in record and "result  unfinished" in record
    assert len(entries(Path())) == 1 and (HISTORY / "1/submission.py").read_text() == SOURCE


def test_what_never_ran_is_not_recorded(run, client):
    client("", "Application error: Config file not found", "sys.exit(1)")
    assert (run("submit", "--dry-run").exit_code, run("submit").exit_code) == (0, 1)
    assert not HISTORY.parent.exists()


def test_the_best_is_the_earliest_lowest_score_that_passed(run):
    save(9), save(5), save(5), save(1, passed=False), save(1, interrupted=True)
    assert best(run) == [2] and " ccccccc+ e3b0c44 sum Card " in lines(run("history"))[2]


def test_a_record_whose_copy_was_edited_or_deleted_is_not_the_best(run):
    save(1), save(2), save(3)
    (HISTORY / "1/submission.py").write_text("edited")
    (HISTORY / "2/submission.py").unlink()
    marks = [line.partition(".0 ")[2] for line in lines(run("history"))[2:]]
    assert marks == ["copy edited", "copy missing", "best"]
    assert "1/submission.py (edited)" in run("history", "1").stdout


def test_a_script_gets_the_list_or_one_record(run):
    def result(*words):
        return json.loads(run("history", *words, "--json", "-").stdout)["result"]

    assert result() == {"records": [], "unreadable": []}
    save(9), save(5), add_entry(Path(), b"{", b"")
    listed, one = result(), result("2")
    scores = [(each["number"], round(each["score_ns"]), each["best"]) for each in listed["records"]]
    assert scores == [(1, 9000, False), (2, 5000, True)] and len(listed["unreadable"]) == 1
    assert one.pop("run")["rows"][0]["case"] == {"n": 4} and one == listed["records"][1]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
def test_an_impossible_date_is_named(run, time):
    save(9), save(5, record={"time": time})
    assert best(run) == [1]
    for result in (run("history"), run("history", "2")):
        assert f"2/record.json: `time` is in the year {int(time[:4])}," in result.stderr


@pytest.mark.parametrize("words", [["history"], ["history", "1"], ["compare", "1", "2"]])
def test_a_records_escape_sequences_do_not_reach_the_terminal(run, words):
    rows = [
        {"phase": "benchmark", "case": {"n": TITLE}, "status": "fail", "message": TITLE},
        {"phase": "benchmark", "case": {TITLE: 4}, "status": "pass", "mean_ns": 1.0},
    ]
    for _ in range(2):
        save(9, record={"board": TITLE, "submission_id": TITLE}, device=TITLE, rows=rows)
    result = run(*words)
    assert result.exit_code == 0 and "\x1b" not in result.output and "\\x1b]0;" in result.output


@pytest.mark.parametrize(
    "difference",
    [
        {"record": {"board": "other"}},
        {"record": {"runner": "modal"}},
        {"problem": "other_py"},
        {"ranking_by": "mean"},
        {"device": "Other"},
        {"mode": "leaderboard"},
        {"quick": True},
        {"seed": 0},
        {"n": 8},
    ],
)
def test_only_like_runs_compete(run, difference):
    save(9), save(5, **difference), save(6, **difference)
    assert best(run) == [1, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "ti', "invalid JSON"),
        (json.dumps(RECORD | {"run": {}}), "`run.submission` is missing"),
        ('{"version": 2}', "`version` is 2"),
    ],
)
def test_a_damaged_record_hides_no_other(run, text, cause):
    save(9)
    add_entry(Path(), text.encode(), b"")
    (HISTORY / "3").mkdir()  # As a run that was killed leaves it.
    save(5)
    result = run("history")
    assert [line.split()[0] for line in lines(result)[2:]] == ["1", "4"]
    assert result.stderr.count("warning") == 1 and f"2/record.json: {cause}" in result.stderr
    assert cause in run("compare", "1", "2").stderr


def test_compare_prefers_a_file_and_names_a_bad_record(run):
    save(9), save(5, mode="test")
    assert "record 2 is a run of test" in run("compare", "1", "2").stderr
    assert "has no record 3" in run("compare", "1", "3").stderr
    Path("2").write_text(json.dumps(stored(1)["run"]))
    assert "n=4 9.0 9.0 ~1.00x" in lines(run("compare", "1", "2"))


def test_runs_that_want_the_same_number_each_get_their_own(monkeypatch):
    monkeypatch.setattr("cholkit.history.store.entries", lambda home: [])
    texts = [b"%d" % index for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: add_entry(Path(), text, text), texts))
    kept = [{file.read_bytes() for file in folder.iterdir()} for folder in entries(Path())]
    assert sorted(kept, key=min) == [{text} for text in sorted(texts)]


def test_records_go_to_the_project_but_never_to_an_installed_one(run, client, monkeypatch):
    client()
    outside, project = Path.cwd(), Path("project").resolve()
    (project / "kernels").mkdir(parents=True)
    (project / "submission.toml").touch()
    file = Path(shutil.copy("submission.py", project))
    assert (find_home(), find_home(file)) == (outside, project)
    monkeypatch.setattr("cholkit.paths._PACKAGED_PROJECT", project)
    assert find_home(file) == outside
    monkeypatch.chdir(project / "kernels")
    assert find_home() == project
    result = run("submit", str(file))
    assert result.exit_code == 0 and "belongs to the installed package" in result.stderr
    assert not list(project.rglob(".cholkit"))
