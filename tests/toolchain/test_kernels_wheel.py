"""The wheel of kernels, built from one small kernel in place of the library's."""

import os
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from cholkit import kernels_wheel, loader
from cholkit.build_spec import BuildSpec
from cholkit.doctor.trial import CPP, CUDA
from cholkit.paths import builtin_project
from cholkit.prebuilt import KERNELS_PACKAGE, find_prebuilt, prebuilt_key

INLINED = BuildSpec("trial", CPP, CUDA, ["-O3"], capability=90)
DIGEST = "0" * 64


def including(folder, digest=DIGEST):
    return INLINED._replace(cuda_source=f'#include "{folder}/api.cu"  // sha256:{digest}\n')


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    modules = [[INLINED, including("/checkout")], [INLINED._replace(capability=80)]]
    return kernels_wheel.build_wheel(modules, tmp_path_factory.mktemp("dist"), jobs=2)


@pytest.fixture
def package(wheel, tmp_path, monkeypatch):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    return tmp_path / "site" / KERNELS_PACKAGE


def refuse(*arguments, **options):
    raise AssertionError(arguments)


@pytest.mark.slow
def test_pip_installs_it_and_it_needs_neither_torch_nor_a_cuda_library(wheel, tmp_path):
    assert "-cp311-abi3-linux_" in wheel.name
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "-t", tmp_path, wheel]
    subprocess.run(pip, check=True)
    libraries = list((tmp_path / KERNELS_PACKAGE).glob("*.so"))
    needs = subprocess.check_output(["readelf", "--dynamic", *libraries], text=True)
    assert len(libraries) == 2 and "libc.so" in needs
    assert not any(word in needs for word in ("torch", "c10", "cuda", "python", "PATH"))


@pytest.mark.parametrize("spec", [INLINED, including("/any where/site-packages")])
def test_both_forms_load_with_no_subprocess_and_no_write(package, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", refuse)
    monkeypatch.setattr(os, "mkdir", refuse)
    module = loader.load_build(spec)
    assert package.samefile(os.path.dirname(module.__file__)) and isinstance(module.run(), str)


@pytest.mark.parametrize(
    "spec",
    [
        INLINED._replace(cuda_source=CUDA.replace("42", "43")),
        INLINED._replace(cpp_source=CPP + " "),
        INLINED._replace(cuda_flags=["-O3", "-DTRACE"]),
        INLINED._replace(link_flags=["-lcublas"]),
        INLINED._replace(capability=100),
        including("/checkout", "1" * 64),
    ],
)
def test_other_sources_flags_and_cards_are_never_given_its_kernels(package, spec):
    assert find_prebuilt(INLINED) != find_prebuilt(INLINED._replace(capability=80))
    assert find_prebuilt(spec) is None


@pytest.mark.parametrize("name", ["index.json", "*.so"])
def test_a_damaged_wheel_is_passed_over(package, name):
    assert find_prebuilt(INLINED)
    for file in package.glob(name):
        file.write_bytes(file.read_bytes()[:-9])
    assert find_prebuilt(INLINED) is None


def test_if_the_driver_refuses_it_a_compile_is_tried(package, monkeypatch):
    def check(module):
        raise RuntimeError("driver version is insufficient")

    monkeypatch.setenv("CUDA_HOME", str(package))
    monkeypatch.setattr("torch.version.cuda", "13.0")
    with pytest.raises(RuntimeError, match=r"(?s)insufficient.*nvcc was not found"):
        loader.load_build(INLINED, check)


def test_unchanged_kernels_are_not_compiled_again(wheel, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels_wheel, "build_without_torch", refuse)
    modules = [[INLINED, including("/elsewhere")], [INLINED._replace(capability=80)]]
    assert kernels_wheel.build_wheel(modules, tmp_path, 1).read_bytes() == wheel.read_bytes()


def test_a_card_without_kernels_is_refused():
    result = CliRunner().invoke(kernels_wheel.main, ["T4"])
    assert result.exit_code == 2 and "not 75" in result.output


@pytest.mark.slow
def test_each_module_card_and_form_of_the_library_has_its_own_key():
    script = """if True:
        from cholkit.kernels_wheel import CAPABILITIES, library_specs, prebuilt_key
        modules = library_specs(CAPABILITIES)
        assert len(modules) >= 3 * len(CAPABILITIES)
        assert len({prebuilt_key(spec) for specs in modules for spec in specs}) == 2 * len(modules)
        for inlined, included in modules:
            assert "__global__" in inlined.cuda_source and "sha256" in included.cuda_source
            assert inlined.nvcc_flags() == included.nvcc_flags()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def keys_of(project):
    names = runpy.run_path(str(project / "runtime" / "embedded.py"))
    return {prebuilt_key(BuildSpec(**each)) for each in names["EXTENSIONS"].values()}


def test_a_checkouts_keys_follow_its_sources_and_not_its_place(tmp_path):
    root = builtin_project()
    for folder in ("runtime", "kernels_cu"):
        shutil.copytree(root / folder, tmp_path / folder)
    shutil.copy(root / "submission.toml", tmp_path)
    (tmp_path / "kernels_cu" / ".api.cu.swp").touch()
    assert keys_of(tmp_path) == keys_of(root)
    with next((tmp_path / "kernels_cu").glob("*/*.cuh")).open("a") as header:
        header.write("\n")
    assert keys_of(tmp_path).isdisjoint(keys_of(root))
