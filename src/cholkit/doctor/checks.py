"""One check for each thing that building, grading or uploading needs."""

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

from cholkit import __version__
from cholkit.build_commands import host_compiler
from cholkit.prebuilt import KERNELS_PACKAGE
from cholkit.probe import Unavailable, ask, ask_cards, ask_package, older
from cholkit.toolchain import cuda_release, find_ninja, find_toolkit, least_nvcc
from cholkit.upload.client import CLIENT, INSTALL, REGISTER

LEAST_TORCH = "2.11"
LEAST_TRITON = "3.6"
BUILD_TIMEOUT_S = 300

_EXTRA = "install cholkit's extra `linalg` or `eval`"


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


def _newest_card() -> int | None:
    """The capability of the card here that needs the latest nvcc."""
    try:
        cards = [card.replace(".", "") for card in ask_cards("compute_cap")]
    except Unavailable:
        return None
    capabilities = [int(card) for card in cards if card.isdecimal()]
    return max(capabilities, key=lambda card: cuda_release(least_nvcc(card)), default=None)


@functools.cache
def _ask_torch() -> list[str]:
    return ask_package(
        "torch", "torch.__version__", "torch.version.cuda", "torch.cuda.is_available()"
    )


def _nvcc() -> Finding:
    capability, torch_cuda = _newest_card(), None
    with contextlib.suppress(Unavailable):
        torch_cuda = _ask_torch()[1].replace("None", "") or None
    least = least_nvcc(capability)
    remedy = f"install CUDA {least} or later and point CUDA_HOME at it, or unset that and {_EXTRA}"
    if not (toolkit := find_toolkit(capability, torch_cuda)):
        return Finding("no working nvcc was found", remedy)
    found = f"{'.'.join(map(str, toolkit.release))} at {toolkit.nvcc}"
    return Finding(found, remedy if toolkit.release < cuda_release(least) else None)


def _host_compiler() -> Finding:
    try:
        return Finding(ask(*host_compiler(), "--version").splitlines()[0])
    except Unavailable as cause:
        return Finding(str(cause), "install g++; both nvcc and Triton need a host compiler")


def _ninja() -> Finding:
    try:
        return Finding(ask(find_ninja() or "ninja", "--version"))
    except Unavailable as cause:
        return Finding(str(cause), _EXTRA)


def _build() -> Finding:
    command = [sys.executable, "-P", "-m", "cholkit.doctor.trial", str(_newest_card() or 90)]
    try:
        return Finding(ask(*command, timeout_s=BUILD_TIMEOUT_S).splitlines()[-1])
    except Unavailable as cause:
        remedy = f"close the gaps above; for the whole error, run {shlex.join(command)}"
        return Finding(str(cause), remedy)


def _kernels() -> Finding | None:
    """None without the wheel of kernels, which is optional."""
    try:
        version = metadata.version(KERNELS_PACKAGE)
    except metadata.PackageNotFoundError:
        return None
    remedy = f"install the wheel of kernels of cholkit {__version__}; changed kernels are compiled"
    return Finding(f"the wheel of kernels {version}", None if version == __version__ else remedy)


def _torch() -> Finding:
    install = f"`pip install 'torch>={LEAST_TORCH}'`; grading needs it, and building does not"
    try:
        version, cuda, sees_gpu = _ask_torch()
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


CHECKS: dict[str, Callable[[], Finding | None]] = {
    "GPU": _gpu,
    "nvcc": _nvcc,
    "C++": _host_compiler,
    "ninja": _ninja,
    "torch": _torch,
    "Triton": _triton,
    "build": _build,
    "kernels": _kernels,
    "client": _client,
    "login": _login,
}
