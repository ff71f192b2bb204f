"""The extension module in python/native."""

from typing import Any, final

from tensorcore._runtime.frameworks import Framework, Lender, Result
from tensorcore._runtime.signature import Role

def bind(library: int, /) -> None:
    """Takes the C API from a handle that `dlopen` gave."""

def read(
    framework: Framework,
    values: tuple[Any, ...],
    roles: tuple[Role, ...],
    stream: int | None,
    /,
) -> Arguments:
    """`framework` is the first array's, and chooses the stream if none is given."""

@final
class Arguments:
    """The `TcArray`s of one call, which are all on one device."""

    @property
    def on_gpu(self) -> bool: ...
    def allocate(self, result: Result, /) -> Any:
        """Makes an array of the first one's library, as one more argument."""

    def describe(self) -> bytes:
        """64-bit integers: the GPU, or -1 for the host, and then each argument.

        That is its rank, which is -1 if it was left out, its type's code and bits,
        its shape and its strides.
        """

    def measure(self, function: int, /) -> tuple[int, list[tuple[int, ...]]]:
        """The size of the workspace, and the shapes of the results."""

    def prepare(self, function: int, /) -> None:
        """Borrows a workspace once, so that the first array's library keeps it."""

    def run(
        self, function: int, views: bytes | None, workspace: Any, lender: Lender, /
    ) -> None:
        """With `views`, the function gets those in place of the arguments.

        Each is 64-bit integers: the index of an argument, an offset in bytes, a type's
        code, the rank, the shape and the strides.
        """

    def expose(self) -> tuple[int, int, int]:
        """For ctypes: the address of the arrays, their count, and the stream."""
