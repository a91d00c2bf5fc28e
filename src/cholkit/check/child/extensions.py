"""Checks each extension that the file builds, and gives the file a stand-in for its module."""

import inspect
import os
import re
import shlex
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

from cholkit.build_spec import TORCH_CPP_HEADERS, TORCH_CUDA_HEADERS, BuildSpec
from cholkit.check.child.cache import Cache
from cholkit.check.child.diagnostics import kernels_in
from cholkit.check.child.journal import Journal
from cholkit.check.child.native import Broken, Lacking, NativeBuild
from cholkit.check.child.targets import best_target, for_card, targets_of
from cholkit.check.child.unknown import NeedsGpu, Unknown
from cholkit.check.protocol import Text
from cholkit.check.report import Status
from cholkit.check.sites import Kind, Site
from cholkit.toolchain import NO_NVCC, find_toolkit

_USES_TORCH = re.compile(r"\b(torch::|at::|c10::|py::|TORCH_|PYBIND11_)")
_PLACEHOLDER = re.compile(r"[$@]|%[(sd]|\{\w*\}|[A-Z]{3}")


class MissingFunction(AttributeError):
    """The file asks a module that was built for a name that it lacks."""


class StandIn:
    """It has the module's names, but runs no function. With no module, it has every name."""

    def __init__(self, subject: str, module: ModuleType | None) -> None:
        self.__subject, self.__module = subject, module

    def __getattr__(self, name: str) -> Any:
        if self.__module is not None or name.startswith("__"):
            if not hasattr(self.__module, name):
                raise MissingFunction(f"the module of {self.__subject} has no `{name}`")
            if not callable(value := getattr(self.__module, name)):
                return value

        return lambda *_, **__: Unknown(name)


