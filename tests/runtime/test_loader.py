"""The loader. A stand-in for `load_inline` makes small libraries that really load."""

import builtins
import contextlib
import errno
import fcntl
import functools
import importlib.machinery
import importlib.util
import logging
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils import cpp_extension

from cholkit import loader, progress
from cholkit.build_spec import BuildSpec
from cholkit.card import Card, gencode_flag

SPEC = BuildSpec("kernels", "// C++", "// CUDA", ["-O3"], capability=90)
# `check` fails as a driver does that is older than the toolkit.
LIBRARY = r"""
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "NAME"};
PyMODINIT_FUNC PyInit_NAME() {
  PyObject *module = PyModule_Create(&definition), *names = PyModule_GetDict(module);
  PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
  const char* code =
      "release = RELEASE\n"
      "def check():\n"
      "    if release >= 14: raise RuntimeError('driver version is insufficient')\n";
  return PyRun_String(code, Py_file_input, names, names) ? module : NULL;
}
"""


@functools.cache
def compiled(name, release):
    source = LIBRARY.replace("NAME", name).replace("RELEASE", str(release))
    with tempfile.NamedTemporaryFile() as library:
        compiler = ["gcc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc", "-"]
        subprocess.run([*compiler, "-o", library.name], input=source, text=True, check=True)
        return Path(library.name).read_bytes()


