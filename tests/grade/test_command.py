"""The grader against a stand-in problem that speaks the protocol and needs no torch."""

import fcntl
import json
import os
import signal
import sys
import textwrap
import tracemalloc
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from cholkit.errors import CholkitError
from cholkit.evaluate import evaluate
from cholkit.grade.problem import Problem
from cholkit.paths import builtin_project

# The submission's `run(mode, index, say)` plays one case; None means a pass.
MAIN = """
import os, sys, submission
mode, lines = sys.argv[1], open(sys.argv[2]).read().splitlines()
prefix, failed = "test" if mode in ("test", "validate") else "benchmark", False
def say(line): os.write(int(os.environ["POPCORN_FD"]), f"{line}\\n".encode())
say("device: Stand-in"), say("torch: 9.9")
for i, line in enumerate(lines):
    say(f"{prefix}.{i}.spec: {line}")
    if error := submission.run(mode, i, say):
        failed = True
        say(f"{prefix}.{i}.status: fail"), say(f"{prefix}.{i}.error: {error}")
    elif prefix == "test":
        say(f"test.{i}.status: pass")
    else:
        mean = 1e9 * 4**i
        for key, value in dict(baseline=3 * mean, units=0.5, runs=3, mean=mean, err=1).items():
            say(f"benchmark.{i}.{key}: {value}")
say("check: fail" if failed else "check: pass")
sys.exit(112 if failed else 0)
"""
TASK = {
    "files": [
        {"name": "submission.py", "source": "@SUBMISSION@"},
        {"name": "main.py", "source": "../stand_in.py"},
    ],
    "config": {"main": "main.py"},
    "ranking_by": "geom",
    "declaration": str(builtin_project() / "eval/declaration/__init__.py"),
    "tests": [{"batch": 1, "n": n, "seed": n} for n in (2, 3, 4)],
    "benchmarks": [{"batch": 5, "n": n, "seed": n, "case": "long_name_" * 6} for n in (6, 7)],
}


@pytest.fixture
def grade(tmp_path, monkeypatch):
    project = tmp_path / "my project"
    (project / "eval").mkdir(parents=True)
    (project / "stand_in.py").write_text(MAIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cholkit.grade.problem.builtin_project", lambda: project)
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: True)

    def grade(*arguments, body="pass", top="", **task):
        (project / "eval/task.yml").write_text(yaml.safe_dump(TASK | task))
        body = textwrap.indent(textwrap.dedent(body), "    ")
        source = f"import os, sys, time\n{top}\ndef run(mode, i, say):\n{body}\n"
        Path("submission.py").write_text(source)
        result = CliRunner().invoke(evaluate, ["--json", "out/run.json", *arguments])
        assert result.exception is None or isinstance(result.exception, SystemExit)
        saved = Path("out/run.json")
        result.json = json.loads(saved.read_text()) if saved.exists() else {"rows": []}
        result.statuses = [row["status"] for row in result.json["rows"]]
        return result

    return grade


def test_default_mode_is_test(grade):
    result = grade()
    assert (result.exit_code, result.statuses) == (0, ["pass"] * 3)
    assert "test 2/3 1x3: pass" in result.output and "3 of 3 passed" in result.output
    header = {key: result.json[key] for key in ("version", "mode", "seed", "device", "torch")}
    assert header == {
        "version": 1,
        "mode": "test",
        "seed": None,
        "device": "Stand-in",
        "torch": "9.9",
    }


def test_table_has_whole_rows_and_the_geometric_mean(grade):
    result = grade("benchmark")
    rows = [line.split() for line in result.output.splitlines()]
    name = "long_name_" * 6
    assert ["5x7", name, "pass", "4000000.0", "0.0", "3", "12000000.0", "3.00x", "0.5"] in rows
    assert ["geometric", "mean", "2000000.0", "6000000.0", "3.00x"] in rows
    assert result.json["phases"][0]["geomean_ns"] == pytest.approx(2e9)


