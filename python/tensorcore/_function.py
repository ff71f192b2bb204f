"""Compiling a function, and calling it."""

import ctypes
import warnings
import weakref
from typing import Any, NoReturn

from tensorcore import _capi, _dlpack
from tensorcore._error import Error
from tensorcore._frameworks import framework_of, stream_handle


class Function:
    """A compiled function. `tensorcore.compile` makes them."""

    __module__ = "tensorcore"

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._library = library = _capi.library()
        self._handle = handle
        self._destroy = weakref.finalize(self, library.tcFunctionDestroy, handle)
        self._count: int = library.tcFunctionGetArgumentCount(handle)
        self._inputs: int = self._count - library.tcFunctionGetResultCount(handle)
        self._arguments = _capi.Array * self._count
        results = (
            library.tcFunctionGetArgument(handle, index).contents
            for index in range(self._inputs, self._count)
        )
        self._results = [(tuple(r.shape[: r.rank]), r.dtype) for r in results]

    @property
    def ptx(self) -> str:
        """The PTX of the function's kernels."""
        return _capi.text(self._library.tcFunctionGetPTX(self._handle))

    @property
    def explanation(self) -> str:
        """Each decision of the compiler with its reason, one to a line."""
        return _capi.text(self._library.tcFunctionGetExplanation(self._handle))

    def __call__(self, *arrays: Any, stream: Any = None) -> Any:
        """Launches the function on DLPack arrays, and does not wait for it.

        `arrays` are the inputs, followed by a buffer for every result or for none.
        Returns the result, a tuple if there are several, or None if there is none.
        `stream` replaces the current stream of the first array's library.
        """
        if len(arrays) not in (self._inputs, self._count):
            buffers = f", or {self._count} with its results" if self._results else ""
            raise Error(
                f"the function takes {self._inputs} arrays{buffers}, "
                f"but was given {len(arrays)}"
            )
        first: Any = arrays[0] if arrays else None
        framework = framework_of(first.__class__)
        if stream is None:
            handle = framework.current_stream(first)
        else:
            handle = stream_handle(stream)
        if len(arrays) < self._count:
            arrays += tuple(framework.allocate(first, *r) for r in self._results)

        # The capsules own the shapes and strides that `arguments` points to.
        arguments, capsules = self._arguments(), []
        for index, array in enumerate(arrays):
            try:
                capsules.append(capsule := framework.export(array, handle))
                arguments[index] = _dlpack.view(capsule, written=index >= self._inputs)
            except (Error, BufferError) as error:
                raise Error(f"argument {index}: {error}") from None

        # A running kernel or a CUDA graph can outlive this object, and nothing
        # says when they end. So a function that was launched stays loaded.
        self._destroy.detach()
        _capi.check(
            self._library.tcFunctionLaunch(self._handle, arguments, self._count, handle)
        )
        results = arrays[self._inputs :]
        return results[0] if len(results) == 1 else results or None

    def __reduce__(self) -> NoReturn:
        # A copy would use the handle after the original has destroyed it.
        raise TypeError("a tensorcore.Function cannot be copied or pickled")


def _spell(value: object) -> bytes:
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()


def compile(
    mlir_text: str, *, entry: str | None = None, **options: str | int | None
) -> Function:
    """Compiles the function `entry` of `mlir_text`, or its only public one.

    `options` are those of the pipeline, with underscores for dashes. One that is
    None keeps its default. No GPU is needed.
    """
    if not isinstance(mlir_text, str):
        raise TypeError(f"compile takes MLIR text, not a {type(mlir_text).__name__}")
    source = mlir_text.encode()
    pairs = [
        _capi.Option(name.replace("_", "-").encode(), _spell(value))
        for name, value in options.items()
        if value is not None
    ]
    library, handle = _capi.library(), ctypes.c_void_p()
    _capi.check(
        library.tcFunctionCompile(
            source,
            len(source),
            None if entry is None else entry.encode(),
            (_capi.Option * len(pairs))(*pairs),
            len(pairs),
            ctypes.byref(handle),
        )
    )
    function = Function(handle)
    if diagnostics := _capi.text(library.tcFunctionGetDiagnostics(handle)).strip():
        warnings.warn(diagnostics, RuntimeWarning, stacklevel=2)
    return function
