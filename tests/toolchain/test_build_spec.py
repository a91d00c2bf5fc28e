import pytest

from cholkit.build_spec import TORCH_CPP_HEADERS, TORCH_CUDA_HEADERS, BuildSpec
from cholkit.card import gencode_flag

BIND_F = 'm.def("f", torch::wrap_pybind_function(f), "f");'


@pytest.mark.parametrize(
    ("flags", "is_named"),
    [
        (["-arch=sm_80"], True),
        (["-O3 -arch sm_80"], True),
        (["--gpu-architecture=sm_80"], True),
        (["--generate-code", "arch=compute_80,code=sm_80"], True),
        (["-Xcompiler=-march=native", "-I/research"], False),
    ],
)
def test_the_target_is_added_unless_the_flags_name_one(flags, is_named):
    added = [] if is_named else [gencode_flag(90)]
    assert BuildSpec("k", "", "", flags, capability=90).nvcc_flags() == flags + added


def test_without_functions_nothing_is_added():
    assert BuildSpec("k", "one", "two").texts() == ("one", "two")


def test_declared_functions_get_the_text_that_load_inline_writes():
    cpp, cuda = "at::Tensor f();", "at::Tensor f() { return {}; }"
    module = f"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{BIND_F}\n}}"
    assert BuildSpec("k", cpp, cuda, functions=["f"]).texts() == (
        TORCH_CPP_HEADERS + cpp + module,
        TORCH_CUDA_HEADERS + cuda,
    )


@pytest.mark.parametrize("cpp", ["", "// f is in the CUDA text", 'auto name = "f";'])
def test_an_undeclared_function_is_bound_where_it_is_defined(cpp):
    texts = BuildSpec("k", cpp, "at::Tensor f() { return {}; }", functions=["f"]).texts()
    assert [BIND_F in text for text in texts] == [False, True]
    assert "".join(texts).count("PYBIND11_MODULE") == 1


@pytest.mark.parametrize(
    ("cuda", "with_torch"),
    [
        ("void f(int at) {}  // Unlike torch::mm.", False),
        ("void f() { TORCH_CHECK(true); }", True),
        ("using namespace at; void f(Tensor) {}", True),
        ("#include <ATen/ATen.h>\nvoid f() {}", True),
        ('#include "torch/types.h"\nvoid f() {}', True),
    ],
)
def test_torchs_headers_are_added_only_for_code_that_names_torch(cuda, with_torch):
    text = BuildSpec("k", "", cuda, functions=["f"]).texts()[1]
    assert text.startswith(TORCH_CUDA_HEADERS) == with_torch


@pytest.mark.parametrize(
    ("cpp", "is_module"),
    [
        ("TORCH_LIBRARY(mine, m) {}", False),
        ("TORCH_LIBRARY(mine, m) {}  // No PYBIND11_MODULE.", False),
        ("TORCH_LIBRARY(mine, m) {} PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {}", True),
        ('#include "bindings.cpp"  // Not TORCH_LIBRARY.', True),
    ],
)
def test_operators_need_no_module(cpp, is_module):
    assert BuildSpec("k", cpp, "").is_python_module() == is_module
