"""`cholkit compare` on saved runs: the table, the cautions, the plot and bad files."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cholkit.cli import main
from cholkit.formats.cases import Axes
from cholkit.formats.ranking import Ranking, Time
from cholkit.formats.results import load_runs
from cholkit.grade.comparison import line_up, name_runs
from cholkit.grade.problem import Problem

h100_floor_ns = Problem.builtin().declaration.floor.time_ns


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, times, err=0.0, **header):
    """Version 1, spelt out here so that a change of the writer cannot hide one of the format.

    `times` maps n to microseconds, or to None for a failure.
    """
    rows = [
        {
            "phase": "benchmark",
            "case": {"batch": 4, "n": n, "cond": 2, "seed": n},
            "status": "pass" if time else "fail",
            "mean_ns": time and time * 1e3,
            "err_ns": time and err * 1e3,
            "baseline_ns": time and n * 1e4,
        }
        for n, time in times.items()
    ]
    document = {
        "version": 1,
        "submission": f"{name}.py",
        "mode": "benchmark",
        "seed": None,
        "quick": False,
        "device": "Card One",
        "torch": "9.9",
        "phases": [{"name": "benchmark", "passed": all(times.values()), "error": None}],
        "rows": rows,
    }
    Path(f"{name}.json").write_text(json.dumps(document | header))
    return f"{name}.json"


def run(*arguments):
    result = CliRunner().invoke(main, ["compare", *arguments])
    assert result.exception is None or isinstance(result.exception, SystemExit)
    result.lines = [" ".join(line.split()) for line in result.output.splitlines()]
    return result


def test_table_matches_cases_and_gives_ratios_to_the_first_run():
    result = run(save("a", {32: 10, 128: 40}), save("b", {128: 20, 32: 80}))
    assert result.exit_code == 0 and "The runs" not in result.output
    assert "B: b.py, benchmark on Card One, torch 9.9" in result.lines
    assert "4x32 10.0 80.0 8.00x 320.0 32.00x" in result.lines
    assert "4x128 40.0 20.0 0.50x 1280.0 32.00x" in result.lines
    assert "geometric mean 20.0 40.0 2.00x 640.0 32.00x" in result.lines


@pytest.mark.parametrize(
    ("time", "err", "ratio"),
    [(105, 2, "~1.05x"), (106, 2, "1.06x"), (100.9, 0, "~1.01x"), (98, 0, "0.98x")],
)
def test_difference_within_the_noise_is_marked(time, err, ratio):
    result = run(save("a", {32: 100}, err), save("b", {32: time}, err))
    assert [line.split()[-3] for line in result.lines if "320.0" in line] == [ratio, ratio]


@pytest.mark.parametrize(
    ("header", "caution"),
    [
        ({"device": "Card Two"}, "different cards: Card One, Card Two"),
        ({"torch": "8.8"}, "versions of torch: 9.9, 8.8"),
        ({"quick": True}, "timed differently: benchmark, quick benchmark"),
        ({"problem": "qr"}, "different problems"),
    ],
)
def test_unequal_conditions_are_named(header, caution):
    assert caution in run(save("a", {32: 1}), save("b", {32: 1}, **header)).output


def test_failed_run_keeps_its_rows_and_has_no_score():
    result = run(save("a", {32: 10, 128: 40}), save("b", {32: 5, 128: None}))
    assert "4x32 10.0 5.0 0.50x 320.0 32.00x" in result.lines
    assert "4x128 40.0 fail 1280.0 32.00x" in result.lines
    assert "geometric mean 20.0 no score 640.0 32.00x" in result.lines


def test_score_covers_only_the_shared_cases():
    result = run(save("a", {32: 10, 128: 40}), save("b", {32: 5}))
    assert "4x128 40.0 not run 1280.0 32.00x" in result.lines
    assert "geometric mean of 1 shared 10.0 5.0 0.50x 320.0 32.00x" in result.lines


def test_runs_of_one_file_are_told_apart_or_labelled():
    files = [save(name, {32: 1}, submission="submission.py") for name in ("old", "new")]
    output = run(*files, "--label", "[/bold] :smile:").output
    assert "A: [/bold] :smile:, " in output and "B: new.json, " in output
    assert "more labels" in run(files[0], "--label", "a", "--label", "b").output


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "invalid JSON"),
        ("[1]", "must hold a JSON object"),
        ("{}", "`version` is missing"),
        ({"version": 2}, "`version` is 2"),
        ({"runs": []}, "`runs` List should have at least 1 item"),
        ({"mode": "test"}, "is a run of test"),
        (
            {"rows": [{"phase": "benchmark", "case": {}, "status": "pass", "mean_ns": "1"}]},
            "`rows[0].mean_ns` must be a number",
        ),
        (
            {"rows": [{"phase": "benchmark", "case": {}, "status": "pass", "units": math.nan}]},
            "`rows[0].units` must be a finite number",
        ),
        ({"runs": [{"submission": 1}]}, "`runs[0].submission` must be a string"),
        ({"rows": [{"phase": "benchmark", "case": {"size": 1}, "status": "fail"}]}, "in common"),
    ],
)
def test_bad_file_names_the_cause(content, cause):
    if isinstance(content, str):
        Path("b.json").write_text(content)
    else:
        save("b", {32: 1}, **content)
    result = run(save("a", {32: 1}), "b.json")
    assert result.exit_code == 1 and cause in result.output
    assert "b.json" in result.output or cause == "in common"


def test_a_file_saved_with_a_byte_order_mark_and_crlf_loads():
    path = Path(save("a", {32: 10}))
    plain = run(str(path)).output
    text = json.dumps(json.loads(path.read_text()), indent=1)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert run(str(path)).output == plain and "32.00x" in plain


def test_json_gives_the_table_to_a_script():
    files = save("a", {32: 10, 128: 40}), save("b", {32: 20, 128: None})
    result = run(*files, "--json", "-")
    document = json.loads(result.stdout)
    assert (document["version"], document["command"], document["ok"]) == (1, "compare", True)
    found = document["result"]
    assert [(each["name"], each["passed"]) for each in found["runs"]] == [
        ("a.py", True),
        ("b.py", False),
    ]
    small, large = found["cases"]
    assert small["times"][1] == {"mean_ns": 2e4, "err_ns": 0, "ratio": 2, "within_noise": False}
    assert (large["case"]["n"], large["times"][1], large["baseline"]["ratio"]) == (128, None, 32)
    assert found["score"]["times"][0]["mean_ns"] == pytest.approx(2e4)
    assert "4x32" in result.stderr


def test_json_names_a_damaged_file():
    Path("b.json").write_text("{")
    document = json.loads(run("b.json", "--json", "-").stdout)
    assert not document["ok"] and document["error"]["file"] == "b.json"


@pytest.mark.slow
def test_comparing_imports_neither_torch_nor_matplotlib():
    code = (
        "import sys; sys.modules.update(torch=None, matplotlib=None)\n"
        "from cholkit.compare import compare; compare()"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code, save("a", {32: 10})]
    assert b"4x32" in subprocess.check_output(command, env=environment)


@pytest.mark.parametrize(
    ("rule", "score"),
    [("last", (16, 4)), ("mean", (10, 2.5)), ("geom", (8, 4 * math.hypot(3 / 4, 4 / 16)))],
)
def test_score_carries_its_standard_error(rule, score):
    found = Ranking(rule).score([Time(4, 3), Time(16, 4)])
    assert (found.mean_ns, found.err_ns) == pytest.approx(score)
    assert Ranking(rule).score([None, Time(16)]) is None


@pytest.mark.parametrize(
    ("shape", "microseconds"), [((640, 512), 332), ((1, 4096), 52), ((1, 16384), 1880)]
)
def test_floor_is_bound_by_memory_pivots_or_arithmetic(shape, microseconds):
    assert round(h100_floor_ns(*shape) / 1e3) == microseconds


@pytest.mark.parametrize(
    ("problems", "floor"), [([], True), (["cholesky_py"], True), (["qr"], False)]
)
def test_only_cholesky_has_a_floor(problems, floor):
    files = [save("a", {32: 10}), *(save("b", {32: 10}, problem=name) for name in problems)]
    runs = [run for file in files for run in load_runs(Path(file))]
    assert bool(line_up(name_runs(runs)).lines[0].floor) == floor


def test_labels_are_short_but_distinct():
    cases = [{"m": m, "k": 7, "seed": seed} for m, seed in ((1, 1), (2, 2), (2, 3))]
    assert Axes().distinct_labels(cases) == ["m=1", "m=2 k=7 seed=2", "m=2 k=7 seed=3"]


def test_plot_puts_each_time_on_its_row():
    plot = pytest.importorskip("cholkit.grade.plot", exc_type=ModuleNotFoundError)
    files = [save("a", {32: 10, 128: 40}), save("b", {32: 5, 128: None})]
    runs = [run for file in files for run in load_runs(Path(file))]
    (axes,) = plot.draw(line_up(name_runs(runs))).axes
    first, second, torch = (list(line.get_xdata()) for line in axes.lines)
    assert first == pytest.approx([1e4, 4e4, 2e4])
    assert second == pytest.approx([5e3, math.nan, math.nan], nan_ok=True)
    assert torch == pytest.approx([32e4, 128e4, 64e4])
    bar = axes.containers[0][1]
    assert bar.get_x() + bar.get_width() == pytest.approx(h100_floor_ns(4, 128))


@pytest.mark.slow
def test_plot_keeps_names_as_text_and_is_repeatable():
    pytest.importorskip("matplotlib")
    name = r"_a$\oops{$"
    files = [save("a", {32: 10, 64: 20}), save("b", {32: None}, device="Card Two")]
    for path in ("new/one.svg", "two.svg"):
        assert run(*files, "--label", name, "--plot", path).exit_code == 0
    picture = Path("new/one.svg").read_text()
    assert all(text in picture for text in (name, "H100 floor", "b.py (Card Two)"))
    assert picture == Path("two.svg").read_text()


@pytest.mark.filterwarnings("error:Glyph")  # That warning would carry the character itself.
def test_plot_spells_out_control_characters():
    title = "\x1b]0;title\x07"
    path = Path(save("a", {32: 10}, device=title, submission=title))
    path.write_text(path.read_text().replace('"cond"', json.dumps(title)))
    result = CliRunner().invoke(main, ["compare", str(path), "--plot", "a.svg"])
    assert result.exit_code == 0 and "\x1b" not in Path("a.svg").read_text()


def test_a_table_prints_where_the_output_is_ascii():
    result = CliRunner(charset="ascii").invoke(main, ["compare", save("a", {32: 10})])
    assert result.exit_code == 0 and "32.00x" in result.output
