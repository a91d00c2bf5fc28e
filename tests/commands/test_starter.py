"""`cholkit init --problem`, on a small clone in the layout of gpu-mode/reference-kernels."""

import os
import runpy
import shutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from cholkit.bundle.build import bundle
from cholkit.toolchain import cache_root

PATH, CACHE = os.environ["PATH"], cache_root()  # Before the fixture `run` replaces them.
PROBLEMS = Path("""a "clone" {{ é }}\\/problems""")
FOLDER = PROBLEMS / "practice/double_py"
FILES = {
    "practice.yaml": """\
deadline: ""
problems:
  - {directory: practice/other_py, name: other, deadline: "2001-01-01", gpus: [T4]}
  - {directory: practice/double_py, name: double, deadline: "2100-12-31 6:59", gpus: [H100, MI300]}
""",
    "practice/double_py/task.yml": """\
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: ../shared.py}
  - {name: eval.py, source: eval.py}
config: {main: eval.py}
tests: [{m: 1, k: 1}]
benchmarks:
  - {m: 8, k: 4, skew: 0, case: dense, masked: true, engine: 1, cond: 2, seed: 1}
  - {m: 9, k: 4, skew: 1, case: dense, masked: true, engine: 1, cond: 2, seed: 2}
""",
    "practice/shared.py": "def ref_kernel(data):\n    return 2 * data[0]\n",
    "practice/double_py/eval.py": "",
}


@pytest.fixture
def init(run):
    for name, text in FILES.items():
        (PROBLEMS / name).parent.mkdir(parents=True, exist_ok=True)
        (PROBLEMS / name).write_text(text)
    return lambda *words: run("init", "new", "--problem", str(FOLDER), *words)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def read(path):
    return tomllib.loads(Path(path).read_text())


def built_kernel():
    Path("new/submission.py").write_bytes(bundle(Path("new")))
    return runpy.run_path("new/submission.py")["custom_kernel"]


def test_the_clone_gives_the_board_the_card_and_the_axes(init):
    result = init()
    assert (result.exit_code, result.stderr) == (0, "")
    manifest = read("new/submission.toml")
    assert (manifest["leaderboard"], manifest["gpu"]) == ("double", "H100")
    assert manifest["problem"] == f"../{FOLDER}"
    assert read("new/routes/default.toml")["axes"] == ["m", "k"]
    assert "deadline is 2100-12-31" in Path("new/README.md").read_text()
    assert Path("new/.gitignore").is_file()


@pytest.mark.slow
def test_the_reference_serves_until_a_route_leads_to_the_kernel(init, monkeypatch, device):
    reference = SimpleNamespace(**runpy.run_path(str(PROBLEMS / "practice/shared.py")))
    monkeypatch.setitem(sys.modules, "reference", reference)
    small, large = (torch.randn(3, m, device=device).T for m in (1024, 1025))
    init()
    assert torch.equal(built_kernel()((small,)), 2 * small)
    edit("new/routes/default.toml", "# {", "{")
    edit("new/entry.py", "1,  # m", "len(data[0]),")
    kernel = built_kernel()
    assert torch.equal(kernel((small,)), small) and torch.equal(kernel((large,)), 2 * large)


def test_without_a_reference_the_kernel_serves(init, device):
    edit(PROBLEMS / "practice/shared.py", "ref_kernel", "forward")
    assert "the starter fails its tests" in init().stderr
    values = torch.arange(300, device=device)
    assert torch.equal(built_kernel()(values), values)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc") and not os.environ.get("CI"), reason="needs nvcc")
def test_the_cuda_starters_kernel_compiles(init, run, monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(CACHE))
    init("--kernel", "cuda")
    result = run("build", "new", "--compile")
    assert result.exit_code == 0 and "copy_bytes" in result.stdout, result.output
    assert "warning" not in result.stderr and not Path("new/bindings.cpp").exists()


def test_the_cute_starter_builds_with_no_package_listed(init):
    assert init("--kernel", "cute").stderr == ""
    assert "cutlass" not in read("new/submission.toml")["python"]["packages"]
    assert b"@cute.kernel" in bundle(Path("new"))


def test_an_entry_takes_its_board_and_card_from_the_clone(init):
    Path("mine.py").write_text("def custom_kernel(data):\n    return data\n")
    assert "has no card T4" in init("--from", "mine.py", "--gpu", "T4").stderr
    assert init("--from", "mine.py").exit_code == 0
    manifest = read("new/submission.toml")
    assert (manifest["leaderboard"], manifest["gpu"]) == ("double", "H100")
    assert manifest["problem"] == f"../{FOLDER}"


def test_a_closed_board_and_a_card_without_nvcc_get_warnings(init):
    edit(PROBLEMS / "practice.yaml", "2100", "2020")
    result = init("--kernel", "cuda", "--gpu", "MI300")
    assert "double closed on 2020-12-31" in result.stderr and "no card MI300" in result.stderr
    assert read("new/submission.toml")["gpu"] == "MI300"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--gpu", "T4"], "double has no card T4; it has H100, MI300"),
        (["--board", "other"], "lists no board other"),
    ],
)
def test_what_the_clone_does_not_list_is_refused(init, words, cause):
    result = init(*words)
    assert result.exit_code == 1 and cause in result.stderr and not Path("new").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("practice.yaml", "double_py", "moved_py", "*.yaml lists a board for"),
        ("practice.yaml", "other_py", "double_py", "choose with --board: other, double"),
        ("practice.yaml", "[H100, MI300]", "H100", "practice.yaml: gpus is not a list"),
        ("practice.yaml", "name: double,", "", "practice.yaml lacks the key 'name'"),
        ("practice.yaml", "2100-12-31", "soon", "practice.yaml: Invalid isoformat"),
        ("practice/double_py/task.yml", "tests:", "multi_gpu: true\ntests:", "multi-GPU"),
    ],
)
def test_an_unfit_clone_is_refused(init, name, old, new, cause):
    edit(PROBLEMS / name, old, new)
    result = init()
    assert result.exit_code == 1 and cause in result.stderr and not Path("new").exists()


def test_a_folder_outside_a_clone_is_refused(init, run):
    shutil.copytree(FOLDER, "loose")
    assert "is not under problems/" in run("init", "new", "--problem", "loose").stderr


def test_one_of_several_boards_can_be_chosen(init):
    edit(PROBLEMS / "practice.yaml", "other_py", "double_py")
    init("--board", "other")
    assert read("new/submission.toml")["gpu"] == "T4"


@pytest.mark.parametrize("words", [["--kernel", "cuda"], ["--gpu", "L4"], ["--board", "double"]])
def test_some_options_need_a_problem(run, words):
    result = run("init", "new", *words)
    assert result.exit_code == 2 and "--problem" in result.stderr and not Path("new").exists()


def test_eval_uses_the_remembered_folder_unless_one_is_named(init, run, monkeypatch):
    init()
    edit(FOLDER / "task.yml", "tests:", "lang: cu\ntests:")  # Refused as soon as it is read.
    monkeypatch.chdir("new")
    assert f"../{FOLDER}/task.yml is a CUDA-language problem" in run("eval").stderr
    shutil.rmtree(".." / PROBLEMS)
    assert "submission.toml: `problem` names ../" in run("eval").stderr
    assert "routes is not a problem folder" in run("eval", "--problem", "routes").stderr
