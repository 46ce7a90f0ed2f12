"""NVIDIA GPUs, through NVML. Any reading may be absent, and so may the driver."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from benchhouse.ingest.schema.messages import GPUInfo, GpuState
from benchhouse.warehouse.core.terms import THROTTLE_REASONS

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


def _ask(functions: str, *arguments: Any) -> Any:
    """From the first of these functions that answers: drivers differ in which they have."""
    for name in functions.split() if _nvml() else ():
        with suppress(Exception):
            answer = getattr(_nvml(), f"nvml{name}")(*arguments)
            return answer.decode() if isinstance(answer, bytes) else answer
    return None


def is_throttled(mask: int | None) -> bool:
    return bool((mask or 0) & sum(THROTTLE_REASONS))


@dataclass(frozen=True)
class Gpu:
    handle: Any

    @classmethod
    def with_uuid(cls, uuid: str) -> "Gpu | None":
        handle = _ask("DeviceGetHandleByUUID", uuid if uuid.startswith("GPU-") else f"GPU-{uuid}")
        return None if handle is None else cls(handle)

    @classmethod
    def on_bus(cls, bus_id: str) -> "Gpu | None":
        handle = _ask("DeviceGetHandleByPciBusId", bus_id)
        return None if handle is None else cls(handle)

    def info(self) -> GPUInfo:
        return GPUInfo(
            model=_ask("DeviceGetName", self.handle),
            uuid=_ask("DeviceGetUUID", self.handle),
            bus_id=getattr(_ask("DeviceGetPciInfo", self.handle), "busId", None),
        )

    def throttle_mask(self) -> int | None:
        functions = "DeviceGetCurrentClocksEventReasons DeviceGetCurrentClocksThrottleReasons"
        mask: int | None = _ask(functions, self.handle)
        return mask

    def state(self) -> GpuState:
        power, limit = (
            _ask(name, self.handle)
            for name in ("DeviceGetPowerUsage", "DeviceGetEnforcedPowerLimit")
        )
        temperature = "DeviceGetTemperatureV DeviceGetTemperature"
        return GpuState(
            sm_clock_mhz=_ask("DeviceGetClockInfo", self.handle, _CLOCK_SM),
            memory_clock_mhz=_ask("DeviceGetClockInfo", self.handle, _CLOCK_MEMORY),
            temperature_c=_ask(temperature, self.handle, _SENSOR_GPU),
            power_w=None if power is None else power / _MILLI,
            power_limit_w=None if limit is None else limit / _MILLI,
            throttle_mask=self.throttle_mask(),
            uuid=_ask("DeviceGetUUID", self.handle),
        )


def driver_versions() -> dict[str, str]:
    driver, cuda = _ask("SystemGetDriverVersion"), _ask("SystemGetCudaDriverVersion")
    found = {"driver": driver, "cuda_driver": cuda and f"{cuda // 1000}.{cuda % 1000 // 10}"}
    return {name: version for name, version in found.items() if version}


def visible_gpus() -> list[Gpu]:
    """In CUDA's order, as far as CUDA_VISIBLE_DEVICES tells it. All of them if it cannot tell."""
    handles = (_ask("DeviceGetHandleByIndex", n) for n in range(_ask("DeviceGetCount") or 0))
    gpus = [Gpu(handle) for handle in handles if handle is not None]
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return gpus
    infos = [gpu.info() for gpu in gpus]
    # NVML counts in bus order. CUDA puts the fastest first, unless it is told not to.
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
