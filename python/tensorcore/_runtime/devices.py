"""Lists the GPUs and their properties."""

import ctypes
from dataclasses import dataclass

from tensorcore._runtime import capi


@dataclass(frozen=True)
class Device:
    """The properties of a GPU. Rates are nominal peaks, not measurements."""

    __module__ = "tensorcore"

    name: str
    # The target architecture, such as "sm_90a", or None if the GPU is unsupported.
    chip: str | None
    # The compute capability times ten, such as 90.
    capability: int
    # Whether the tensor cores support 2:4 structured sparsity.
    sparsity: bool
    sm_count: int
    shared_bytes_per_block: int
    l2_bytes: int
    memory_bytes: int
    hertz: float
    memory_bytes_per_second: float
    # The tensor cores' peak rate by operand and accumulator type, as in ("f16", "f32").
    operations_per_second: dict[tuple[str, str], float]


def _describe(ordinal: int) -> Device:
    found = ctypes.POINTER(capi.Device)()
    capi.check(capi.library().tcGetDevice(ordinal, ctypes.byref(found)))
    fields = capi.fields(found.contents)
    rates = {
        (capi.text(pair.multiply), capi.text(pair.accumulate)): pair.peak
        for pair in fields.pop("types")[: fields.pop("type_count")]
    }
    return Device(**fields, operations_per_second=rates)


def devices() -> list[Device]:
    """Returns the GPUs in CUDA's order. The list is empty if there is no driver."""
    return [_describe(n) for n in range(capi.library().tcGetDeviceCount())]
