import importlib
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import pytest
import torch
from click.testing import CliRunner

from cholkit.card import card_of
from cholkit.cli import main
from cholkit.harness.bench import serve
from cholkit.paths import builtin_project

FILES = {
    "submission.toml": """\
version = 1
leaderboard = "cholesky"
gpu = "H100"
python.entry = "submission.py"

[routes]
directory = "routes"
candidates = "candidates.toml"
engines = { tile = ["size", "fast"], triton = ["replay"] }
""",
    "candidates.toml": """\
version = 1

[engines]
tile = { capability = 90 }
triton = {}

[settings]
size = [1, 2, 3, 4, 5, 6, 7]
fast = [0, { value = 1, n = [10, inf] }]
replay = [0, 1]
""",
    "routes/portable.toml": """\
version = 1
capability = 0
shared_memory = 0
route = [{ n = [1, inf], engine = "triton", settings = { replay = 0 } }]
""",
    "routes/sm_90.toml": """\
version = 1
capability = 90
shared_memory = 1000
route = [{ n = [1, inf], engine = "tile", settings = { size = 1, fast = 0 } }]
""",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "my project"
    (root / "routes").mkdir(parents=True)
    for name, text in FILES.items():
        (root / name).write_text(text)
    shutil.copy(Path(__file__).with_name("stand_in.py"), root / "submission.py")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return root


@pytest.fixture
def tune(project):
    """Runs the command, after adding lines to the stand-in."""

    def run(*arguments, lines=""):
        with (project / "submission.py").open("a") as file:
            file.write(f"{lines}\n")
        return CliRunner().invoke(main, ["tune", str(project), *map(str, arguments)])

    return run


@pytest.fixture
def requests(monkeypatch):
    """Runs the worker in this process, which saves importing torch. Lists what it was asked."""
    monkeypatch.syspath_prepend(builtin_project() / "eval")
    monkeypatch.setattr("inputs.torch.cuda.is_available", lambda: False)
    hooks, asked = importlib.import_module("hooks").CholeskyHooks, []

    def converse(problem, submission, dialogue):
        module = ModuleType("stand_in")
        exec(submission.read_text(), vars(module))
        module.install(monkeypatch.setattr)
        monkeypatch.setitem(sys.modules, "submission", module)
        card_of.cache_clear()
        next(dialogue)
        with suppress(StopIteration):
            for reply in serve(hooks, iter(lambda: json.dumps(asked[-1]), None)):
                asked.append(dialogue.send(reply)[0])

    monkeypatch.setattr("cholkit.tune.tuner.converse", converse)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads make tiny calls very slow.
    yield asked
    card_of.cache_clear()
    torch.set_num_threads(threads)
