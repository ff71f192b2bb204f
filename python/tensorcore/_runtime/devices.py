"""The GPUs and what they can do."""

import ctypes
from dataclasses import dataclass

from tensorcore._runtime import capi


@dataclass(frozen=True)
class Device:
    """A GPU. Its rates are nominal."""

    __module__ = "tensorcore"

    name: str
    # What functions are compiled for, such as "sm_90a". None if no chip serves.
    chip: str | None
    # The compute capability times ten.
    capability: int
    # Whether its tensor cores skip the zeros of 2:4 matrices.
    sparsity: bool
    sm_count: int
    shared_bytes_per_block: int
    l2_bytes: int
    memory_bytes: int
    hertz: float
    memory_bytes_per_second: float
    # Of its tensor cores, for each type of factor and of sum, as MLIR spells them.
    operations_per_second: dict[tuple[str, str], float]


def _describe(ordinal: int) -> Device:
    found = ctypes.POINTER(capi.Device)()
    capi.check(capi.library().tcGetDevice(ordinal, ctypes.byref(found)))
    facts = capi.fields(found.contents)
    rates = {
        (capi.text(pair.multiply), capi.text(pair.accumulate)): pair.peak
        for pair in facts.pop("types")[: facts.pop("type_count")]
    }
    return Device(**facts, operations_per_second=rates)


def devices() -> list[Device]:
    """The GPUs, in CUDA's order. Without a driver there are none."""
    return [_describe(n) for n in range(capi.library().tcGetDeviceCount())]