@pytest.mark.parametrize(
    ("failing", "phases"),
    [
        ("test", ["test"]),
        ("benchmark", ["test", "benchmark"]),
        ("none", ["test", "benchmark", "leaderboard"]),
    ],
)
@pytest.mark.slow
def test_leaderboard_stops_at_the_first_failed_phase(grade, failing, phases):
    result = grade("leaderboard", body=f"return mode == {failing!r} and 'wrong'")
    assert [phase["name"] for phase in result.json["phases"]] == phases
    assert result.exit_code == (failing != "none")


def test_validate_shows_its_figures_also_for_a_failure(grade):
    body = """
        figures = {"frobenius": 1e-4, "upper": 0, "initial-loss": 0.7, "loss": 0.6}
        for key, value in {**figures, "baseline-loss": 0.5, "median": 2e3, "baseline": 5e3}.items():
            say(f"test.{i}.{key}: {value}")
        return i == 1 and "slow"
        """
    result = grade("validate", body=body, validations=TASK["tests"][:2])
    assert (result.exit_code, result.statuses) == (1, ["pass", "fail"])
    line = "1x3 fail 1.00e-04 0.00e+00 0.700000 0.600000 0.500000 2.0 5.0 2.50x"
    assert line in " ".join(result.output.split())
    assert result.json["rows"][0]["baseline_loss"] == 0.5


def test_failure_is_shown_as_text_and_gives_no_score(grade):
    result = grade("benchmark", body="return i == 1 and '[/bold] :smile: wrong'")
    assert (result.exit_code, result.statuses) == (1, ["pass", "fail"])
    assert "[/bold] :smile: wrong" in result.output
    assert "geometric" not in result.output and result.json["phases"][0]["geomean_ns"] is None


@pytest.mark.parametrize("mode", ["test", "benchmark", "profile"])
def test_nothing_that_a_child_sends_or_prints_reaches_the_terminal_as_a_control(grade, mode):
    body = r"""
        import json
        text = "a\x1b]0;title\x07\x9b2Jb"
        print(text), print(text, file=sys.stderr), say(f"device: {text}"), say(f"torch: {text}")
        kernels = [{"name": text, "launches": 1, "total_ns": 1}]
        profile = {"kernels": kernels, "route": {"engine": text, "settings": {}}, text: {text: 1}}
        say(f"test.{i}.profile: {json.dumps(profile)}")
        if i == 1:
            say(f"error: {text}")
        return text
        """
    cases = [{"batch": 1, "n": n, "case": "\x1b[2J"} for n in (1, 2)]
    result = grade(mode, body=body, tests=cases, benchmarks=cases)
    assert r"a\x1b]0;title\x07\x9b2Jb" in result.output and r"\x1b[2J" in result.output
    assert not set("\x1b\x07\x9b") & set(result.output)
    assert result.json["rows"][0]["message"] == "a\x1b]0;title\x07\x9b2Jb"


@pytest.mark.parametrize(
    ("crash", "causes"),
    [
        ("1 / 0", ["exited with code 1", "ZeroDivisionError", 'File "submission.py"']),
        ("os.kill(os.getpid(), 9)", ["killed by signal 9"]),
        ("os._exit(110)", ["a CUDA failure"]),
        ("os._exit(0)", ["without a verdict"]),
    ],
)
def test_crash_keeps_the_finished_rows(grade, crash, causes):
    result = grade(body=f"if i == 1: {crash}")
    assert (result.exit_code, result.statuses) == (1, ["pass", "crash", "not run"])
    assert all(cause in result.output for cause in causes)


def hang_with_a_descendant(lock, then):
    """The descendant inherits a lock, so the lock is free only when both processes are gone."""
    return f"""
        if i == 1:
            import fcntl
            fcntl.flock(file := open({str(lock)!r}, "w"), fcntl.LOCK_EX)
            if os.fork():
                {then}
            else:
                os.setsid()  # Out of the child's process group, as ninja's compilers are.
            time.sleep(3600)
        """


def is_released(lock):
    with lock.open() as file:
        return fcntl.flock(file, fcntl.LOCK_EX) is None


