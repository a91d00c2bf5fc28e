"""EXTENSIONS, and the loader that the bundler supplies."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

OPTIONS = """
include_dirs = ["/opt/cutlass/include"]
defines = { WIDTH = 1, SHARED = 7 }
flags = ["-O3"]

[cuda.extensions.scan]
source = "cu/scan.cu"
defines = { WIDTH = 2 }
flags = ['-DTEXT="a b"']
link_flags = ["-lcublas"]

[routes]"""
LOADING = """
from app.embedded import EXTENSIONS
from cholkit.loader import load_extension

def custom_kernel(name):
    return load_extension(**EXTENSIONS[name])
"""


@pytest.fixture
def builds(project, monkeypatch):
    """Loads an extension of a project with two. A stand-in returns what was to be built."""
    project.replace("submission.toml", "[routes]", OPTIONS)
    project.write({"app/entry.py": LOADING, "cu/scan.cu": "int scan;\n"})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    load = project.run()["custom_kernel"]
    load.__globals__["load_extension"].__globals__["load_build"] = lambda spec, *_, **__: spec
    return load


def test_each_extension_has_its_sources_and_adds_to_the_shared_options(builds):
    shared, target = ["-I/opt/cutlass/include", "-O3"], "-gencode=arch=compute_100a,code=sm_100a"
    spec = builds("main")
    assert "#define WIDTH 1\n" in spec.cpp_source and "return 42" in spec.cuda_source
    assert (spec.nvcc_flags(), spec.link_flags) == ([*shared, target], [])

    spec = builds("scan")
    code = [line for line in spec.cuda_source.splitlines() if line and not line.startswith("#line")]
    assert (spec.cpp_source, code) == ("", ["#define WIDTH 2", "#define SHARED 7", "int scan;"])
    assert spec.nvcc_flags() == [*shared, '-DTEXT="a b"', target]
    assert spec.link_flags == ["-lcublas"]


def test_a_banned_flag_is_traced_to_the_manifest(project):
    project.replace(
        "submission.toml", "[routes]", 'flags = ["--default-stream=per-thread"]\n[routes]'
    )
    project.write({"app/entry.py": "from app.embedded import EXTENSIONS as custom_kernel\n"})
    assert project.refusal().startswith("submission.toml (cuda.flags): `stream`: ")


def test_a_gpu_that_is_present_is_the_target(builds, monkeypatch):
    card = SimpleNamespace(name="L4", major=8, minor=9, shared_memory_per_block_optin=101_376)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert builds("main").nvcc_flags()[-1] == "-gencode=arch=compute_89,code=sm_89"


@pytest.mark.slow
def test_the_bundle_needs_no_cholkit_and_the_sources_need_no_bundler(project):
    project.write({"app/entry.py": LOADING})
    assert not re.search(r"(from|import) cholkit", project.build())
    absent = "['black', 'jinja2', 'kernelguard', 'pydantic']"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import cholkit.loader"
    subprocess.run([sys.executable, "-c", code], check=True)


def arguments(project, options):
    project.replace("submission.toml", "[routes]", f"{options}\n[routes]")
    project.write({"app/entry.py": "from app.embedded import EXTENSIONS as custom_kernel\n"})
    return project.run()["custom_kernel"]["main"]


def test_functions_reach_the_loader(project):
    assert arguments(project, 'functions = ["answer"]')["functions"] == ["answer"]


def test_load_inline_gets_its_own_keywords_and_the_text_as_it_is(project):
    project.write({"cu/api.cu": '// First.\n\n#include "api.h"\n\n\nint last;\n'})
    options = 'load_inline = true\nfunctions = ["answer"]\nflags = ["-O3"]\ncpp_flags = ["-O1"]'
    assert arguments(project, options) == {
        "functions": ["answer"],
        "extra_cflags": ["-O1"],
        "extra_cuda_cflags": ["-O3"],
        "cpp_sources": "\nint answer();\n",
        "cuda_sources": "\n// First.\n\nint answer();\n\n\nint last;\n",
    }