class Extensions:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._request = journal, journal.request
        self._built: dict[str, StandIn] = {}
        self._cuda_texts: list[str] = []
        self.failure: Status = "failed"

    @property
    def any_built(self) -> bool:
        return bool(self._built)

    def load_build(self, spec: Any) -> Any:
        """In place of the function of that name in cholkit's loader."""
        own = BuildSpec(**{k: v for k, v in spec._asdict().items() if k in BuildSpec._fields})
        # The loader adds to the name, so a module that spells out its own cannot be imported.
        module = self._check(own._replace(name=f"{own.name}_check"), own.is_python_module())
        return module if own.is_python_module() else __import__("torch").ops

    def intercept_torch(self) -> None:
        """Torch still writes the sources and their bindings. Only its build is replaced."""
        from torch.utils import cpp_extension

        signature = inspect.signature(cpp_extension._jit_compile)

        def build(*arguments: Any, **keywords: Any) -> Any:
            given = signature.bind(*arguments, **keywords).arguments
            stack = traceback.extract_stack()
            lines = {frame.lineno for frame in stack if frame.filename == str(self._journal.file)}
            self._journal.cover(Kind.LOAD_INLINE, lambda site: _holds(site, lines))
            if os.environ.get("TORCH_CUDA_ARCH_LIST"):  # The file has named its cards there.
                flags = list(given["extra_cuda_cflags"] or ())
                given["extra_cuda_cflags"] = flags + cpp_extension._get_cuda_arch_flags(flags)
            module = self._check(self._spec_of(given), given["is_python_module"])
            return module if given["is_python_module"] else None

        vars(cpp_extension)["_jit_compile"] = build
        # A CPU build of torch looks for no toolkit, and a file may give up on seeing none.
        if toolkit := find_toolkit(self._request.capability):
            cpp_extension.CUDA_HOME = str(toolkit.home)

    def _spec_of(self, given: dict[str, Any]) -> BuildSpec:
        def listed(key: str) -> list[str]:
            return list(map(str, given[key] or ()))

        files = list(map(Path, listed("sources")))
        cpp = [path.read_text("utf-8") for path in files if path.suffix != ".cu"]
        cuda = [path.read_text("utf-8") for path in files if path.suffix == ".cu"]
        if len(cpp) > 1 or len(cuda) > 1:
            raise NeedsGpu("a build from several files is not followed")
        folders = [Path(path).absolute() for path in listed("extra_include_paths")]
        includes = [shlex.quote(f"-I{folder}") for folder in folders]
        return BuildSpec(
            given["name"],
            "".join(cpp),
            "".join(cuda),
            cuda_flags=[*includes, *listed("extra_cuda_cflags")],
            link_flags=listed("extra_ldflags"),
            capability=self._request.capability,
            cpp_flags=[*includes, *listed("extra_cflags")],
        )

    def check_unloaded(self) -> None:
        """The project's extensions that the file has not built by itself."""
        for extension in self._request.extensions:
            spec = extension.spec
            if any(spec.cuda_source.strip() in text for text in self._cuda_texts):
                continue
            if extension.has_loader:
                self.load_build(spec)
                continue
            # Torch's headers take most of a minute, so they are left out unless they are needed.
            cpp, cuda = spec.cpp_source, spec.cuda_source
            cpp = TORCH_CPP_HEADERS + cpp if _USES_TORCH.search(cpp) else cpp
            cuda = (
                TORCH_CUDA_HEADERS if _USES_TORCH.search(cuda) else "#include <cuda.h>\n"
            ) + cuda
            self._check(spec._replace(cpp_source=cpp, cuda_source=cuda), None)

    def _check(self, spec: BuildSpec, is_module: bool | None) -> StandIn:
        """`is_module` is None where the call that would load it is not known."""
        spec = spec._replace(cuda_flags=for_card(spec.cuda_flags, self._request.capability))
        if (key := spec.digest()) not in self._built:
            self._cuda_texts.append(cuda := spec.texts()[1])
            declared = self._request.extensions
            own = (each.subject for each in declared if each.spec.cuda_source.strip() in cuda)
            subject = next(own, f"the extension {spec.name.removesuffix('_check')}")
            self._built[key] = StandIn(subject, self._build(subject, spec, is_module))
            self._journal.cover(Kind.CUDA_TEXT, lambda site: _went_into(site, cuda))
        return self._built[key]

    def _build(self, subject: str, spec: BuildSpec, is_module: bool | None) -> ModuleType | None:
        journal, gpu = self._journal, self._request.gpu
        journal.doing(f"compiling {subject}")
        has_compiled = not spec.cuda_source
        try:
            target = self._target(spec)
            if not (toolkit := find_toolkit(self._request.capability)):
                raise Lacking(NO_NVCC)
            folder = Path(tempfile.mkdtemp(dir=journal.file.parent.parent))
            build = NativeBuild(spec, toolkit, folder, Cache(self._request.cache), self._texts())
            with ThreadPoolExecutor(1) as pool:
                bindings = pool.submit(build.compile_cpp)
                try:
                    log = build.compile_cuda()
                except Lacking:
                    bindings.result()  # They may be wrong, whatever this machine lacks.
                    raise
                if target and not target.startswith("sm"):
                    cause = f"its flags make no code for {gpu}, whose driver must compile {target}"
                    journal.find(subject, "unchecked", f"{cause} at the first launch")
                elif not has_compiled:
                    journal.find(subject, "passed", f"compiles for {gpu}", kernels_in(log, target))
                has_compiled = True
                bindings.result()
            journal.doing(f"linking and importing {subject}")
            return self._load(subject, build, is_module)
        except Broken as error:
            journal.find(subject, self.failure, str(error))
        except ValueError as error:  # A flag has a quote with no partner.
            journal.find(subject, self.failure, f"cannot be built: {error}")
        except Lacking as error:
            if has_compiled:
                journal.find(f"the import of {subject}", "unchecked", str(error))
            elif self._request.needs_nvcc:
                journal.find(subject, self.failure, f"cannot be compiled here: {error}")
            else:
                journal.find(subject, "unchecked", str(error))
        return None

    def _target(self, spec: BuildSpec) -> str | None:
        flags, capability = spec.nvcc_flags(), self._request.capability
        if not spec.cuda_source:
            return None
        targets = targets_of(flags)
        if not (target := best_target(targets, capability)):
            named = ", ".join(targets) or "no target"
            card = f"{self._request.gpu} is sm_{capability}"
            raise Broken(f"is built for another card: its flags name {named}, and {card}")
        return target

    def _load(self, subject: str, build: NativeBuild, is_module: bool | None) -> ModuleType | None:
        journal = self._journal
        if left := build.link():
            listed = ", ".join(name.partition("(")[0] for name in left[:3]) + ", ..." * (
                len(left) > 3
            )
            cause = f"they are left to libraries that the server's torch may load: {listed}"
            journal.find(f"the linking of {subject}'s calls", "unchecked", cause)
        if is_module is None:
            raise Lacking("it links, but the call that loads it was not reached")
        module = build.load(is_module)
        names = [name for name in dir(module) if not name.startswith("__")]
        if module and not names and "TORCH_LIBRARY" not in "".join(build.spec.texts()):
            journal.find(subject, "warning", "has a module that holds nothing")
        else:
            journal.find(subject, "passed", f"links and {'imports' if module else 'loads'}")
        return module

    def _texts(self) -> list[Text]:
        name = self._request.name
        strings = [
            Text(text=text, origins=[f"{name}:{node.lineno + n}" for n in range(breaks + 1)])
            for text, node in self._journal.survey.strings
            # An escape that adds or hides a line break would shift the lines.
            if (breaks := text.count("\n")) and node.lineno + breaks == node.end_lineno
        ]
        return [*strings, *(text for each in self._request.extensions for text in each.texts)]


def _holds(site: Site, lines: set[int | None]) -> bool:
    return not lines.isdisjoint(range(site.line, (site.node.end_lineno or site.line) + 1))


def _went_into(site: Site, cuda: str) -> bool:
    """A text may be a template, so lines with a placeholder need not be there as they are."""
    text = str(getattr(site.node, "value", ""))
    if text.strip() in cuda:
        return True
    plain = text.replace("{{", "{").replace("}}", "}")
    lines, given = ({line.strip() for line in each.split("\n")} for each in (plain, cuda))
    return all(_PLACEHOLDER.search(line) for line in lines - given) and len(lines & given) > 2