def test_timeout_keeps_the_finished_rows_and_kills_descendants(grade, tmp_path):
    body = hang_with_a_descendant(tmp_path / "lock", "say('extend-timeout: -999')")
    result = grade(body=body)
    assert (result.exit_code, result.statuses) == (1, ["pass", "timeout", "not run"])
    assert "timed out after 180 s" in result.output
    assert is_released(tmp_path / "lock")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_interrupt_keeps_the_finished_rows_and_kills_descendants(grade, tmp_path, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("background jobs ignore this signal")
    then = f"time.sleep(0.3), os.kill({os.getpid()}, {number})"
    result = grade("leaderboard", body=hang_with_a_descendant(tmp_path / "lock", then))
    assert (result.exit_code, result.statuses) == (130, ["pass", "not run", "not run"])
    assert is_released(tmp_path / "lock")


def test_timeout_comes_from_the_task(grade):
    result = grade(body="time.sleep(3600)", test_timeout=0.2)
    assert result.exit_code == 1 and "timed out after 0.2 s" in result.output


@pytest.mark.parametrize(
    ("trouble", "note"), [("sys.exit(3)", "exited with code 3"), ("time.sleep(3600)", "lock file")]
)
def test_failed_first_import_is_not_fatal(grade, monkeypatch, trouble, note):
    if "sleep" in trouble:
        monkeypatch.setattr("cholkit.grade.run.IMPORT_TIMEOUT_S", 0.2)
    result = grade(top=f"if __name__ == '__main__': {trouble}")
    assert result.exit_code == 0 and note in result.output


def test_quick_means_benchmark_in_one_child(grade):
    result = grade("--quick", body="assert os.environ['CHOLKIT_QUICK']")
    assert (result.exit_code, result.json["mode"]) == (0, "benchmark")
    assert result.json["import_seconds"] is None and result.statuses == ["pass"] * 2


def test_warning_is_shown_once_and_survives_noise(grade):
    top = "import warnings; warnings.warn('no nvcc'); print('noise\\n' * 99999, file=sys.stderr)"
    result = grade("leaderboard", top=top)
    assert result.exit_code == 0
    assert result.output.count("UserWarning: no nvcc") == 1 and result.output.count("noise") < 30


def test_a_warning_amid_megabytes_is_shown_and_the_rest_is_counted(grade):
    noise = "print('noise\\n' * 999_999 + 'noise')"
    result = grade("--quick", top=f"{noise}; print('Warning: no nvcc'); {noise}")
    assert "  Warning: no nvcc\n  [1999975 lines left out]\n  noise\n" in result.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("descriptor", "ending", "mebibytes"),
    [("1", "", 1024), ("2", "\n", 256), ("FD", "", 256), ("FD", "\n", 256)],
)
def test_a_flood_of_output_takes_little_memory_and_loses_no_row(
    grade, descriptor, ending, mebibytes
):
    body = f"""
        if i == 0:
            FD = int(os.environ["POPCORN_FD"])
            say("benchmark.0.message: it begins")
            for _ in range({mebibytes}):
                os.write({descriptor}, b"x" * 2**20 + {ending.encode()})
            say(""), print("last words")
        """
    tracemalloc.start()
    try:
        result = grade("--quick", body=body)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.exit_code, result.statuses) == (0, ["pass", "pass"])
    assert "last words" in result.output and len(result.output) < 2**17
    assert peak < 2**27


@pytest.mark.parametrize(("arguments", "seed"), [([], "None"), (["--seed", "0"], "0")])
def test_child_gets_the_seed_and_the_tools_beside_python(grade, monkeypatch, arguments, seed):
    monkeypatch.setenv("POPCORN_SEED", "77")
    body = "return f\"{os.environ.get('POPCORN_SEED')} {os.get_exec_path()[0]}\""
    message = grade(*arguments, body=body).json["rows"][0]["message"]
    assert message == f"{seed} {Path(sys.executable).parent}"


