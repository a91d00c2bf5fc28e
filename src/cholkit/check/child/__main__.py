"""Imports the staged file, calls it until every kernel is reached, and reports what happens."""

import functools
import importlib
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from cholkit.check.child import calls, cute_kernels, triton_kernels
from cholkit.check.child.extensions import Extensions, MissingFunction
from cholkit.check.child.journal import Journal
from cholkit.check.child.launches import Launches
from cholkit.check.protocol import Event
from cholkit.check.sites import Kind

SEARCH_S = 60  # For all the cases that reach no new kernel.

_HOOK = "_cholkit_check"
_REACHABLE = (Kind.TRITON, Kind.CUTE, Kind.CUDA_TEXT, Kind.LOAD_INLINE)
# Errors that the file's own lines raise on any machine. Others may come of a missing GPU or tool.
_CERTAIN = (NameError, ZeroDivisionError, IndexError)


class Run:
    def __init__(self, staged: Path) -> None:
        self.journal = Journal(staged)
        self.request = self.journal.request
        self.extensions, self.launches = Extensions(self.journal), Launches(self.journal)
        self.module: ModuleType | None = None
        self.has_failed = False

    def check(self) -> None:
        journal, name = self.journal, self.request.name
        journal.doing(f"importing {name}")
        # A package that cannot be imported fails again in the file, which is then reported.
        with suppress(ImportError):
            self._intercept()
        if error := self._attempt("at import", self._import):
            journal.find(f"the import of {name}", "unchecked", error)
            journal.write(Event(obstacle="the import did not finish"))
        elif self.module and self._lacks_kernel():
            journal.find(name, "failed", "has no `custom_kernel`, which the board imports")
        elif self.module:
            journal.find(name, "passed", "imports")
            self._call_as_declared()
            self._call_with_cases()
        self._build_the_rest()
        journal.write(Event(is_last=True))

    def _intercept(self) -> None:
        journal, packages = self.journal, self.journal.survey.packages
        self._redirect_loader()
        if not journal.file.with_name("task.py").exists():  # Files take only annotations from it.
            sys.modules["task"] = task = ModuleType("task")
            vars(task).update(input_t=Any, output_t=Any, TestSpec=dict)
        if "triton" in packages and find_spec("triton"):
            triton_kernels.intercept(self.launches)
        if "cutlass" in packages and find_spec("cutlass"):
            cute_kernels.intercept(self.launches)
        if {"torch", "triton"} & packages or journal.survey.sites or journal.survey.load_build:
            from cholkit.check.child import gpu

            if "cpp_extension" in journal.text:
                self.extensions.intercept_torch()
            gpu.install(self.request.gpu, self.request.capability)

    def _redirect_loader(self) -> None:
        """The staged copy gets another body for the loader's one function, on the same lines."""
        if function := self.journal.survey.load_build:
            sys.modules[_HOOK] = hook = ModuleType(_HOOK)
            vars(hook)["load_build"] = self.extensions.load_build
            lines, first = self.journal.text.split("\n"), function.body[0]
            span = range(first.lineno - 1, function.end_lineno or 0)
            call = f"{' ' * first.col_offset}return __import__({_HOOK!r}).load_build(spec)"
            lines[span.start : span.stop] = [call, *[""] * (len(span) - 1)]
            self.journal.file.write_text("\n".join(lines), "utf-8")

    def _import(self) -> None:
        self.module = importlib.import_module(self.journal.file.stem)

    def _lacks_kernel(self) -> bool:
        """Some boards call other functions, so the problem's files must ask for this one."""
        file = self.journal.file
        others = (path for path in file.parent.glob("*.py") if path != file)
        is_wanted = any(b"from submission import custom_kernel" in p.read_bytes() for p in others)
        return is_wanted and not hasattr(self.module, "custom_kernel")

    def _attempt(self, occasion: str, call: Callable[[], object]) -> str | None:
        """Reports what the call compiled, and its failure if that is certain. Returns any other."""
        raised = None
        try:
            call()
        except BaseException as error:  # The file may raise anything, SystemExit included.
            raised = error
        is_reported = self.launches.report(occasion, raised)
        if raised is None:
            return None
        if not is_reported:
            cause = self.journal.describe(raised)
            if not self._is_certain(raised):
                return cause
            self.journal.find(self.request.name, "failed", f"fails {occasion}: {cause}")
        self.journal.write(Event(obstacle="an earlier failure ended the call"))
        self.has_failed = True
        return None

    def _is_certain(self, error: BaseException) -> bool:
        packages = self.journal.survey.packages
        last = traceback.extract_tb(error.__traceback__)[-1]
        is_own = last.filename == str(self.journal.file) and isinstance(error, _CERTAIN)
        # A file that bears with a missing package may lack the names that it would have brought.
        has_packages = all(name in sys.modules or find_spec(name) for name in packages)
        is_missing = isinstance(error, MissingFunction | calls.BadSignature)
        return (is_own and has_packages) or is_missing or _asks_task_in_vain(error)

    def _call_as_declared(self) -> None:
        for name, signature in (self.request.signatures or {}).items():
            self.journal.doing(f"calling {name}")
            call = functools.partial(calls.call_as_declared, self.journal.file, name, signature)
            if error := self._attempt(f"as signatures.{name} declares", call):
                self.journal.find(f"signatures.{name}", "unchecked", error)

    def _call_with_cases(self) -> None:
        """The first case, and then others for as long as some kernel has not been reached."""
        survey = self.journal.survey  # It misses a kernel made without the usual decorator.
        if not (survey.sites or "triton" in survey.packages or self.extensions.any_built):
            return
        journal, fruitless_s = self.journal, 0.0
        for label, case in calls.distinct_cases(self.request.cases):
            journal.doing(f"calling custom_kernel with {label}")
            start, before = time.monotonic(), journal.pending(*_REACHABLE)
            call = functools.partial(calls.call_with_case, self.module, case)
            if error := self._attempt(f"with {label}", call):
                cause = f"no case led to it, and the one with {label} stopped at {error}"
                journal.write(Event(obstacle=cause))
            self.launches.repeats = False
            if self.has_failed or not (after := journal.pending(*_REACHABLE)):
                return
            fruitless_s += (time.monotonic() - start) * (after == before)
            if fruitless_s > SEARCH_S:
                journal.write(Event(obstacle=f"{SEARCH_S} s of cases did not lead to it"))
                return

    def _build_the_rest(self) -> None:
        sites = self.journal.pending(Kind.LOAD_INLINE)
        # Where a file has several builds, one that no call reached may be for another card.
        if len(sites) > 1 or self.extensions.any_built:
            self.extensions.failure = "warning"
        for site in sites:
            with suppress(Exception):  # It is then reported as not reached.
                calls.call_load_inline(self.journal.file, site)
        self.extensions.failure = "failed"
        self.extensions.check_unloaded()


def _asks_task_in_vain(error: BaseException) -> bool:
    """The staged task.py is the server's, so a name that it lacks is missing there too."""
    if not hasattr(task := sys.modules.get("task"), "__file__"):  # Our stand-in has none.
        return False
    if isinstance(error, AttributeError):
        return error.obj is task
    return isinstance(error, ImportError) and error.name == "task"


if __name__ == "__main__":
    Run(Path.cwd()).check()
    os._exit(0)  # The file's threads and exit handlers may wait for a GPU.
