"""Times each kernel of a call."""

from dataclasses import dataclass
from typing import Any

from tensorcore import _native
from tensorcore._runtime import capi


@dataclass(frozen=True)
class KernelTime:
    """One kernel of a call, as `Function.profile` timed it."""

    __module__ = "tensorcore"

    name: str
    # The location of the op that the kernel implements, as "file:line:column".
    location: str
    # The number of thread blocks in the grid, and of threads in a block.
    blocks: int
    threads: int
    # The median run time over many calls.
    seconds: float
    # The kernel's work: two operations per multiply-add, and the size of its arrays.
    operations: float
    bytes: float
    # The minimum time for that work, at the GPU's peak compute rate and bandwidth.
    roofline_seconds: float


def profile(function: int, call: _native.Arguments) -> list[KernelTime]:
    kernels = []

    def visit(_: int, kernel: Any) -> None:
        kernels.append(KernelTime(**capi.fields(kernel.contents)))

    visitor = capi.KernelVisitor(visit)
    error = capi.library().tcFunctionProfile(function, *call.expose(), visitor, None)
    capi.check(error)
    return kernels
