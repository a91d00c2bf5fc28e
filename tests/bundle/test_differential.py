"""Generated projects behave the same as sources and as a bundle. Set SEEDS to try more."""

import os

import pytest

from tests.bundle.generated import cuda_project, python_project

SEEDS = range(int(os.environ.get("SEEDS", 20)))


@pytest.mark.parametrize("seed", SEEDS)
def test_python_prints_the_same(project, seed):
    project.write(python_project(seed))
    sources, bundled = project.run_both_ways()
    assert bundled == sources


@pytest.mark.parametrize("seed", SEEDS)
def test_the_compiler_sees_the_same_tokens_files_and_lines(project, seed):
    project.write(cuda_project(seed))
    sources, bundled = project.preprocess_both_ways(defines=[(), ("-DA",), ("-DB",)])
    assert bundled == sources
