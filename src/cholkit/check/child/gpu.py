"""A stand-in GPU for torch. Its tensors are meta tensors: they have a layout, but no values."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from cholkit.card import card_of_capability
from cholkit.check.child.unknown import NeedsGpu

_CUDA, _META = torch.device("cuda", 0), torch.device("meta")
_PROPERTIES = {"device": _CUDA, "is_cuda": True, "is_meta": False}
_READERS = {"item", "tolist", "numpy", "__bool__", "__int__", "__float__", "__index__"}
_DLPACK_CUDA = 2
# They size grids and buffers, and are the same whichever card is checked.
_NOMINAL = {"multi_processor_count": 128, "total_memory": 2**36, "L2_cache_size": 2**25}


class _MetaAsCuda(TorchFunctionMode):
    invents_values = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        tensor = args[0] if args and isinstance(args[0], torch.Tensor) else None
        if tensor is not None and tensor.is_meta:
            if name == "__get__" and (key := getattr(func.__self__, "__name__", "")) in _PROPERTIES:
                return _PROPERTIES[key]
            if name in _READERS and self.invents_values:
                return func(torch.ones(tensor.shape, dtype=tensor.dtype), *args[1:], **kwargs)
            if name in _READERS:
                raise NeedsGpu("a tensor's values need a GPU")
            if name in _METHODS:
                return _METHODS[name](tensor)
        if tensor is not None and name == "cuda":
            return tensor.to(_META)
        if name == "pin_memory":
            return tensor
        if name == "to":
            args = [_META if _is_cuda(each) else each for each in args]
        if _is_cuda(kwargs.get("device")) or type(kwargs.get("device")) is int:
            kwargs["device"] = _META
        kwargs.pop("pin_memory", None)
        return func(*args, **kwargs)


def _is_cuda(device: object) -> bool:
    return isinstance(device, str | torch.device) and str(device).startswith("cuda")


def _dlpack(tensor: torch.Tensor) -> Any:
    """Memory that is never touched, labelled as the GPU's so that CuTe takes it for global."""
    capsule = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).__dlpack__()
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # In a DLTensor, the device's type follows the pointer to the data.
    address = pointer_of(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
    ctypes.c_int32.from_address(address).value = _DLPACK_CUDA
    return capsule


_METHODS: dict[str, Callable[[torch.Tensor], Any]] = {
    "get_device": lambda _: 0,
    "cpu": lambda tensor: tensor,
    "__dlpack__": _dlpack,
    "__dlpack_device__": lambda _: (_DLPACK_CUDA, 0),
}


@contextmanager
def drawing_inputs() -> Iterator[None]:
    """A board may draw a number, such as a scale, on the GPU. Any will do, so each is 1."""
    _MetaAsCuda.invents_values = True
    try:
        yield
    finally:
        _MetaAsCuda.invents_values = False


def install(name: str, capability: int) -> None:
    """For the rest of this process."""
    major, minor = divmod(capability, 10)
    shared_memory = card_of_capability(capability).shared_memory
    card = SimpleNamespace(name=f"NVIDIA {name}", major=major, minor=minor, warp_size=32)
    vars(card).update(_NOMINAL, shared_memory_per_block_optin=shared_memory)
    queue = SimpleNamespace(cuda_stream=0, synchronize=lambda: None)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": card.name,
        "get_device_properties": card,
        "current_stream": queue,
        "default_stream": queue,
        "is_current_stream_capturing": False,
        **dict.fromkeys(("init", "set_device", "synchronize", "empty_cache")),
    }
    for key, answer in answers.items():
        setattr(torch.cuda, key, _answering(getattr(torch.cuda, key), answer))
    for context in (torch.cuda.device, torch.cuda.device_of):
        _make_idle(context, "__init__", "__enter__", "__exit__")
    vars(torch)["Generator"] = _Generator
    vars(torch)["compile"] = lambda function=None, **_: function or (lambda given: given)
    _MetaAsCuda().__enter__()  # type: ignore[no-untyped-call]


def _answering(real: Callable[..., Any], answer: Any) -> Callable[..., Any]:
    def ask(*arguments: Any, **keywords: Any) -> Any:
        # Torch's own modules would go on to use the GPU that they were told of.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        return real(*arguments, **keywords) if asker.partition(".")[0] == "torch" else answer

    return ask


def _make_idle(kind: type, *methods: str) -> None:
    for method in methods:
        setattr(kind, method, lambda *_, **__: None)


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> "_Generator":
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        super().__init__()
