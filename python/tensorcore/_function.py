"""Compiling a function, and calling it."""

import ctypes
import os
import warnings
import weakref
from typing import Any, NoReturn

from tensorcore import _capi
from tensorcore._arguments import Arguments, Parameter
from tensorcore._error import Error
from tensorcore._frameworks import framework_of, stream_handle
from tensorcore._tuning import Progress, watch


class Function:
    """A compiled function. `tensorcore.compile` makes them."""

    __module__ = "tensorcore"

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._library = library = _capi.library()
        self._handle = handle
        self._destroy = weakref.finalize(self, library.tcFunctionDestroy, handle)
        self._count: int = library.tcFunctionGetArgumentCount(handle)
        self._inputs: int = self._count - library.tcFunctionGetResultCount(handle)
        self._parameters = [
            Parameter(
                library.tcFunctionGetArgument(handle, index).contents,
                written=library.tcFunctionWritesArgument(handle, index),
            )
            for index in range(self._count)
        ]
        self._results = self._parameters[self._inputs :]
        self._first_array = next(
            (index for index, p in enumerate(self._parameters) if not p.scalar), 0
        )

    @property
    def ptx(self) -> str:
        """The PTX of the function's kernels."""
        return _capi.text(self._library.tcFunctionGetPTX(self._handle))

    @property
    def explanation(self) -> str:
        """Each decision of the compiler with its reason, one to a line."""
        return _capi.text(self._library.tcFunctionGetExplanation(self._handle))

    def workspace_size(self, *arguments: Any) -> int:
        """The bytes of workspace that a call with these arguments needs."""
        self._check_count(arguments)
        first = self._leader(arguments)
        framework = framework_of(first.__class__)
        stream = framework.current_stream(first)
        return self._measure(Arguments(self._parameters, arguments, framework, stream))[
            0
        ]

    def __call__(
        self, *arguments: Any, stream: Any = None, workspace: Any = None
    ) -> Any:
        """Launches the function on DLPack arrays and numbers, and does not wait for it.

        `arguments` are the inputs, followed by a buffer for every result or for none.
        Returns the result, a tuple if there are several, or None if there is none.
        `stream` replaces the current stream of the first array's library.
        `workspace` is an array that holds the call's temporaries.
        """
        self._check_count(arguments)
        first = self._leader(arguments)
        framework = framework_of(first.__class__)
        if stream is None:
            handle = framework.current_stream(first)
        else:
            handle = stream_handle(stream)
        call = Arguments(self._parameters, arguments, framework, handle)
        results = arguments[self._inputs :]
        if len(arguments) < self._count:
            shapes = [result.shape for result in self._results]
            if any(_capi.DYNAMIC in shape for shape in shapes):
                shapes = self._measure(call)[1]
            results = tuple(
                framework.allocate(first, shape, result.dtype)
                for shape, result in zip(shapes, self._results, strict=True)
            )
            call.extend(results)

        if call.on_host():
            if stream is not None or workspace is not None:
                raise Error("arrays in the host's memory take no stream or workspace")
            run = self._library.tcFunctionRunOnHostArrays
            _capi.check(run(self._handle, call.arrays, call.count))
            return results[0] if len(results) == 1 else results or None

        # A running kernel or a CUDA graph can outlive this object, and nothing
        # says when they end. So a function that was launched stays loaded.
        self._destroy.detach()
        common = (self._handle, call.arrays, call.count)
        if workspace is None:
            error = self._library.tcFunctionLaunch(*common, handle)
        else:
            error = self._library.tcFunctionLaunchWithWorkspace(
                *common, *call.workspace(workspace), handle
            )
        _capi.check(error)
        return results[0] if len(results) == 1 else results or None

    def _check_count(self, arguments: tuple[Any, ...]) -> None:
        if len(arguments) not in (self._inputs, self._count):
            buffers = f", or {self._count} with its results" if self._results else ""
            raise Error(
                f"the function takes {self._inputs} arguments{buffers}, "
                f"but was given {len(arguments)}"
            )

    def _leader(self, arguments: tuple[Any, ...]) -> Any:
        """The array whose library sets the defaults."""
        return (
            arguments[self._first_array] if self._first_array < len(arguments) else None
        )

    def _measure(self, call: Arguments) -> tuple[int, list[tuple[int, ...]]]:
        """The size of the workspace, and the shapes of the results."""
        size = ctypes.c_size_t()
        sizes = (ctypes.c_int64 * sum(len(r.shape) for r in self._results))()
        _capi.check(
            self._library.tcFunctionMeasure(
                self._handle, call.arrays, call.count, ctypes.byref(size), sizes
            )
        )
        rest = iter(sizes)
        return size.value, [tuple(next(rest) for _ in r.shape) for r in self._results]

    def __reduce__(self) -> NoReturn:
        # A copy would use the handle after the original has destroyed it.
        raise TypeError("a tensorcore.Function cannot be copied or pickled")


def _spell(value: object) -> bytes:
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode()


def compile(
    mlir_text: str | bytes,
    *,
    entry: str | None = None,
    progress: Progress | None = None,
    **options: str | float | os.PathLike[str] | None,
) -> Function:
    """Compiles the function `entry` of `mlir_text`, or its only public one.

    Bytes may be bytecode. `options` are those of the pipeline, with underscores for
    dashes. One that is None keeps its default. No GPU is needed, except to tune.
    `progress` then gets how many candidates are done, and of how many. It cancels the
    tuning by returning False.
    """
    if not isinstance(mlir_text, str | bytes):
        kind = type(mlir_text).__name__
        raise TypeError(f"compile takes MLIR text or bytecode, not a {kind}")
    source = mlir_text.encode() if isinstance(mlir_text, str) else mlir_text
    pairs = [
        _capi.Option(name.replace("_", "-").encode(), _spell(value))
        for name, value in options.items()
        if value is not None
    ]
    library, handle, made = _capi.library(), ctypes.c_void_p(), []

    def compile_with(report: Any) -> None:
        _capi.check(
            library.tcFunctionCompileWithProgress(
                source,
                len(source),
                None if entry is None else entry.encode(),
                (_capi.Option * len(pairs))(*pairs),
                len(pairs),
                report,
                None,
                ctypes.byref(handle),
            )
        )
        # It owns the handle, also if an interrupt follows.
        made.append(Function(handle))

    if options.get("tune"):
        watch(compile_with, progress)
    else:
        compile_with(_capi.Progress())
    if diagnostics := _capi.text(library.tcFunctionGetDiagnostics(handle)).strip():
        warnings.warn(diagnostics, RuntimeWarning, stacklevel=2)
    return made[0]