def test_rows_from_torch_and_skipped_rows_are_no_passes(grade):
    body = """
        say("test.0.computed-by: torch"), say("test.0.status: pass")
        say("test.1.message: too large"), say("test.1.status: skip")
        say("test.2.status: pass"), say("test.9.status: pass"), say("nonsense"), say("check: pass")
        os._exit(0)
        """
    result = grade(body=body)
    assert (result.exit_code, result.statuses) == (0, ["torch", "not run", "pass"])
    assert "1 of 3 passed; 1 gave torch's own result" in result.output
    assert "not run: 1x3: too large" in result.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--shape", "64"], "is not BxN"),
        (["--shape", "0x8"], "positive"),
        (["stress", "--case", "4x512"], "BxN:FAMILY:COND:SEED"),
        (["--case", "1x8:grid:2:3"], "goes with the mode stress"),
        (["validate", "--shape", "2x100"], "power of two"),
        (["stres"], "modes: test, benchmark, leaderboard, stress, validate, profile"),
        (["--seed", "-1"], "--seed"),
        (["--submission", "absent.py"], "does not exist"),
        (["--json", "submission.py"], "would overwrite the submission"),
        (["--json", "submission.py/run.json"], "cannot write"),
    ],
)
def test_bad_option_is_refused_before_anything_runs(grade, arguments, cause):
    result = grade(*arguments)
    assert result.exit_code != 0 and cause in result.output and "importing" not in result.output


@pytest.mark.parametrize("mode", ["benchmark", "leaderboard", "validate", "--quick"])
def test_timing_without_a_gpu_is_an_error(grade, monkeypatch, mode):
    monkeypatch.setattr("cholkit.grade.run.has_gpu_driver", lambda: False)
    result = grade(mode, validations=TASK["benchmarks"])
    assert result.exit_code == 1 and "needs a GPU" in result.output


def test_missing_torch_is_named(grade, monkeypatch):
    monkeypatch.setattr("cholkit.grade.machine.find_spec", lambda name: None)
    assert "grading needs torch" in grade().output


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"config": {}}, "lacks the key 'main'"),
        ({"files": [{"name": "a.py", "source": "absent.py"}]}, "absent.py: No such file"),
        ({"files": [{"name": "../a.py", "source": "task.yml"}]}, "not a plain file name"),
    ],
)
def test_broken_problem_names_the_cause(grade, task, cause):
    result = grade(**task)
    assert result.exit_code == 1 and cause in result.output


def test_missing_problem_names_its_file(tmp_path):
    with pytest.raises(CholkitError, match=r"task\.yml"):
        Problem.load(tmp_path)


def test_shape_selects_cases_or_makes_a_dense_one():
    problem = Problem.builtin()
    assert (len(problem.cases("test")), len(problem.cases("leaderboard"))) == (17, 15)
    cases = problem.cases("test", [(8, 128), (1, 4096), (3, 100), (8, 128)])
    assert [case.get("case") for case in cases] == ["spectrum", "diagonal", None, None]
    assert cases[2]["seed"] == 48096
    assert cases[3] == {"batch": 3, "n": 100, "cond": 2, "seed": 41032}


def test_json_of_one_run_has_exactly_the_documented_keys(grade):
    document = grade("benchmark").json
    asked, found = "submission mode seed quick", "device torch import_seconds interrupted passed"
    assert set(document) == {"version", "phases", "rows", *asked.split(), *found.split()}
    scores = {"geomean_ns", "baseline_geomean_ns"}
    assert set(document["phases"][0]) == {"name", "passed", "error", "seconds", *scores}


def test_another_boards_file_is_not_graded_as_cholesky(grade):
    result = grade(top="#!POPCORN leaderboard vectorsum_v2")
    assert result.exit_code == 1 and "importing" not in result.output
    assert "is for the vectorsum_v2 board" in result.output and "--problem" in result.output


@pytest.mark.parametrize("line", ["leaderboard Cholesky_v2", "leaderboard", "board sum"])
def test_other_directives_do_not_stop_grading(grade, line):
    assert grade("--quick", top=f"#!POPCORN {line}").exit_code == 0
