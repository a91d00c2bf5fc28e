import os

import pytest

from cholkit.toolchain import find_toolkit

needs_nvcc = pytest.mark.skipif(not (find_toolkit() or os.environ.get("CI")), reason="needs nvcc")


def said(report, subject):
    """Each finding whose subject holds these words, as a line that starts with its status."""
    return [f"{each.status}: {each}" for each in report.findings if subject in each.subject]


def kernels(report, subject):
    found = (each for each in report.findings if each.subject == subject)
    return {kernel.name: kernel for each in found for kernel in each.kernels}
