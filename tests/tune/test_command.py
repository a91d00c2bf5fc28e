"""`cholkit tune` with a stand-in submission, and the worker in this process."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from pytest import approx

from cholkit.harness.bench import Bench
from cholkit.paths import builtin_project
from cholkit.tune.project import Project
from cholkit.tune.store import load_results
from tests.tune.helpers import choice, served

pytestmark = pytest.mark.usefixtures("requests")

SHAPES = ["--shape", "2x8", "--shape", "2x12"]
BEST = [choice("tile", size=4, fast=0), choice("tile", size=4, fast=1)]
# As commit 5b0ea9e wrote it for the stand-in. Never regenerate it.
VERSION_1 = Path(__file__).with_name("results_v1.json")


def routed(path):
    return [served(path.read_text(), 2, n) for n in (8, 12)]


def trials(requests):
    return [json.dumps(request) for request in requests if "choices" in request]


def test_the_winners_are_shown_and_written_for_the_next_build(tune, project):
    result = tune(*SHAPES)
    assert result.exit_code == 0, result.output
    assert routed(project / "routes/sm_90.toml") == BEST
    assert "2x8 tile size=4 fast=0 5000.0 2000.0 2.50x" in " ".join(result.stdout.split())
    assert "2/2 2x12: tile size=4 fast=1" in result.stderr


def test_json_gives_each_shapes_outcome(tune, project):
    document = json.loads(tune("--shape", "2x8", "--json", "-").stdout)
    assert (document["version"], document["command"], document["ok"]) == (1, "tune", True)
    row = {"shape": [2, 8], "status": "tuned", "before_ns": approx(5e6), "after_ns": approx(2e6)}
    assert document["result"] == {
        "axes": ["batch", "n"],
        "card": {"name": "Stand-in", "capability": 90, "shared_memory": 1000},
        "results": str(project / "build/tune.json"),
        "table": str(project / "routes/sm_90.toml"),
        "shapes": [row | {"winner": {"engine": "tile", "settings": {"size": 4, "fast": 0}}}],
    }
    unreached = json.loads(tune("--shape", "2x9", "--budget", 0, "--json", "-").stdout)["result"]
    assert (unreached["table"], unreached["shapes"][0]["status"]) == (None, "not_reached")


def test_json_does_not_replace_the_trials(tune, project):
    result = tune("--shape", "2x8", "--json", project / "build/tune.json")
    assert "--json would overwrite" in result.stderr
    assert load_results(project / "build/tune.json").trials


def test_a_list_is_tuned_and_reaches_its_engine_as_a_tuple(tune, project, requests):
    for name, old, new in [
        ("candidates.toml", "[1, 2, 3, 4, 5, 6, 7]", "[[1, 1], { value = [2, 2] }, [2, 3]]"),
        ("routes/sm_90.toml", "size = 1", "size = [1, 1]"),
        ("routes/sm_90.toml", "version = 1", 'version = 2\naxes = ["batch", "n"]'),
    ]:
        (project / name).write_text((project / name).read_text().replace(old, new))
    lines = "one = tile; tile = lambda data, size, fast: one(data, {(2, 2): 4}.get(size, 1), 0)"
    assert "2x8: tile size=[2, 2] fast=0" in tune("--shape", "2x8", lines=lines).stderr
    assert "size = [2, 2]" in (project / "routes/sm_90.toml").read_text()
    assert "resuming" in tune("--shape", "2x8").stderr
    assert len(trials(requests)) == len(set(trials(requests)))


def test_output_leaves_the_project_alone(tune, project, tmp_path):
    before = (project / "routes/sm_90.toml").read_text()
    tune(*SHAPES, "--output", tmp_path / "new" / "table.toml")
    assert routed(tmp_path / "new" / "table.toml") == BEST
    assert (project / "routes/sm_90.toml").read_text() == before


def test_a_spent_budget_keeps_the_other_routes_and_a_rerun_repeats_no_trial(
    tune, project, requests, monkeypatch
):
    # A second passes with each request.
    clock = SimpleNamespace(monotonic=lambda: len(requests))
    monkeypatch.setattr("cholkit.tune.tuner.time", clock)
    assert "shapes not reached: 1" in tune(*SHAPES, "--budget", 16).stdout
    assert routed(project / "routes/sm_90.toml") == [BEST[0], choice("tile", size=1, fast=0)]
    assert "resuming" in tune(*SHAPES, lines="ROUTE_TABLES = {'built': 'again'}").stderr
    assert routed(project / "routes/sm_90.toml") == BEST
    assert len(trials(requests)) == len(set(trials(requests)))
    assert "is unchanged" in tune(*SHAPES).stdout


def test_the_ranked_shapes_come_first(tune, project):
    candidates = project / "candidates.toml"
    candidates.write_text("shapes = [[3, 5]]\n" + candidates.read_text())
    rows = [row.split()[0] for row in tune("--budget", 0).stdout.splitlines() if "  not r" in row]
    assert (len(rows), rows[0], rows[-2:]) == (16, "4096x32", ["1x32768", "3x5"])


def test_results_of_other_kernels_are_set_aside(tune, project):
    tune("--shape", "2x8")
    before = (project / "build/tune.json").read_text()
    result = tune("--shape", "2x8", lines="FAULTS = {4: 'wrong'}")
    assert "size=4 fast=0: discarded: L L^T - A is" in result.stderr
    assert routed(project / "routes/sm_90.toml")[0] == choice("tile", size=3, fast=0)
    assert (project / "build/tune.json.old").read_text() == before


def test_a_would_be_winner_also_meets_the_boards_tests_of_its_size(tune, requests):
    assert tune("--shape", "1x32").exit_code == 0
    check = [request for request in requests if request["kind"] == "check"][-1]
    assert check["choices"][0]["settings"] == {"size": 4, "fast": 1}
    assert "spectrum" in {case.get("case") for case in check["tests"]}


@pytest.mark.parametrize(
    ("lines", "name", "winner"),
    [
        ("CARD['major'] = 8", "sm_80", choice("triton", replay=1)),
        ("CARD['major'] = 10", "sm_100", BEST[0]),
        (
            "CARD['shared_memory_per_block_optin'] = 500; FAULTS = {3: 'raises', 4: 'raises'}",
            "sm_90_500",
            choice("tile", size=5, fast=0),
        ),
        (
            "CARD.update(major=12, shared_memory_per_block_optin=500); COMPILES = False",
            "sm_120",
            choice("triton", replay=1),
        ),
    ],
)
def test_another_card_gets_a_table_of_its_own_that_fits(tune, project, lines, name, winner):
    before = (project / "routes/sm_90.toml").read_text()
    assert tune("--shape", "2x8", lines=lines).exit_code == 0
    assert routed(project / f"routes/{name}.toml")[0] == winner
    assert len(Project.load(project, None).tables) == 3
    assert (project / "routes/sm_90.toml").read_text() == before


def test_a_shape_that_is_too_large_is_skipped_and_not_held_against_anyone(tune, project):
    result = tune(*SHAPES, lines="FAULTS = {1: 'no room'}")
    assert result.stdout.count("skipped") == 2 and "is unchanged" in result.stdout
    assert "discarded" not in result.stderr


def test_a_shape_where_everything_fails_is_a_failure(tune):
    lines = "FAULTS = dict.fromkeys(range(8), 'raises'); factor = lambda data, milliseconds: None"
    result = tune("--shape", "2x8", lines=lines)
    assert result.exit_code == 1 and "every candidate failed" in result.stdout


def test_a_wheels_own_project_is_not_written_to(tune, project, tmp_path, monkeypatch):
    monkeypatch.setattr("cholkit.tune.project.is_packaged", lambda root: True)
    monkeypatch.chdir(tmp_path)
    tune(*SHAPES)
    assert routed(tmp_path / "sm_90.toml") == BEST
    assert (tmp_path / "build/tune.json").is_file() and not (project / "build").exists()


@pytest.mark.parametrize(
    ("arguments", "lines", "cause"),
    [
        ([], "COMPILES = False", "cannot compile tile, and sm_90.toml needs that"),
        ([], "del DISPATCHER", "defines no DISPATCHER"),
        (["--output", "routes/copy.toml"], "", "one table is never used"),
        (["--output", "submission.py"], "", "would overwrite an input"),
        (["--output", "submission.py/table.toml"], "", "cannot write"),
        (["--output", "same", "--results", "same"], "", "name the same file"),
        (["--results", "routes/sm_90.toml"], "", "does not hold results"),
        (["--results", "newer.json"], "", "`version` is 3, and"),
        (["--submission", "absent.py"], "", "there is no absent.py"),
    ],
)
def test_bad_input_gets_one_error_and_changes_no_table(
    tune, project, monkeypatch, arguments, lines, cause
):
    monkeypatch.chdir(project)
    (project / "newer.json").write_text('{"version": 3}')
    before = {path: path.read_text() for path in project.glob("routes/*.toml")}
    result = tune("--shape", "2x8", *arguments, lines=lines)
    assert result.exit_code != 0 and cause in result.stderr.splitlines()[-1]
    assert {path: path.read_text() for path in project.glob("routes/*.toml")} == before


def test_a_project_without_routes_has_nothing_to_tune(tune, project):
    manifest = (builtin_project() / "examples/vectorsum_v2/submission.toml").read_text()
    (project / "submission.toml").write_text(manifest.replace("vectorsum/entry", "submission"))
    assert "has nothing to tune" in tune().stderr


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        (["m", "n"], "axes are ['m', 'n'], but no benchmark of"),
        (["batch", "m", "n"], "axes are ['batch', 'm', 'n'], but no benchmark of"),
    ],
)
def test_axes_that_the_problem_lacks_are_refused(tune, project, axes, cause):
    for path in project.glob("routes/*.toml"):
        path.write_text(path.read_text().replace("version = 1", f"version = 2\naxes = {axes}"))
    result = tune()
    assert result.exit_code == 1 and cause in result.stderr


def test_another_boards_project_needs_its_problem(tune, project):
    manifest = project / "submission.toml"
    manifest.write_text(manifest.read_text().replace("cholesky", "sort_v2"))
    result = tune()
    assert result.exit_code == 1 and "for the sort_v2 board; name that" in result.stderr


def test_a_version_2_table_over_batch_and_n_is_tuned(tune, project, requests):
    table = project / "routes/sm_90.toml"
    table.write_text(table.read_text().replace("version = 1", 'version = 2\naxes = ["batch", "n"]'))
    assert tune("--shape", "2x8").exit_code == 0
    assert dict(served(table.read_text(), 2, 8).settings)["size"] == 4


def test_the_worker_finds_the_real_submissions_engines(submission, monkeypatch):
    monkeypatch.setattr(submission, "load_kernels", lambda *_: "kernels")
    monkeypatch.setattr(submission, "card_of", lambda device: submission.card_of_capability(90))
    monkeypatch.setattr(submission, "Launcher", lambda *_: "launcher")
    monkeypatch.setattr(submission, "factor_blocked", lambda data: ("factored", data))
    bench, data = Bench(None, submission.DISPATCHER), torch.ones(2, 1, 1)
    engines = list(Project.load(builtin_project(), None).engines)
    submission.launcher_for.cache_clear()
    try:
        assert bench.probe({"engines": [*engines, "other"]}) == {"absent": ["other"]}
    finally:
        submission.launcher_for.cache_clear()
    assert bench._kernel("triton", {"replay": 0})(data) == ("factored", data)
    with pytest.raises(submission.Unserved, match="built without graph replay"):
        bench._kernel("triton", {"replay": 1})(data)
    with pytest.raises(LookupError, match="--profile tune"):
        bench._kernel("other", {})


def test_results_with_their_keys_sorted_repeat_no_trial(tune, project, requests):
    tune("--shape", "2x8")
    saved, before = project / "build/tune.json", trials(requests)
    saved.write_text(json.dumps(json.loads(saved.read_text()), sort_keys=True, indent=2))
    assert tune("--shape", "2x8").exit_code == 0
    assert before and trials(requests) == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("5.0", "NaN", "`trials[0]` has nan with an error of 1.0, which is not a time"),
        ("5.0", "0", "0.0 with an error of 1.0, which is not a time"),
        ("5.0", "\n\n?", "line 3 column 1"),
        ("setup", "stup", "`setup` is missing"),
    ],
)
def test_damaged_results_name_the_cause(tune, tmp_path, old, new, cause):
    choices = [{"engine": "triton", "settings": {}}]
    trial = {"kind": "time", "shape": [2, 8], "choices": choices, "times": [[5.0, 1.0]]}
    saved = tmp_path / "tune.json"
    saved.write_text(json.dumps({"version": 1, "setup": "", "trials": [trial]}).replace(old, new))
    result = tune("--results", saved)
    assert result.exit_code == 1 and cause in result.stderr


@pytest.mark.parametrize("has_driver", [False, True])
def test_compilation_is_announced_only_with_a_driver(tune, monkeypatch, has_driver):
    monkeypatch.setattr("cholkit.tune.command.has_gpu_driver", lambda: has_driver)
    result = tune("--budget", 0)
    assert result.exit_code == 0 and ("compiles" in result.stderr) == has_driver


def test_version_1_results_are_read_whole():
    saved = json.loads(VERSION_1.read_text())
    kept = {"setup": True, "trials": {"__all__": set(saved["trials"][0])}}
    assert {"version": 1, **load_results(VERSION_1).model_dump(mode="json", include=kept)} == saved


def test_version_1_results_are_resumed(tune, project, requests):
    # To learn this torch and this stand-in's digest.
    tune("--shape", "1x4", "--output", project / "other.toml")
    saved, before = project / "build/tune.json", trials(requests)
    setup = json.loads(saved.read_text())["setup"]
    saved.write_text(json.dumps(json.loads(VERSION_1.read_text()) | {"setup": setup}))
    assert "resuming from 10 trials" in tune("--shape", "2x8").stderr
    assert routed(project / "routes/sm_90.toml")[0] == BEST[0]
    (again,) = trials(requests)[len(before) :]  # The discard, whose conditions are unknown.
    assert '"size": 7' in again


@pytest.mark.slow
def test_the_tune_profile_is_what_is_timed(tmp_path):
    root = shutil.copytree(builtin_project() / "runtime", tmp_path / "runtime").parent
    for name in ("submission.toml", "submission.py", "task.py", "kernels_cu", "kernels_triton"):
        source = builtin_project() / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, root / name)
    shipped = Project.load(root, None)
    assert "CUDAGraph" not in shipped.submission.read_text()
    assert "CUDAGraph" in shipped.built_for_tuning().submission.read_text()
