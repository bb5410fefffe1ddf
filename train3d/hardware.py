"""Choosing the device and the precision, and saying what was used."""

import ctypes
import platform

import torch

from gazerig.synth import InputError
from gazerig.train3d.config import Training
from gazerig.train3d.network import GazeNetwork

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def pick_device(config: Training) -> torch.device:
    has_gpu = torch.cuda.is_available()
    if config.device == "cuda" and not has_gpu:
        raise InputError('train.device: torch finds no CUDA GPU here; use "auto" or "cpu"')
    return torch.device("cuda" if has_gpu and config.device != "cpu" else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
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
    network.trains_in_bfloat16 = wanted[config.precision]
    worth_compiling = device.type == "cuda" and network.config.trunk == "resnet18"
    if worth_compiling if config.compile is None else config.compile:
        network.eye_trunk.compile()
        network.face_trunk.compile()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())