class Machine:
    """A cache, a toolkit that can be changed, and the builds that were asked for."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.cache, self.patch = folder, folder / "cache", monkeypatch.setattr
        self.builds, self.toolkit = [], folder / "toolkit"
        self.while_building = lambda: None
        monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(self.cache))
        monkeypatch.setenv("CUDA_HOME", str(self.toolkit))
        self.patch("tempfile.tempdir", str(folder))
        self.patch(cpp_extension, "load_inline", self.load_inline)
        self.patch(torch.cuda, "is_available", lambda: False)
        self.patch(torch.version, "cuda", "13.0")
        self.patch(loader, "_loaded_libraries", {})
        self.patch(loader, "_temporary_home", functools.cache(loader._temporary_home.__wrapped__))
        self.install_toolkit(13)

    def install_toolkit(self, release):
        """Always at one path, as when a link to the toolkit is changed."""
        self.release, nvcc = release, self.toolkit / "bin" / "nvcc"
        nvcc.parent.mkdir(parents=True, exist_ok=True)
        nvcc.write_text(f"#!/bin/sh\necho release {release}.0\n")
        nvcc.chmod(0o755)

    def remove_toolkit(self):
        (self.toolkit / "bin" / "nvcc").unlink()

    def make_read_only(self):
        """Permissions do not bind root, so the calls that would write are refused."""

        def refusing(call):
            def guarded(path, *arguments, **options):
                mode = options.get("mode", arguments[0] if arguments else "r")
                if str(path).startswith(str(self.cache)) and mode not in ("r", "rb"):
                    raise OSError(errno.EROFS, "Read-only file system")
                return call(path, *arguments, **options)

            return guarded

        for module, name in [(os, "open"), (os, "mkdir"), (builtins, "open")]:
            self.patch(module, name, refusing(getattr(module, name)))

    def fail_with(self, error):
        self.while_building = functools.partial(fail, error)

    def libraries(self):
        return list(self.cache.glob("*/*.so"))

    def load_inline(self, name, cpp, cuda, *, build_directory, **options):
        folder, lock = Path(build_directory), Path(build_directory, "lock")
        seen = {"home": cpp_extension.CUDA_HOME, "files": sorted(os.listdir(folder))}
        self.builds.append(SimpleNamespace(folder=folder, cuda=cuda, **seen, **options))
        lock.touch(exist_ok=False)  # Torch would wait for ever.
        (folder / f"{name}.so").write_bytes(compiled(name, self.release))
        self.while_building()
        lock.unlink()
        # A copy is loaded: to damage a library that is mapped would crash the tests.
        copy = self.folder / folder.name
        copy.write_bytes(compiled(name, self.release))
        finder = importlib.machinery.ExtensionFileLoader(name, str(copy))
        return importlib.util.module_from_spec(importlib.util.spec_from_loader(name, finder))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def load(spec=SPEC, **options):
    """As a new process would."""
    loader._loaded_libraries.clear()
    return loader.load_build(spec, lambda module: module.check(), **options)


def fail(error, *arguments, **options):
    raise error


@pytest.mark.slow
def test_each_source_card_and_flag_has_one_build(machine):
    changes = [{}, {"capability": 100}, {"cuda_flags": ["-DTRACE=1"]}, {"cuda_source": "//"}]
    for change in changes * 2:
        load(SPEC._replace(**change))
    assert [build.extra_cuda_cflags for build in machine.builds] == [
        ["-O3", gencode_flag(90)],
        ["-O3", gencode_flag(100)],
        ["-DTRACE=1", gencode_flag(90)],
        ["-O3", gencode_flag(90)],
    ]


def test_a_process_initialises_a_module_once(machine):
    first = loader.load_build(SPEC)
    assert loader.load_build(SPEC) is first
    assert [Path(first.__file__)] == machine.libraries()


@pytest.mark.parametrize(("flags", "added"), [([], [gencode_flag(86)]), (["-arch=sm_80"], [])])
def test_the_current_gpu_is_the_target_unless_the_flags_name_one(machine, flags, added):
    machine.patch(loader, "current_device", lambda: 0)
    machine.patch(loader, "card_of", lambda device: Card("A10", 86, 0))
    loader.load_extension("kernels", "", "//", flags, capability=100)
    assert machine.builds[0].extra_cuda_cflags == flags + added


DAMAGE = {
    "emptied": lambda library: library.write_bytes(b""),
    "truncated": lambda library: library.write_bytes(library.read_bytes()[:5000]),
    "changed": lambda library: library.write_bytes(library.read_bytes().replace(b"= 13", b"= 12")),
    "removed": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_library_is_replaced_and_never_loaded(machine, damage):
    load()
    DAMAGE[damage](*machine.libraries())
    assert [load().release for _ in "ab"] == [13, 13]
    assert (len(machine.builds), len(machine.libraries())) == (2, 1)


def test_a_killed_build_does_not_block_the_next_and_is_swept_away(machine):
    machine.fail_with(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        load()
    machine.builds[0].folder.mkdir()  # As after a SIGKILL.
    (machine.builds[0].folder / "lock").touch()
    machine.while_building = lambda: None
    assert load().release == 13
    assert list(machine.cache.glob("*/*/")) == []


def build_twice_at_once(machine):
    machine.patch(loader, "_torch_builder", contextlib.nullcontext())  # Processes do not share it.
    machine.patch(loader, "_tools_lent_to", lambda *_: contextlib.nullcontext())
    with ThreadPoolExecutor() as pool:
        return [kernels.release for kernels in pool.map(loader.load_build, [SPEC, SPEC])]


def test_two_builders_share_one_build(machine):
    both_want_it, flock = threading.Barrier(2, timeout=60), fcntl.flock
    machine.patch("fcntl.flock", lambda *lock: (both_want_it.wait(), flock(*lock)))
    assert build_twice_at_once(machine) == [13, 13]
    assert len(machine.builds) == 1


def test_without_flock_builders_keep_apart_and_a_build_is_kept(machine):
    machine.patch("fcntl.flock", functools.partial(fail, OSError(errno.ENOSYS, "no locks")))
    machine.while_building = threading.Barrier(2, timeout=60).wait
    assert build_twice_at_once(machine) == [13, 13]
    assert load().release == 13
    assert len(machine.builds) == 2


@pytest.mark.parametrize("toolkit", ["the same", "another", "none"])
def test_a_finished_build_loads_from_a_read_only_cache(machine, toolkit):
    load()
    if toolkit == "another":
        machine.install_toolkit(12)
    elif toolkit == "none":
        machine.remove_toolkit()
    machine.make_read_only()
    assert [Path(load().__file__)] == machine.libraries()
    assert len(machine.builds) == 1


def test_an_unwritable_cache_gives_way_to_a_temporary_one(machine):
    machine.cache.touch()
    assert [load().release for _ in "ab"] == [13, 13]
    (build,) = machine.builds
    assert build.folder.parents[1] == machine.folder


def test_a_new_toolkit_builds_again_and_its_build_outlives_it(machine):
    load()
    os.utime(*machine.libraries(), (0, 0))
    machine.install_toolkit(12)
    assert load().release == 12
    machine.remove_toolkit()
    assert load().release == 12


def test_a_toolkit_that_fails_leaves_the_finished_build_in_use(machine):
    load()
    machine.install_toolkit(11)
    machine.fail_with(RuntimeError("nvcc fatal: Unsupported gpu architecture"))
    assert load().release == 13


def test_a_server_may_answer_with_a_library_that_it_built_elsewhere(machine):
    machine.patch(cpp_extension, "load_inline", lambda *sources, **options: "shipped")
    assert loader.load_build(SPEC) == "shipped"


@pytest.mark.parametrize("cache", ["writable", "read-only"])
def test_a_build_that_the_driver_refuses_is_mended_by_another_toolkit(machine, cache):
    machine.install_toolkit(14)
    for _ in "ab":
        with pytest.raises(RuntimeError, match="version is insufficient"):
            load()
    assert len(machine.builds) == 1
    machine.install_toolkit(13)
    if cache == "read-only":
        machine.make_read_only()
    assert load().release == 13


def test_an_older_build_serves_if_the_driver_refuses_the_newest(machine):
    for release in (13, 14):
        machine.install_toolkit(release)
        loader.load_build(SPEC)
    machine.remove_toolkit()
    assert load().release == 13


@pytest.mark.parametrize(
    ("lack", "cause"),
    [
        (Machine.remove_toolkit, "nvcc was not found"),
        (lambda machine: machine.patch(torch.version, "cuda", None), "a CUDA build of torch"),
        (lambda machine: machine.patch(sys, "platform", "win32"), "Linux only"),
        (lambda machine: machine.patch(sys, "platform", "darwin"), "Linux only"),
    ],
)
def test_where_nothing_can_be_compiled_the_error_says_why(machine, lack, cause):
    lack(machine)
    with pytest.raises(OSError, match=cause):
        load()
    assert machine.builds == [] and not machine.cache.exists()


def test_rocm_reaches_load_inline_with_no_nvcc_and_no_nvidia_target(machine):
    machine.remove_toolkit()
    machine.patch(torch.version, "cuda", None)
    machine.patch(torch.version, "hip", "7.0")
    machine.patch(loader, "current_device", lambda: 0)
    machine.patch(loader, "card_of", lambda device: Card("MI300X", 0, 0))
    loader.load_extension("kernels", "", "// HIP", ["-O3"], capability=90)
    (build,) = machine.builds
    assert (build.cuda, build.extra_cuda_cflags, build.extra_ldflags) == ("// HIP", ["-O3"], [])


@pytest.mark.parametrize(
    ("release", "files", "links", "has_rpath"),
    [
        (13, ["libcudart.so", "libcudart.so.13"], [], False),
        (12, ["libcudart.so", "libcudart.so.12"], [], True),
        (13, ["libcudart.so.13", "libcublas.so.13"], ["libcublas.so", "libcudart.so"], True),
    ],
)
def test_any_toolkits_libraries_are_found(machine, release, files, links, has_rpath):
    machine.install_toolkit(release)
    (libraries := machine.toolkit / "lib").mkdir()
    for name in files:
        (libraries / name).touch()
    before = cpp_extension.CUDA_HOME, os.environ["PATH"]
    load()
    (build,) = machine.builds
    assert (build.home, build.files) == (str(machine.toolkit), links)
    assert build.extra_ldflags == ["-L.", f"-Wl,-rpath,{libraries}"] * has_rpath
    assert (cpp_extension.CUDA_HOME, os.environ["PATH"]) == before


def fail_twice(machine, cause, between=lambda: None, **options):
    """How often it compiles."""
    machine.fail_with(RuntimeError(cause))
    with pytest.raises(RuntimeError, match=cause):
        load()
    between()
    with pytest.raises(RuntimeError, match=cause):
        load(**options)
    return len(machine.builds)


@pytest.mark.parametrize(
    ("cause", "compiles"),
    [
        ("cuda.cu:1: error: expected a semicolon", 1),
        ("#error -- unsupported GNU version", 1),
        ("kernels.so: undefined symbol: _Z1fi", 1),
        ("gcc: fatal error: Killed signal terminated program cc1plus", 2),
        ("nvcc error : 'cicc' died due to signal 9", 2),
        ("fatal error: error writing to main.s: No space left on device", 2),
        ("fatal error: Python.h: No such file or directory", 2),
        ("LLVM ERROR: out of memory", 2),
        ("ninja: build stopped: interrupted by user", 2),
        ("Ninja is required to load", 2),
    ],
)
def test_a_failed_compile_is_repeated_only_if_it_may_pass(machine, cause, compiles):
    assert fail_twice(machine, cause) == compiles


@pytest.mark.parametrize("cure", ["toolkit", "compiler", "variable", "header", "time", "retry"])
def test_a_failed_compile_is_repeated_once_anything_could_cure_it(machine, monkeypatch, cure):
    header, compiler = machine.folder / "broken.h", machine.folder / "compiler"
    header.touch()
    compiler.touch(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    between = {
        "toolkit": lambda: machine.install_toolkit(12),
        "compiler": lambda: os.utime(compiler, (1, 1)),
        "variable": lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "-allow-unsupported-compiler"),
        "header": lambda: os.utime(header, (1, 1)),
        "time": lambda: os.utime(*machine.cache.glob("*/*.failed"), (1, 1)),
        "retry": lambda: None,
    }
    assert fail_twice(machine, f"{header}:1: error: no", between[cure], retry=cure == "retry") == 2


def test_a_compile_shows_its_progress_and_a_load_is_silent(machine, caplog):
    has_ticked = threading.Event()
    machine.patch(progress, "TICK_S", 0.01)

    def notice(record):
        if record.getMessage().startswith("Compiling kernels: "):
            has_ticked.set()
        return True

    machine.patch(logging.getLogger("cholkit"), "filters", [notice])
    machine.while_building = lambda: has_ticked.wait(60)
    load(progress=progress.ticking)
    assert any(
        line.startswith(f"Compiling kernels into {machine.cache}") for line in caplog.messages
    )
    assert any(line.startswith("Compiling kernels: ") for line in caplog.messages)
    assert any(line.startswith("Compiled kernels in ") for line in caplog.messages)
    caplog.clear()
    load(progress=progress.ticking)
    assert caplog.messages == []
