"""One check for each thing that building, grading or uploading needs."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from cholkit.paths import nvcc_path
from cholkit.probe import (
    Unavailable,
    ask,
    ask_cards,
    ask_package,
    nvcc_release,
    older,
    release_numbers,
)
from cholkit.upload.client import CLIENT, INSTALL, REGISTER

LEAST_NVCC = "12.8"
# By compute capability, for the cards that nvcc learnt of later. 10.3 is the B300's.
LEAST_NVCC_OF_CARD = {"10.3": "12.9", "11.0": "13.0"}
LEAST_TORCH = "2.11"
LEAST_TRITON = "3.6"

_FALLBACK = "until then the slower Triton engine serves"


@dataclass(frozen=True)
class Finding:
    found: str
    remedy: str | None = None  # None when nothing is lacking


def _gpu() -> Finding:
    try:
        cards = ask_cards("name,memory.total")
    except Unavailable as cause:
        remedy = "timing needs an NVIDIA GPU and its driver; building and uploading need neither"
        return Finding(str(cause), remedy)
    return Finding("; ".join(cards))


def _least_nvcc() -> str:
    """The oldest release that compiles for every card of this machine."""
    try:
        cards = ask_cards("compute_cap")
    except Unavailable:
        return LEAST_NVCC
    return max((LEAST_NVCC_OF_CARD.get(card, LEAST_NVCC) for card in cards), key=release_numbers)


def _nvcc() -> Finding:
    least = _least_nvcc()
    remedy = f"install CUDA {least} or later and point CUDA_HOME at it; {_FALLBACK}"
    nvcc = nvcc_path()
    try:
        release = nvcc_release(nvcc)
    except Unavailable as cause:
        return Finding(str(cause), remedy)
    return Finding(f"{release} at {nvcc}", remedy if older(release, least) else None)


def _host_compiler() -> Finding:
    compiler = os.environ.get("CXX", "").split() or ["c++"]
    try:
        return Finding(ask(*compiler, "--version").splitlines()[0])
    except Unavailable as cause:
        return Finding(str(cause), "install g++; both nvcc and Triton need a host compiler")


def _ninja() -> Finding:
    try:
        return Finding(ask("ninja", "--version"))
    except Unavailable as cause:
        scripts = Path(sys.executable).parent
        step = f"put {scripts} on PATH" if (scripts / "ninja").exists() else "`pip install ninja`"
        return Finding(str(cause), f"{step}; {_FALLBACK}")


def _torch() -> Finding:
    install = f"`pip install 'torch>={LEAST_TORCH}'`; grading needs it, and building does not"
    try:
        version, cuda, sees_gpu = ask_package(
            "torch", "torch.__version__", "torch.version.cuda", "torch.cuda.is_available()"
        )
    except Unavailable as cause:
        return Finding(str(cause), install)
    if older(version, LEAST_TORCH):
        return Finding(version, install)
    if cuda == "None":
        return Finding(f"{version}, without CUDA", "to use a GPU, install a CUDA build of torch")
    if sees_gpu != "True":
        remedy = f"check CUDA_VISIBLE_DEVICES, and that the driver supports CUDA {cuda}"
        return Finding(f"{version}, for CUDA {cuda}, sees no GPU", remedy)
    return Finding(f"{version}, for CUDA {cuda}")


def _triton() -> Finding:
    install = f"`pip install 'triton>={LEAST_TRITON}'`, on Linux; the submission imports it"
    try:
        (version,) = ask_package("triton", "triton.__version__")
    except Unavailable as cause:
        return Finding(str(cause), install)
    return Finding(version, install if older(version, LEAST_TRITON) else None)


def _bundler() -> Finding:
    packages = ("black", "jinja2", "kernelguard", "libcst", "pydantic")
    if missing := [name for name in packages if not find_spec(name)]:
        remedy = "reinstall cholkit with pip, or run `make submission`; grading works without them"
        return Finding(f"lacks {', '.join(missing)}", remedy)
    return Finding(", ".join(packages))


def _client() -> Finding:
    try:
        return Finding(ask(CLIENT, "--version"))
    except Unavailable as cause:
        return Finding(str(cause), f"to upload, {INSTALL}")


def _login() -> Finding:
    # The file holds a secret, so it is never opened.
    if os.path.isfile(os.path.expanduser("~/.popcorn.yaml")):
        return Finding("~/.popcorn.yaml exists")
    return Finding("~/.popcorn.yaml was not found", f"to upload, {REGISTER}")


CHECKS: dict[str, Callable[[], Finding]] = {
    "GPU": _gpu,
    "nvcc": _nvcc,
    "C++": _host_compiler,
    "ninja": _ninja,
    "torch": _torch,
    "Triton": _triton,
    "bundler": _bundler,
    "client": _client,
    "login": _login,
}
