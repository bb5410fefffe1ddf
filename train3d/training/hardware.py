"""Choosing the device and the precision, and saying what was used."""

import ctypes
import platform
import re

import torch
from torch import nn

from gazerig.common.errors import InputError
from gazerig.train3d.config import Training
from gazerig.train3d.network import GazeNetwork

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ARCHITECTURE = re.compile(r"(sm|compute)_(\d+)(\d)([a-z]?)")


def supported_gpus() -> list[int]:
    """The indices of those that this build of torch can run on."""
    # torch counts a GPU even if its driver is too old to start.
    if torch.backends.cuda.is_built() and not torch.cuda.is_available():
        return []
    return [index for index in range(torch.cuda.device_count()) if _has_code_for(index)]


def _has_code_for(index: int) -> bool:
    built = [found for name in torch.cuda.get_arch_list() if (found := ARCHITECTURE.match(name))]
    if not built:  # no NVIDIA build, so there is nothing to compare
        return True
    capability = torch.cuda.get_device_capability(index)
    for kind, major, minor, variant in (found.groups() for found in built):
        oldest = int(major), int(minor)
        # Machine code runs within its generation. PTX ("compute") is compiled for any later one.
        reaches = capability[0] == oldest[0] or (kind == "compute" and not variant)
        if capability == oldest or (capability > oldest and reaches and variant != "a"):
            return True
    return False


def pick_device(config: Training) -> torch.device:
    if config.device == "cpu":
        return torch.device("cpu")
    if gpus := supported_gpus():
        all_supported = len(gpus) == torch.cuda.device_count()
        return torch.device("cuda") if all_supported else torch.device("cuda", gpus[0])
    if config.device == "auto":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError('train.device: torch finds no CUDA GPU here; use "auto" or "cpu"')
    major, minor = torch.cuda.get_device_capability(0)
    raise InputError(
        f"train.device: this torch has no code for the GPU, which is sm_{major}{minor}, but only "
        f'for {", ".join(torch.cuda.get_arch_list())}; install a build that has, or use "cpu"'
    )


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def keep_freed_memory() -> None:
    """By default glibc hands each large tensor back, and faults it in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)


def speed_up(network: GazeNetwork, config: Training, device: torch.device) -> None:
    keep_freed_memory()
    wanted = {"auto": has_bfloat16(device), "bfloat16": True, "float32": False}
    is_unsafe = device.type == "cpu" and _strides_over_one_cell(network)
    network.trains_in_bfloat16 = wanted[config.precision] and not is_unsafe
    worth_compiling = device.type == "cuda" and network.config.trunk == "resnet18"
    if worth_compiling if config.compile is None else config.compile:
        network.compile_trunks()


@torch.no_grad()
def _strides_over_one_cell(network: GazeNetwork) -> bool:
    """On a CPU, torch 2.13 gives such a convolution wild gradients in bfloat16."""
    sizes: list[torch.Size] = []
    strided = [m for m in network.modules() if isinstance(m, nn.Conv2d) and max(m.stride) > 1]
    hooks = [
        m.register_forward_pre_hook(lambda _, seen: sizes.append(seen[0].shape[2:]))
        for m in strided
    ]
    network.eval()
    for trunk, size_px in (
        (network.eye_trunk, network.config.eye_px),
        (network.face_trunk, network.config.face_px),
    ):
        trunk(torch.zeros(2, 1, *size_px[::-1]))
    network.train()
    for hook in hooks:
        hook.remove()
    return (1, 1) in sizes


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())
