import runpy
import subprocess
import sys
import textwrap

import pytest
from click.testing import CliRunner

from cholkit.bundle.build import bundle
from cholkit.cli import main
from cholkit.errors import CholkitError

FILES = {
    "submission.toml": """
        version = 1
        leaderboard = "cholesky"
        gpu = "B200"

        [python]
        entry = "app/entry.py"
        embedded = "app.embedded"

        [cuda]
        source = "cu/api.cu"
        bindings = "cu/bindings.cpp"

        [routes]
        directory = "routes"
        """,
    "app/entry.py": """
        from app.helper import double


        def custom_kernel(data):
            return double(data)
        """,
    "app/helper.py": """
        def double(x):
            return 2 * x
        """,
    "cu/api.cu": '#include "api.h"\nint answer() { return 42; }\n',
    "cu/api.h": "#pragma once\nint answer();\n",
    "cu/bindings.cpp": '#include "api.h"\n',
    "routes/sm_90.toml": """
        version = 1
        capability = 90
        shared_memory = 1024
        route = [{ n = [1, inf], engine = "tile" }]
        """,
}


def _output(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _call(module, folder):
    code = f"from {module} import custom_kernel as k; print(k(1)); print(k(2))"
    return _output([sys.executable, "-S", "-B", "-c", code], folder)


def _preprocess(folder, *arguments):
    return _output(["g++", "-E", "-P", "-x", "c++", *arguments], folder).split()


class Project:
    """A small valid project that a test then alters."""

    def __init__(self, root):
        self.root = root
        self.write(FILES)

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")

    def replace(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def build(self):
        return bundle(self.root).decode()

    def run(self):
        """The bundle's globals."""
        path = self.root.parent / "bundled.py"
        path.write_bytes(bundle(self.root))
        return runpy.run_path(str(path))

    def run_both_ways(self):
        """What the sources print and what the bundle prints, each in a Python of its own."""
        folder = self.root.parent / "server"
        folder.mkdir(exist_ok=True)
        (folder / "submission.py").write_bytes(bundle(self.root))
        return _call("app.entry", self.root), _call("submission", folder)

    def preprocess_both_ways(self, *flags, defines=()):
        """The tokens of cu/api.cu and of CUDA_SOURCE, for each set of `defines`."""
        folder = self.root.parent / "server"
        folder.mkdir(exist_ok=True)
        (folder / "flat.cu").write_text(self.run()["CUDA_SOURCE"], encoding="utf-8")
        sources = [_preprocess(self.root, "cu/api.cu", *flags, *each) for each in defines or [()]]
        return sources, [_preprocess(folder, "flat.cu", *each) for each in defines or [()]]

    def refusal(self):
        """The last line of the error, which starts with a file and a line."""
        with pytest.raises(CholkitError) as caught:
            bundle(self.root)
        return str(caught.value).splitlines()[-1]


@pytest.fixture
def project(tmp_path, monkeypatch):
    # A bundle that runs in this process adds its importer and its modules.
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    before = set(sys.modules)
    yield Project(tmp_path / "my project")
    for name in set(sys.modules) - before:
        if str(vars(sys.modules[name]).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def cholkit():
    return lambda *args: CliRunner().invoke(main, [str(a) for a in args], catch_exceptions=False)
