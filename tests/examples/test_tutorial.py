"""The tutorial's listings, pasted whole and in order, make a project that builds and adds."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from cholkit.bundle.build import bundle
from cholkit.cli import main
from cholkit.paths import builtin_project

PAGE = (builtin_project() / "docs/tutorial.md").read_text()
CLONE = {
    "a.yaml": "problems: [{directory: pmpp_v2/vectoradd_py, name: vectoradd_v2, gpus: [L4, H100]}]",
    "pmpp_v2/vectoradd_py/reference.py": """
import torch
def generate_input(size, seed): return tuple(torch.randn(3, size, size).half())
def ref_kernel(data): return data[0] + data[1]
""",
    "pmpp_v2/vectoradd_py/task.yml": """
files: [{name: submission.py, source: "@SUBMISSION@"}, {name: reference.py, source: reference.py}]
config: {main: reference.py}
tests: [{size: 127, seed: 1}]
benchmarks: [{size: 128, seed: 1}]
""",
}
ON_A_GPU = ("eval", "tune", "history", "compare")  # Only their arguments are checked.


def commands(listing):
    return map(shlex.split, re.findall(r'(?:"[^"]*"|[^"\n])+', listing))


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = []
    for language, listing in re.findall(r"(?s)```(\w*)\n(.*?)```", PAGE):
        if language != "sh":
            path = Path(listing.partition("\n")[0].removeprefix("# "))
            assert path.is_file()
            path.write_text(listing)
            continue
        for words in commands(listing):
            match words:
                case ["git", "clone", address]:
                    for name, text in CLONE.items():
                        path = Path(address.rpartition("/")[2], "problems", name)
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_text(text)
                case ["cd", folder]:
                    monkeypatch.chdir(folder)
                case ["cholkit", name, *arguments] if name in ON_A_GPU:
                    main.get_command(click.Context(main), name).make_context(name, arguments)
                case ["cholkit", *arguments]:
                    assert arguments[0] != "submit" or "--dry-run" in arguments
                    result = CliRunner().invoke(main, arguments)
                    assert result.exit_code == 0, result.output
                case [setting, "python", *arguments]:
                    environment = os.environ | dict([setting.split("=")])
                    command = [sys.executable, *arguments]
                    printed.append(subprocess.check_output(command, env=environment, text=True))
                case _:
                    pytest.fail(f"this test cannot run {words}")
    assert printed == ["True\n"]
    assert b"_add" in bundle(Path(), "tune")
