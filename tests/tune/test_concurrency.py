"""Other runs, and people, that write the table or the results while a run is under way."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from cholkit.formats.tuning import Kind, SavedChoice, SavedTrial
from cholkit.tune import store
from cholkit.tune.project import Project
from cholkit.tune.tuner import Tuner
from tests.tune.helpers import choice, served

pytestmark = pytest.mark.usefixtures("requests")

# Each of the shapes 2x8, 4x8 and 2x12 has a best size of its own.
BEST = {"2x8": 3, "4x8": 5, "2x12": 6}
BY_SHAPE = f"""
def tile(data, size, fast):
    return factor(data, 2 + fast + abs(size - {BEST}["%dx%d" % data.shape[:2]]))
"""


@pytest.fixture
def meanwhile(monkeypatch):
    """Does something between the next run's last trial and its write."""

    def arrange(action):
        run = Tuner.run

        def run_and_act(tuner):
            monkeypatch.setattr(Tuner, "run", run)
            run(tuner)
            action()

        monkeypatch.setattr(Tuner, "run", run_and_act)

    return arrange


def size_at(path, shape):
    return dict(served(path.read_text(), *map(int, shape.split("x"))).settings)["size"]


@pytest.mark.parametrize(
    ("first", "second", "lines", "name"),
    [
        ("2x8", "2x12", "", "routes/sm_90.toml"),
        ("2x12", "2x8", "", "routes/sm_90.toml"),
        ("2x8", "4x8", "", "routes/sm_90.toml"),
        ("2x8", "2x12", "CARD['major'] = 10", "routes/sm_100.toml"),
        ("2x8", "4x8", "", "named.toml"),
    ],
)
def test_two_runs_lose_no_winner_and_no_trial(
    tune, project, requests, meanwhile, first, second, lines, name
):
    options = [] if name.startswith("routes") else ["--output", project / name]
    meanwhile(lambda: tune("--shape", second, *options))
    assert tune("--shape", first, *options, lines=BY_SHAPE + lines).exit_code == 0
    assert [size_at(project / name, each) for each in (first, second)] == [
        BEST[first],
        BEST[second],
    ]
    saved = json.loads((project / "build/tune.json").read_text())["trials"]
    assert len(saved) == sum("choices" in request for request in requests)


def test_a_run_with_results_of_its_own_takes_back_what_another_winner_spread_to(
    tune, project, meanwhile
):
    meanwhile(lambda: tune("--shape", "2x12", "--results", project / "other.json"))
    tune("--shape", "2x8", lines=BY_SHAPE)
    assert [size_at(project / "routes/sm_90.toml", shape) for shape in ("2x8", "2x12")] == [3, 6]


def test_a_table_saved_meanwhile_keeps_its_routes_and_is_copied_with_its_comments(
    tune, project, meanwhile
):
    table = project / "routes/sm_90.toml"
    route = '{ n = [12, 99], engine = "triton", settings = { replay = 1 } },  # Mine.\n'
    mine = table.read_text().replace("route = [", f"route = [{route}")
    meanwhile(lambda: table.write_text(mine))
    result = tune("--shape", "2x8", "--shape", "2x12")
    assert size_at(table, "2x8") == 4
    assert {served(table.read_text(), 2, n) for n in (12, 99)} == {choice("triton", replay=1)}
    assert "2x12 keeps `triton replay=1`" in result.stdout
    (copy,) = project.glob("routes/.cholkit/replaced/*/sm_90.toml")
    assert copy.read_text() == mine and str(copy) in result.stderr


def test_a_table_that_is_broken_meanwhile_is_left_and_the_trials_are_kept(tune, project, meanwhile):
    table = project / "routes/sm_90.toml"
    sound = table.read_text()
    meanwhile(lambda: table.write_text("half = "))
    assert "invalid TOML" in tune("--shape", "2x8").stderr and table.read_text() == "half = "
    table.write_text(sound)
    tune("--shape", "2x8", "--budget", 0)
    assert size_at(table, "2x8") == 4


def test_an_edited_build_for_tuning_is_kept(project):
    (project / "entry.py").write_text("custom_kernel = len\n")
    manifest = project / "submission.toml"
    text = manifest.read_text().replace("submission.py", "entry.py")
    manifest.write_text(text.replace("[routes]", "[profiles.own.routes]"))
    (project / "build").mkdir()
    (project / "build/own.py").write_text("mine = 1\n")
    built = Project.load(project, None, "own").built_for_tuning().submission
    (copy,) = project.glob("build/.cholkit/*/*/own.py")
    assert "custom_kernel" in built.read_text() and copy.read_text() == "mine = 1\n"


def check(size):
    return SavedTrial(
        kind=Kind.CHECK, shape=(size,), choices=[SavedChoice(engine="e", settings={})]
    )


def test_stores_that_append_and_fold_at_once_lose_nothing(tmp_path):
    def work(first):
        own = store.Store(tmp_path / "tune.json", "setup")
        for size in range(first, 40, 2):
            own.fold()
            own.append(check(size))
        own.fold()

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, (0, 1)))
    saved = store.load_results(tmp_path / "tune.json").trials
    assert sorted(trial.shape[0] for trial in saved) == list(range(40))


def test_a_killed_runs_trials_are_read_unless_the_results_were_deleted(tmp_path):
    killed = store.Store(path := tmp_path / "tune.json", "setup")
    killed.fold()
    killed.append(check(1))
    with open(f"{path}.journal", "a") as journal:
        journal.write('{"version": 2, "se')
    killed.append(check(2))
    shutil.copy(f"{path}.journal", tmp_path / "deleted.json.journal")
    assert store.Store(path, "setup").fold() == [check(1), check(2)]
    assert store.Store(tmp_path / "deleted.json", "setup").fold() == []


def test_results_that_are_moved_aside_replace_no_earlier_ones(tmp_path):
    for number in range(3):
        own = store.Store(tmp_path / "tune.json", f"setup {number}")
        own.fold()
        own.append(check(number))
    moved = [store.load_results(tmp_path / f"tune.json.old{end}") for end in ("", ".2")]
    assert [each.trials for each in moved] == [[check(0)], [check(1)]]
