"""What to compile for one extension: at first use, ahead of time, in a check or for a wheel."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from cholkit.card import gencode_flag

# What `load_inline` puts ahead of each text.
TORCH_CPP_HEADERS = "#include <torch/extension.h>\n"
TORCH_CUDA_HEADERS = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n"

# The part of torch/extension.h that a binding needs. The rest would double nvcc's time.
_TORCH_BINDING_HEADERS = (
    "#include <torch/csrc/Exceptions.h>\n#include <torch/csrc/utils/pybind.h>\n"
)
_PYBIND_HEADERS = "#include <pybind11/pybind11.h>\n#include <pybind11/stl.h>\n"
_BIND_CUDA_FUNCTIONS = "void cholkit_bind_cuda_functions(pybind11::module_& m)"
_TORCH_NAME = r"\b(torch|ATen|c10|Tensor|(at|py)\s*::|(TORCH|AT|C10)_\w+)\b"
_COMMENT_OR_STRING = r'(?s)//[^\n]*|/\*.*?\*/|"(\\.|[^"\\\n])*"'


class BuildSpec(NamedTuple):
    name: str
    cpp_source: str
    cuda_source: str
    cuda_flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    functions: Sequence[str] = ()  # Bound by name, in place of a module definition.
    capability: int | None = None  # The target, unless the flags name one.
    cpp_flags: Sequence[str] = ()

    def nvcc_flags(self) -> list[str]:
        """Without a target torch would ask a GPU, and the server may build where there is none."""
        if not self.capability or names_a_target(self.cuda_flags):
            return list(self.cuda_flags)
        return [*self.cuda_flags, gencode_flag(self.capability)]

    def host_flags(self) -> list[str]:
        includes = [flag for flag in self.cuda_flags if flag.startswith("-I")]
        return ["-O2", *includes, *self.cpp_flags]

    def is_python_module(self) -> bool:
        """False if it only registers operators with torch."""
        code = _without_comments(self.cpp_source) + _without_comments(self.cuda_source)
        has_module = self.functions or re.search(r"PYBIND11_MODULE|PyInit_|PyMODINIT_FUNC", code)
        return bool(has_module) or "TORCH_LIBRARY" not in code

    def texts(self) -> tuple[str, str]:
        """The C++ and the CUDA that the compilers get."""
        cpp, cuda = self.cpp_source, self.cuda_source
        if not self.functions:
            return cpp, cuda
        cpp_code, cuda_code = _without_comments(cpp), _without_comments(cuda)
        # A function that only the CUDA text declares is bound there, where its types are known.
        only_cuda = set(re.findall(r"\w+", cuda_code)) - set(re.findall(r"\w+", cpp_code))
        in_cuda = [name for name in self.functions if name in only_cuda or not cpp]
        in_cpp = [name for name in self.functions if name not in in_cuda]
        # Torch's headers take most of a minute, so texts that name nothing of torch's go without.
        with_torch = bool(re.search(_TORCH_NAME, cpp_code + cuda_code))
        cpp_headers = TORCH_CPP_HEADERS if with_torch else _PYBIND_HEADERS
        cuda_headers = TORCH_CUDA_HEADERS if with_torch else "#include <cuda.h>\n"
        if not in_cuda:
            cpp += module_definition(pybind_lines(in_cpp, with_torch))
            return cpp_headers + cpp, cuda and cuda_headers + cuda
        cuda = cuda_headers + (_TORCH_BINDING_HEADERS if with_torch else _PYBIND_HEADERS) + cuda
        if not cpp:
            return "", cuda + module_definition(pybind_lines(in_cuda, with_torch))
        cuda += f"\n{_BIND_CUDA_FUNCTIONS} {{\n{pybind_lines(in_cuda, with_torch)}}}"
        body = pybind_lines(in_cpp, with_torch) + "cholkit_bind_cuda_functions(m);\n"
        return f"{cpp_headers}{cpp}\n{_BIND_CUDA_FUNCTIONS};{module_definition(body)}", cuda

    def digest(self, *environment: str) -> str:
        """Changes with anything that the compilers get, and with `environment`."""
        flags = self.nvcc_flags(), self.host_flags(), list(self.link_flags)
        return short_digest(ascii((self.name, self.texts(), flags, environment)).encode())


def names_a_target(cuda_flags: Sequence[str]) -> bool:
    return bool(re.search(r"(^|\s)--?(arch|gencode|generate-code|gpu-arch)", " ".join(cuda_flags)))


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def pybind_lines(functions: Sequence[str], with_torch: bool) -> str:
    """Torch's wrapper turns its C++ errors and warnings into Python's."""
    wrap = "torch::wrap_pybind_function" if with_torch else ""
    return "".join(f'm.def("{name}", {wrap}({name}), "{name}");\n' for name in functions)


def module_definition(body: str) -> str:
    return f"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{body}}}"


def _without_comments(text: str) -> str:
    """Without comments and strings, but with the names of included files."""
    return re.sub(rf'{_COMMENT_OR_STRING}|(?P<kept>#\s*include\s*".*?")', r"\g<kept> ", text) + "\n"
