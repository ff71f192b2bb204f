"""The extension module, whose source is in python/native."""

from typing import Any, final

from tensorcore._runtime.frameworks import Allocator, Framework
from tensorcore._runtime.signature import ArgumentSpec, ResultType

def bind(library: int, /) -> None:
    """Looks up the C API in the library with this `dlopen` handle."""

def read(
    framework: Framework,
    values: tuple[Any, ...],
    specs: tuple[ArgumentSpec, ...],
    stream: int | None,
    /,
) -> Arguments:
    """Converts a call's arguments. `framework` belongs to the first array.

    If `stream` is None, the call uses that framework's current stream.
    """

@final
class Arguments:
    """The `TcArray`s of one call, which are all on one device."""

    @property
    def on_gpu(self) -> bool: ...
    def allocate(self, result: ResultType, /) -> Any:
        """Allocates a result with the first array's library, and appends it."""

    def describe(self) -> bytes:
        """Encodes the device and the arguments' layouts as 64-bit integers.

        The first integer is the GPU's ordinal, or -1 for the host. Each argument then
        has its rank (-1 if it was omitted), type code, bit width, shape and strides.
        """

    def measure(self, function: int, /) -> tuple[int, list[tuple[int, ...]]]:
        """Returns the size of the workspace in bytes, and the results' shapes."""

    def prepare(self, function: int, /) -> None:
        """Allocates and frees a workspace, so that the framework's pool holds one."""

    def run(
        self,
        function: int,
        views: bytes | None,
        workspace: Any,
        allocator: Allocator,
        /,
    ) -> None:
        """Launches the function. If `views` is given, they replace the arguments.

        Each view is a run of 64-bit integers: the index of an argument, an offset in
        bytes, a type code, the rank, the shape and the strides.
        """

    def expose(self) -> tuple[int, int, int]:
        """Returns the arrays' address, their count and the stream, for ctypes."""
