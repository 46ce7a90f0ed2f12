"""Reading NVIDIA GPUs through NVML. Any reading may be unavailable, and so may the driver."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from benchhouse.ingest.schema.messages import GPUInfo, GpuState

_CLOCK_SM, _CLOCK_MEMORY, _SENSOR_GPU = 1, 2, 0
_MILLI = 1000


@cache
def _nvml() -> Any:
    try:
        nvml = import_module("pynvml")
        nvml.nvmlInit()
    except Exception:
        return None
    return nvml


def _query(functions: str, *arguments: Any) -> Any:
    """Call the first of these NVML functions that works, since drivers differ. None if all fail."""
    for name in functions.split() if _nvml() else ():
        with suppress(Exception):
            answer = getattr(_nvml(), f"nvml{name}")(*arguments)
            return answer.decode() if isinstance(answer, bytes) else answer
    return None


@dataclass(frozen=True)
class Gpu:
    handle: Any

    @classmethod
    def with_uuid(cls, uuid: str) -> "Gpu | None":
        handle = _query("DeviceGetHandleByUUID", uuid if uuid.startswith("GPU-") else f"GPU-{uuid}")
        return None if handle is None else cls(handle)

    @classmethod
    def on_bus(cls, bus_id: str) -> "Gpu | None":
        handle = _query("DeviceGetHandleByPciBusId", bus_id)
        return None if handle is None else cls(handle)

    def info(self) -> GPUInfo:
        return GPUInfo(
            model=_query("DeviceGetName", self.handle),
            uuid=_query("DeviceGetUUID", self.handle),
            bus_id=getattr(_query("DeviceGetPciInfo", self.handle), "busId", None),
        )

    def throttle_mask(self) -> int | None:
        functions = "DeviceGetCurrentClocksEventReasons DeviceGetCurrentClocksThrottleReasons"
        mask: int | None = _query(functions, self.handle)
        return mask

    def state(self) -> GpuState:
        power, limit = (
            _query(name, self.handle)
            for name in ("DeviceGetPowerUsage", "DeviceGetEnforcedPowerLimit")
        )
        temperature = "DeviceGetTemperatureV DeviceGetTemperature"
        return GpuState(
            sm_clock_mhz=_query("DeviceGetClockInfo", self.handle, _CLOCK_SM),
            memory_clock_mhz=_query("DeviceGetClockInfo", self.handle, _CLOCK_MEMORY),
            temperature_c=_query(temperature, self.handle, _SENSOR_GPU),
            power_w=None if power is None else power / _MILLI,
            power_limit_w=None if limit is None else limit / _MILLI,
            throttle_mask=self.throttle_mask(),
            uuid=_query("DeviceGetUUID", self.handle),
        )


def driver_versions() -> dict[str, str]:
    driver, cuda = _query("SystemGetDriverVersion"), _query("SystemGetCudaDriverVersion")
    found = {"driver": driver, "cuda_driver": cuda and f"{cuda // 1000}.{cuda % 1000 // 10}"}
    return {name: version for name, version in found.items() if version}


def visible_gpus() -> list[Gpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES selects, in order, or all if that cannot be worked out."""
    handles = (_query("DeviceGetHandleByIndex", n) for n in range(_query("DeviceGetCount") or 0))
    gpus = [Gpu(handle) for handle in handles if handle is not None]
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return gpus
    infos = [gpu.info() for gpu in gpus]
    # NVML numbers GPUs in bus order. CUDA puts the fastest first, unless told otherwise.
    same_order = (
        len({info.model for info in infos}) == 1
        or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    )
    chosen = []
    for name in map(str.strip, setting.split(",")):
        if name.startswith("MIG-") or (name.isdecimal() and not same_order):
            return gpus
        named = [
            gpu
            for number, (gpu, info) in enumerate(zip(gpus, infos, strict=True))
            if name == str(number) or (name.startswith("GPU-") and info.uuid.startswith(name))
        ]
        if not named:  # CUDA stops at the first name that it does not know
            break
        chosen.append(named[0])
    return chosen
