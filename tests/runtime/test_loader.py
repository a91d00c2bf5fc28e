"""The loader. A stand-in for `load_inline` makes small libraries that really load."""

import builtins
import errno
import functools
import importlib.machinery
import importlib.util
import os
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils import cpp_extension

# `check_device` records each card, and fails as a driver does that is older than the toolkit.
LIBRARY = r"""
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "NAME"};
PyMODINIT_FUNC PyInit_NAME() {
  PyObject *module = PyModule_Create(&definition), *names = PyModule_GetDict(module);
  PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
  const char* code =
      "release, checked = RELEASE, []\n"
      "def check_device(device):\n"
      "    checked.append(device)\n"
      "    if release >= 14: raise RuntimeError('driver version is insufficient')\n";
  return PyRun_String(code, Py_file_input, names, names) ? module : NULL;
}
"""


class Machine:
    """A cache, a toolkit that can be changed, and the builds that were asked for."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.cache, self.patch = folder, folder / "cache", monkeypatch.setattr
        self.builds = []
        self.while_building = lambda: None
        monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(self.cache))
        self.patch("tempfile.tempdir", str(folder))
        self.patch(cpp_extension, "load_inline", self.load_inline)
        self.patch(torch.cuda, "is_available", lambda: False)
        self.install_toolkit(13)

    def install_toolkit(self, release):
        """Always at one path, as when a link to the toolkit is changed."""
        self.release, nvcc = release, self.folder / "toolkit" / "bin" / "nvcc"
        nvcc.parent.mkdir(parents=True, exist_ok=True)
        nvcc.write_text(f"#!/bin/sh\necho release {release}\n")
        nvcc.chmod(0o755)
        self.patch(cpp_extension, "CUDA_HOME", str(nvcc.parents[1]))

    def remove_toolkit(self):
        self.patch(cpp_extension, "CUDA_HOME", None)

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

    def add_cards(self):
        self.patch(torch.cuda, "is_available", lambda: True)
        self.patch(torch.cuda, "current_device", lambda: 0)
        self.patch(torch.cuda, "get_device_capability", lambda: (9, 0))
        card = SimpleNamespace(major=9, minor=0, shared_memory_per_block_optin=232448)
        self.patch(torch.cuda, "get_device_properties", lambda device: card)

    def load_inline(self, name, *sources, build_directory, extra_cuda_cflags, **options):
        library, lock = Path(build_directory, f"{name}.so"), Path(build_directory, "lock")
        self.builds.append(SimpleNamespace(library=library, flags=extra_cuda_cflags))
        lock.touch(exist_ok=False)  # Torch would wait for ever.
        source = LIBRARY.replace("NAME", name).replace("RELEASE", str(self.release))
        compiler = ["g++", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc++", "-"]
        subprocess.run([*compiler, "-o", library], input=source, text=True, check=True)
        self.while_building()
        lock.unlink()
        # A copy is loaded: to damage a library that is mapped would crash the tests.
        copy = self.folder / library.parent.name
        copy.write_bytes(library.read_bytes())
        loader = importlib.machinery.ExtensionFileLoader(name, str(copy))
        return importlib.util.module_from_spec(importlib.util.spec_from_loader(name, loader))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def restart(submission):
    """Forget what a new process would not know."""
    for name in ("load_kernels", "_card", "_temporary_home"):
        getattr(submission, name).cache_clear()
    submission.DISPATCHER.engine_for.cache_clear()
    submission._failed_builds.clear()


@pytest.fixture
def loader(submission, machine):
    restart(submission)
    yield submission
    restart(submission)


def fail(error, *arguments, **options):
    raise error


def test_each_source_card_and_switch_has_one_build(loader, machine, monkeypatch):
    for arguments in [(90,), (100,), (90, "TRACE=1")] * 2:
        loader.build_kernels(*arguments)
    assert [build.flags for build in machine.builds] == [
        loader.nvcc_flags(90),
        loader.nvcc_flags(100),
        [*loader.nvcc_flags(90), "-DTRACE=1"],
    ]
    monkeypatch.setattr(loader, "CUDA_SOURCE", loader.CUDA_SOURCE + "\n")
    loader.build_kernels(90)
    assert len(machine.builds) == 4


DAMAGE = {
    "emptied": lambda library: library.write_bytes(b""),
    "truncated": lambda library: library.write_bytes(library.read_bytes()[:5000]),
    "changed": lambda library: library.write_bytes(library.read_bytes().replace(b"= 13", b"= 99")),
    "removed": Path.unlink,
    "unfinished": lambda library: library.with_name("finished").unlink(),
    "unreadable digest": lambda library: library.with_name("finished").write_bytes(b"\xff"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_library_is_replaced_and_never_loaded(loader, machine, damage):
    loader.build_kernels(90)
    DAMAGE[damage](machine.builds[0].library)
    assert [loader.build_kernels(90).release for _ in "ab"] == [13, 13]
    assert list(machine.cache.glob("*/*/*.so")) == [machine.builds[1].library]


def test_a_killed_build_does_not_block_the_next(loader, machine):
    machine.while_building = functools.partial(fail, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        loader.build_kernels(90)
    machine.while_building = lambda: None
    assert loader.build_kernels(90).release == 13
    assert not machine.builds[0].library.parent.exists()


def build_twice_at_once(loader):
    with ThreadPoolExecutor() as pool:
        return [kernels.release for kernels in pool.map(loader.build_kernels, [90, 90])]


def test_two_builders_share_one_build(loader, machine, monkeypatch):
    both_want_it, flock = threading.Barrier(2, timeout=60), loader.fcntl.flock
    monkeypatch.setattr("fcntl.flock", lambda *lock: (both_want_it.wait(), flock(*lock)))
    assert build_twice_at_once(loader) == [13, 13]
    assert len(machine.builds) == 1


def test_without_flock_builders_keep_apart_and_a_build_is_kept(loader, machine, monkeypatch):
    monkeypatch.setattr("fcntl.flock", functools.partial(fail, OSError(errno.ENOSYS, "no locks")))
    machine.while_building = threading.Barrier(2, timeout=60).wait
    assert build_twice_at_once(loader) == [13, 13]
    assert loader.build_kernels(90).release == 13
    assert len(machine.builds) == 2


@pytest.mark.parametrize("toolkit", ["the same", "another", "none", "no nvcc"])
def test_a_finished_build_loads_from_a_read_only_cache(loader, machine, toolkit):
    loader.build_kernels(90)
    if toolkit == "another":
        machine.install_toolkit(12)
    elif toolkit == "none":
        machine.remove_toolkit()
    elif toolkit == "no nvcc":
        (machine.folder / "toolkit" / "bin" / "nvcc").unlink()
    machine.make_read_only()
    assert loader.build_kernels(90).__spec__.origin == str(machine.builds[0].library)
    assert len(machine.builds) == 1


def test_an_unwritable_cache_gives_way_to_a_temporary_one(loader, machine):
    machine.cache.touch()
    assert [loader.build_kernels(90).release for _ in "ab"] == [13, 13]
    (build,) = machine.builds
    assert build.library.parents[2] == machine.folder


def test_a_new_toolkit_builds_again_and_its_build_outlives_it(loader, machine):
    loader.build_kernels(90)
    machine.install_toolkit(12)
    assert loader.build_kernels(90).release == 12
    machine.remove_toolkit()
    assert loader.build_kernels(90).release == 12


def test_a_toolkit_that_fails_leaves_the_finished_build_in_use(loader, machine):
    loader.build_kernels(90)
    machine.install_toolkit(11)
    machine.while_building = functools.partial(fail, RuntimeError("unsupported architecture"))
    assert loader.build_kernels(90).release == 13


def test_a_server_may_answer_with_a_library_that_it_built_elsewhere(loader, monkeypatch):
    monkeypatch.setattr(cpp_extension, "load_inline", lambda *sources, **options: "shipped")
    assert loader.load_kernels(100) == "shipped"


def test_without_a_gpu_the_import_builds_for_the_board_and_tries_no_card(loader, machine):
    machine.patch(torch.version, "cuda", "13.0")
    loader.compile_ahead()
    assert "-gencode=arch=compute_100a,code=sm_100a" in machine.builds[0].flags
    assert loader.load_kernels(100).checked == []
    assert len(machine.builds) == 1


def is_triton(loader, device, n):
    return loader.DISPATCHER.engine_for(device, 1, n) is loader.factor_blocked


def test_each_card_is_tried_once(loader, machine):
    loader.build_kernels(90)
    machine.add_cards()
    loader.compile_ahead()
    assert not any(is_triton(loader, device, n) for device in (0, 1) for n in (32, 512))
    assert [loader.load_kernels(90, device).checked for device in (0, 1)] == [[0], [1]]
    assert loader.load_kernels(90) is loader.load_kernels(90, 0)


def assert_warns_once_and_triton_serves(loader, cause):
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        loader.compile_ahead()
        assert all(is_triton(loader, device, n) for device in (0, 1) for n in (32, 512, 16384))
        assert loader.load_kernels(90) is None
    assert len(caught) == 1


@pytest.mark.parametrize("cause", ["nvcc was not found", "expected a semicolon", "exit status 1"])
def test_a_failed_build_warns_once_and_triton_serves(loader, machine, cause):
    machine.add_cards()
    error = subprocess.CalledProcessError(1, "c++") if "exit" in cause else RuntimeError(cause)
    machine.while_building = functools.partial(fail, error)
    if "nvcc" in cause:
        machine.remove_toolkit()
    assert_warns_once_and_triton_serves(loader, cause)


@pytest.mark.parametrize("cache", ["writable", "read-only"])
def test_a_build_that_the_driver_refuses_is_mended_by_another_toolkit(loader, machine, cache):
    machine.add_cards()
    machine.install_toolkit(14)
    for _ in "ab":
        assert_warns_once_and_triton_serves(loader, "version is insufficient.*CUDA_HOME")
        restart(loader)
    assert len(machine.builds) == 1

    machine.install_toolkit(13)
    if cache == "read-only":
        machine.make_read_only()
    assert loader.load_kernels(90).release == 13


def test_an_older_build_serves_if_the_driver_refuses_the_newest(loader, machine):
    for release in (13, 14):
        machine.install_toolkit(release)
        loader.build_kernels(90)
    machine.add_cards()
    machine.remove_toolkit()
    assert loader.load_kernels(90).release == 13


def test_rocm_builds_nothing_and_triton_serves(loader, machine):
    machine.add_cards()
    machine.patch(torch.version, "hip", "7.0")
    machine.patch(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=9, minor=4))
    loader.compile_ahead()
    assert is_triton(loader, 0, 16384)
    assert machine.builds == []


def test_torch_builds_a_module_of_any_project_and_builds_it_again_once_damaged(tmp_path):
    bindings = """#include <pybind11/pybind11.h>
        struct Answer {};
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
          pybind11::class_<Answer>(module, "Answer", pybind11::module_local());
          module.attr("answer") = 42;
        }"""
    script = f"""if True:
        from cholkit.loader import load_extension
        print(*(load_extension("other", {bindings!r}, "", []).answer for _ in "ab"))"""
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for _ in "ab":
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd=Path(__file__).parents[2], env=environment
        )
        assert printed == b"42 42\n"
        (library,) = tmp_path.glob("other_*/*/*.so")
        DAMAGE["truncated"](library)
