import textwrap

import pytest

from cholkit.bundle.build import build_manifest
from cholkit.bundle.manifest import load_manifest
from cholkit.check.entry import check_build

PROBLEM = {
    "problems/practice.yaml": """
        deadline: ""
        problems:
          - {name: copy, directory: copy, deadline: "2100-01-01 6:59", gpus: [H100, NVIDIA, MI300]}
        """,
    "problems/copy/task.yml": """
        files:
          - {name: submission.py, source: "@SUBMISSION@"}
          - {name: reference.py, source: reference.py}
        config: {main: reference.py}
        tests: [{n: 64, seed: 1}, {n: 64, seed: 2}]
        benchmarks: [{n: 1000000000, seed: 3}]
        """,
    "problems/copy/reference.py": """
        import torch

        def generate_input(n, seed):
            generator = torch.Generator(device="cuda").manual_seed(seed)
            scale = torch.rand(1, device="cuda").item()
            return scale * torch.randn(n, device="cuda", generator=generator).cpu().cuda()
        """,
}
MANIFEST = """
version = 1
leaderboard = "copy"
gpu = "H100"
problem = "problems/copy"
python = { entry = "entry.py", embedded = "embedded" }
"""


class Entry:
    """A project for a small board, in a clone of its own."""

    def __init__(self, root, cache):
        self.root, self.cache = root, cache
        self.write({**PROBLEM, "entry.py": "custom_kernel = abs\n"})
        self.configure("")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text).removeprefix("\n"), "utf-8")

    def configure(self, text):
        self.write({"submission.toml": MANIFEST + textwrap.dedent(text)})

    def check(self, purpose="build", gpu=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TORCH_EXTENSIONS_DIR", str(self.cache))
            return check_build(build_manifest(load_manifest(self.root, gpu=gpu)), purpose)


@pytest.fixture(scope="session")
def new_entry(tmp_path_factory, pytestconfig):
    """What is compiled stays in pytest's cache, if it has one, for the next run."""
    kept = getattr(pytestconfig, "cache", None)
    cache = kept.mkdir("check") if kept else tmp_path_factory.mktemp("cache")
    return lambda: Entry(tmp_path_factory.mktemp("my entry"), cache)


@pytest.fixture
def entry(new_entry):
    return new_entry()
