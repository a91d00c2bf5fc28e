"""The tutorial's own listings make a project that builds and adds."""

import re
import runpy
from pathlib import Path

import torch
from click.testing import CliRunner

from cholkit.bundle.build import bundle
from cholkit.cli import main
from cholkit.paths import builtin_project

PAGE = (builtin_project() / "docs/tutorial.md").read_text()
BOARD = {
    "boards.yaml": "problems: [{directory: add, name: add, gpus: [H100]}]",
    "add/reference.py": "def ref_kernel(data): return data[0] + data[1]",
    "add/task.yml": """
files: [{name: submission.py, source: "@SUBMISSION@"}, {name: reference.py, source: reference.py}]
config: {main: reference.py}
benchmarks: [{size: 128, seed: 1}]
""",
}


def listings(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGE)


def replace(name, pattern, text):
    edited, count = re.subn(pattern, text, Path(name).read_text())
    assert count == 1
    Path(name).write_text(edited)


def test_the_tutorial(tmp_path, monkeypatch, device):
    (tmp_path / "problems/add").mkdir(parents=True)
    for name, text in BOARD.items():
        (tmp_path / "problems" / name).write_text(text)
    words = ["init", str(tmp_path / "new"), "--problem", str(tmp_path / "problems/add")]
    assert CliRunner().invoke(main, words).exit_code == 0
    monkeypatch.chdir(tmp_path / "new")

    for name, text in zip(["kernel.py", "entry.py"], listings("python"), strict=True):
        Path(name).write_text(text)
    route, candidates = listings("toml")
    replace("submission.toml", r"reference = \[\]\n", "")
    replace("routes/default.toml", r"(?ms)^route = .*", route)
    replace("candidates.toml", r"block = .*\n", candidates)

    Path("submission.py").write_bytes(bundle(Path(), "tune"))
    kernel = runpy.run_path(str(Path("submission.py").resolve()))["custom_kernel"]
    a, b, total = torch.randn(3, 129, 129, device=device).half()
    assert torch.equal(kernel((a, b, total)), a + b)
