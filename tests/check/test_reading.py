"""Reading flags, symbols and the file itself, with no compiler."""

import pytest

from cholkit.check.child import native
from cholkit.check.child.cache import MAX_ENTRIES, Cache, Compiled, change_times
from cholkit.check.child.targets import best_target, for_card, targets_of
from cholkit.check.sites import Survey


@pytest.mark.parametrize(
    ("flags", "capability", "expected"),
    [
        ("-gencode=arch=compute_100a,code=sm_100a", 90, None),
        ("-gencode arch=compute_80,code=sm_80", 90, None),
        ("-gencode arch=compute_80,code=sm_80", 89, "sm_80"),
        ("--generate-code=arch=compute_80,code=[sm_80,compute_80]", 90, "compute_80"),
        ("-arch=sm_80", 90, "compute_80"),
        ("-arch=compute_80 -code=sm_80", 90, None),
        ("--gpu-architecture sm_90a", 100, None),
        ("-arch=sm_100f", 103, "sm_100f"),
        ("-arch=sm_100f", 120, None),
        ("-arch=sm_89", 80, None),
        ("-gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_100,code=sm_100", 90, "sm_90"),
        ("-O3 -arch=native", 89, "sm_89"),
    ],
)
def test_the_code_that_a_card_would_run(flags, capability, expected):
    assert best_target(targets_of(for_card(flags.split(), capability)), capability) == expected


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("c10::cuda::c10_cuda_check_implementation(int, char const*)", True),
        ("cublasSgemm_v2", True),
        ("cuTensorMapEncodeTiled", True),
        ("cumsum(at::Tensor)", False),
        ("at::Tensor run<c10::cuda::Tag>(c10::cuda::CUDAGuard)", False),
        ("__half* at::TensorBase::data_ptr<__half>() const", False),
    ],
)
def test_symbols_that_the_server_may_have(monkeypatch, tmp_path, symbol, expected):
    monkeypatch.setattr(native, "torch_folder", lambda: tmp_path)
    assert native._may_be_the_servers(symbol) == expected


def test_every_kind_of_gpu_code_is_found_under_any_alias():
    text = '''"""Not __global__ {code}."""
import helion, torch, cutlass.cute as c
from triton import jit as j
from torch.utils import cpp_extension as e
@j
def part(): ...
@j(debug=True)
def whole(): part()
class A:
    @c.kernel
    def k(self): ...
def later():
    @helion.kernel()
    def h(): ...
    return e.load_inline("m", "", "__global__ void k() {}"), torch.compile(h)
'''
    assert sorted(site.describe("f") for site in Survey(text).sites) == [
        "the CUDA text at f:15",
        "the CuTe kernel A.k at f:10",
        "the Helion kernel later.<locals>.h at f:13",
        "the Triton kernel whole at f:7",
        "the call of load_inline at f:15",
        "the use of torch.compile at f:15",
    ]


def test_the_cache_forgets_damaged_and_old_entries(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    cache, header = Cache(tmp_path / "cache"), tmp_path / "a.h"
    header.touch()
    cache.put("key", Compiled(log="", product=b"\xff", inputs=change_times([str(header)])))
    assert cache.get("key").product == b"\xff"
    next((tmp_path / "cache").iterdir()).write_text("{")
    assert cache.get("key") is None
    for key in range(MAX_ENTRIES + 2):
        cache.put(key, Compiled(log=""))
    assert len(list((tmp_path / "cache").iterdir())) == MAX_ENTRIES
