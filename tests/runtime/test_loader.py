"""The loader around `load_inline`, which a stand-in replaces here."""

import subprocess
import sysconfig
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils import cpp_extension


@pytest.fixture
def loader(submission, monkeypatch, tmp_path):
    """The submission, with a `load_inline` that only says how it was called."""

    def load_inline(name, *sources, build_directory, extra_cuda_cflags, **options):
        lock = Path(build_directory, "lock")
        lock.touch(exist_ok=False)
        time.sleep(0.05)
        lock.unlink()
        return SimpleNamespace(name=name, folder=Path(build_directory), flags=extra_cuda_cflags)

    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", "toolkit")
    monkeypatch.setattr(cpp_extension, "load_inline", load_inline)
    caches = (submission.load_kernels, submission.engine_for)
    for cache in caches:
        cache.cache_clear()
    yield submission
    for cache in caches:
        cache.cache_clear()


def test_each_source_and_card_has_its_own_build(loader, monkeypatch):
    names = [loader.build_kernels(capability).name for capability in (90, 90, 100)]
    monkeypatch.setattr(loader, "CUDA_SOURCE", loader.CUDA_SOURCE + "\n")
    assert names[0] == names[1]
    assert len({*names, loader.build_kernels(90).name}) == 3


def test_only_a_finished_build_is_reused(loader):
    first = loader.build_kernels(90)
    library = first.folder / f"{first.name}.so"
    source = f"""#include <Python.h>
        static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{first.name}"}};
        PyMODINIT_FUNC PyInit_{first.name}() {{ return PyModule_Create(&module); }}"""
    compiler = ["g++", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc++", "-"]
    subprocess.run([*compiler, "-o", library], input=source, text=True, check=True)
    assert loader.build_kernels(90).__spec__.origin == str(library)

    (first.folder / "finished").unlink()  # As when the linker is killed.
    assert loader.build_kernels(90) == first


def test_a_killed_build_does_not_block_the_next(loader):
    folder = loader.build_kernels(90).folder
    (folder / "lock").touch()
    assert loader.build_kernels(90).folder == folder


def test_two_builders_take_turns(loader):
    built = []
    builders = [
        threading.Thread(target=lambda: built.append(loader.build_kernels(90))) for _ in "ab"
    ]
    for builder in builders:
        builder.start()
    for builder in builders:
        builder.join()
    assert len(built) == 2


def test_an_unwritable_cache_gives_way_to_a_temporary_one(loader, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert loader.build_kernels(90).folder.parent == tmp_path


def test_without_a_gpu_the_import_builds_for_the_board(loader, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    loader.compile_ahead()
    assert "-gencode=arch=compute_100a,code=sm_100a" in loader.load_kernels(100).flags
    assert loader.load_kernels.cache_info().hits == 1


@pytest.mark.parametrize("cause", ["nvcc was not found", "expected a semicolon"])
def test_a_failed_build_warns_once_and_triton_serves(loader, monkeypatch, cause):
    def fail(*args, **options):
        raise RuntimeError("expected a semicolon")

    table = loader.parse_route_table(loader.ROUTE_TABLES["sm_90"])
    monkeypatch.setattr(loader, "_card", lambda device: (90, table))
    monkeypatch.setattr(cpp_extension, "load_inline", fail)
    if "nvcc" in cause:
        monkeypatch.setattr(cpp_extension, "CUDA_HOME", None)
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        engines = {loader.engine_for(0, 1, n) for n in (32, 512, 16384)}
    assert engines == {loader.factor_blocked}
    assert len(caught) == 1
