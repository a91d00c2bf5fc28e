"""Which nvcc and ninja are chosen, on machines made of stand-ins."""

import pytest

from cholkit.toolchain import find_ninja, find_toolkit


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a toolkit of some release, and returns its home."""
    site = tmp_path / "site [1]"
    homes = {"path": tmp_path / "usr", "default": tmp_path / "cuda", "pip": site / "nvidia/cu13"}
    monkeypatch.setenv("PATH", str(homes["path"] / "bin"))
    monkeypatch.setattr("cholkit.toolchain.DEFAULT_CUDA_HOME", str(homes["default"]))
    monkeypatch.setattr("sys.path", [str(site)])
    for name in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)

    def toolkit(place, release):
        program(homes[place] / "bin/nvcc", f"echo '(c) 2005-2025, release {release}, V{release}.1'")
        return homes[place]

    return toolkit


@pytest.mark.parametrize(
    ("releases", "capability", "torch_cuda", "chosen"),
    [
        ({"pip": "13.0"}, 90, "13.0", "pip"),
        ({"path": "13.3", "default": "13.0", "pip": "13.0"}, 90, "13.0", "path"),
        ({"default": "12.8", "pip": "13.0"}, 90, "13.0", "default"),
        ({"path": "11.5", "pip": "13.0"}, 90, "13.0", "pip"),
        ({"path": "12.8", "pip": "13.0"}, 121, None, "pip"),
        ({"path": "12.10", "pip": "13.0"}, 121, None, "path"),
        ({"path": "14.0", "pip": "13.0"}, 90, "13.0", "pip"),
        ({"path": "13.0", "default": "12.8", "pip": "13.0"}, 90, "12.8", "default"),
        ({"path": "11.5"}, 90, "13.0", "path"),
    ],
)
def test_the_toolkit_suits_the_card_and_the_driver(
    install, releases, capability, torch_cuda, chosen
):
    homes = {place: install(place, release) for place, release in releases.items()}
    assert find_toolkit(capability, torch_cuda).home == homes[chosen]


def test_cuda_home_is_obeyed_even_if_it_is_old_or_empty(install, monkeypatch, tmp_path):
    install("pip", "13.0")
    monkeypatch.setenv("CUDA_HOME", str(install("default", "11.5")))
    assert find_toolkit().release == (11, 5)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert find_toolkit() is None


def test_a_broken_nvcc_is_passed_over(install):
    program(install("path", "13.0") / "bin/nvcc", "exit 1")
    assert find_toolkit() is None
    home = install("pip", "13.0")
    assert find_toolkit().home == home


def test_a_script_on_path_leads_to_the_real_toolkit(install, tmp_path):
    script = f"echo release 13.0; echo '#$ _HERE_={tmp_path}/real/bin' >&2"
    program(install("path", "13.0") / "bin/nvcc", script)
    assert find_toolkit().home == tmp_path / "real"


def test_ninja_is_found_in_an_environment_that_is_not_activated(install, tmp_path):
    assert find_ninja() is None
    (record := tmp_path / "site [1]/ninja-1.13.dist-info/RECORD").parent.mkdir(parents=True)
    record.write_text("../venv/bin/ninja,,\n")
    assert program(tmp_path / "venv/bin/ninja", "").samefile(find_ninja())
