"""Asks the CUDA driver itself, which is quick and holds for any library."""

from __future__ import annotations

import ctypes
import os
from typing import TypedDict

_NAME_BYTES, _UUID_BYTES = 256, 16


class Gpu(TypedDict):
    model: str
    uuid: str  # the same in every job, whereas a batch system numbers each job's GPUs from 0


def visible_gpus() -> dict[str, Gpu]:
    """Returns each GPU, by the value of CUDA_VISIBLE_DEVICES that selects it."""
    driver, count = _driver(), ctypes.c_int(0)
    if not driver or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return {}
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    gpus = {}
    for index in range(count.value):
        name, uuid = (ctypes.create_string_buffer(size) for size in (_NAME_BYTES, _UUID_BYTES))
        driver.cuDeviceGetName(name, _NAME_BYTES, _handle(driver, index))
        driver.cuDeviceGetUuid_v2(uuid, _handle(driver, index))  # v2 tells MIG instances apart
        selector = listed[index].strip() if listed[0] else str(index)
        gpus[selector] = Gpu(model=name.value.decode(errors="replace"), uuid=uuid.raw.hex())
    return gpus


def has_used_gpu() -> bool:
    """Tells whether this process has opened a context on its GPU, as any computation there must."""
    flags, active = ctypes.c_uint(0), ctypes.c_int(0)
    if driver := _driver():
        state = ctypes.byref(flags), ctypes.byref(active)
        driver.cuDevicePrimaryCtxGetState(_handle(driver, 0), *state)
    return bool(active.value)


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def _handle(driver: ctypes.CDLL, index: int) -> ctypes.c_int:
    handle = ctypes.c_int(0)
    driver.cuDeviceGet(ctypes.byref(handle), index)
    return handle
