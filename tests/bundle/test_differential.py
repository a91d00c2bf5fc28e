"""Generated projects behave the same as sources and as a bundle. Set SEEDS to try more."""

import os
import runpy

import pytest
import torch

from tests.bundle.generated import cuda_project, nearly_flat_project, python_project, triton_project

SEEDS = range(int(os.environ.get("SEEDS", 20)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("generate", [python_project, nearly_flat_project])
def test_python_prints_the_same(project, generate, seed):
    project.write(generate(seed))
    sources, bundled = project.run_both_ways()
    assert bundled == sources


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_triton_kernels_compute_the_same(project, device, monkeypatch, seed):
    project.write(triton_project(seed))
    # The bundle goes second, and so must also keep clear of the sources' modules.
    monkeypatch.syspath_prepend(project.root)
    sources = runpy.run_path(str(project.root / "app/entry.py"))["custom_kernel"]
    expected = sources(torch.zeros(4, device=device))
    assert project.run()["custom_kernel"](torch.zeros(4, device=device)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_the_compiler_sees_the_same_tokens_files_and_lines(project, seed):
    project.write(cuda_project(seed))
    sources, bundled = project.preprocess_both_ways(defines=[(), ("-DA",), ("-DB",)])
    assert bundled == sources
