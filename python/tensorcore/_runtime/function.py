"""Compiles a function, and calls it."""

import ctypes
import functools
import os
import warnings
import weakref
from typing import Any, NoReturn

from tensorcore import _native
from tensorcore._error import Error
from tensorcore._runtime import capi, jax
from tensorcore._runtime.frameworks import (
    Framework,
    framework_of,
    host_framework,
    inductor_framework,
    stream_handle,
)
from tensorcore._runtime.profile import KernelTime, profile
from tensorcore._runtime.signature import Layout, Parameter, ResultType
from tensorcore._runtime.tuning import Progress, run_with_progress


@functools.cache
def _bound_library() -> ctypes.CDLL:
    _native.bind(capi.library()._handle)
    return capi.library()


@functools.lru_cache(1024)
def _row_major(shape: tuple[int, ...], dtype: str) -> ResultType:
    return shape, capi.dense_strides(shape), dtype


class SharedHandle:
    """Destroys a `TcFunction` when the last `Function` that shares it is dropped."""

    def __init__(self, handle: int, origin: tuple[bytes, dict[str, Any]]) -> None:
        """`origin` holds the source and the keywords that `compile` was given."""
        self.handle, self.origin = handle, origin
        # Destroying the function at exit would only wait for running kernels.
        destroy = capi.library().tcFunctionDestroy
        weakref.finalize(self, destroy, handle).atexit = False


class Function:
    """A compiled MLIR function, as returned by `tensorcore.compile`.

    Calling it on GPU arrays launches its kernels.
    """

    __module__ = "tensorcore"

    def __init__(self, shared: SharedHandle) -> None:
        self._library = library = _bound_library()
        self._shared = shared
        self._handle = handle = shared.handle
        self._count: int = library.tcFunctionGetArgumentCount(handle)
        self._inputs: int = self._count - library.tcFunctionGetResultCount(handle)
        self._parameters = [
            Parameter(
                library.tcFunctionGetArgument(handle, index).contents,
                written=library.tcFunctionWritesArgument(handle, index),
            )
            for index in range(self._count)
        ]
        self._specs = tuple(
            parameter.spec(f"argument {index}")
            for index, parameter in enumerate(self._parameters)
        )
        self._read_only_specs = tuple(r._replace(written=False) for r in self._specs)
        self._results = self._parameters[self._inputs :]
        self._static_results: list[ResultType] = []
        if not any(capi.DYNAMIC in result.shape for result in self._results):
            self._static_results = [_row_major(r.shape, r.dtype) for r in self._results]
        self._first_array = next(
            (index for index, p in enumerate(self._parameters) if not p.scalar),
            self._count,
        )

    @property
    def ptx(self) -> str:
        """The PTX of the function's kernels."""
        return capi.text(self._library.tcFunctionGetPTX(self._handle))

    @property
    def explanation(self) -> str:
        """The compiler's decisions, such as tile sizes, each with its reason."""
        return capi.text(self._library.tcFunctionGetExplanation(self._handle))

    @property
    def preferred_layouts(self) -> tuple[Layout | None, ...]:
        """The best layout of each argument and then each result; None for a scalar."""
        layouts: list[Layout | None] = []
        for index, parameter in enumerate(self._parameters):
            if found := self._library.tcFunctionGetPreferredLayout(self._handle, index):
                order = tuple(found.contents.order[: len(parameter.shape)])
                layouts.append(Layout(order, found.contents.alignment))
            else:
                layouts.append(None)
        return tuple(layouts)

    def __call__(
        self,
        *arguments: Any,
        out: Any = None,
        stream: Any = None,
        workspace: Any = None,
    ) -> Any:
        """Runs the function. On a GPU, it returns without waiting for the kernels.

        Args:
            *arguments: An array for each tensor or memref parameter, and a number for
                each scalar. Arrays for the results may follow, instead of `out`.
            out: An array to write the result to, or a tuple of them. Without it, the
                library of the first array allocates the results, or NumPy if there
                is no array.
            stream: The CUDA stream to launch on. The default is the current stream of
                the first array's library.
            workspace: A contiguous GPU array for the call's temporaries, of at least
                `workspace_size` bytes. Without it, the call allocates its own.

        Returns:
            The result, a tuple if there are several, or None if there is none.
        """
        if out is not None:
            arguments = self._append_results(arguments, out)
        framework = self._framework(arguments)
        if framework.defers_calls:
            return jax.call_function(self, arguments, stream, workspace)
        if framework.is_recording():
            from tensorcore._runtime import recording

            return recording.call_function(self, arguments, stream, workspace)
        if stream is not None:
            stream = stream_handle(stream)
        call = _native.read(framework, arguments, self._specs, stream)
        if len(arguments) == self._count:
            results = arguments[self._inputs :]
        else:
            results = self._allocate(call)
        call.run(self._handle, None, workspace, framework)
        return results[0] if len(results) == 1 else results or None

    def _launch(self, *arguments: Any) -> None:
        """A faster call for Inductor, which passes all buffers and never records."""
        framework = inductor_framework()
        call = _native.read(framework, arguments, self._specs, None)
        call.run(self._handle, None, None, framework)

    def workspace_size(self, *arguments: Any) -> int:
        """Returns the bytes of workspace that a call with these arguments needs."""
        return self._read(arguments).measure(self._handle)[0]

    def prepare(self, *arguments: Any, stream: Any = None) -> None:
        """Does the one-time work of a call with these arguments, without running it.

        Later calls on that stream then load no kernels, allocate no new memory for
        temporaries and never block, unless they need a larger workspace.
        """
        call = self._read(arguments, stream)
        # Host arrays are copied on each call, so they are only checked here.
        if call.on_gpu:
            call.prepare(self._handle)
        else:
            call.measure(self._handle)

    def profile(self, *arguments: Any, stream: Any = None) -> list[KernelTime]:
        """Times each kernel of a call, on copies of the arguments. This blocks."""
        call = self._read(arguments, stream)
        if not call.on_gpu:
            raise Error("a profile needs arrays on a GPU")
        if len(arguments) < self._count:
            self._allocate(call)
        return profile(self._handle, call)

    def _append_results(self, arguments: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
        buffers = tuple(out) if isinstance(out, tuple | list) else (out,)
        if len(arguments) != self._inputs or len(buffers) != len(self._results):
            raise Error(
                f"the function takes {self._inputs} arguments and {len(self._results)} "
                f"in `out`, but was given {len(arguments)} and {len(buffers)}"
            )
        return arguments + buffers

    def _framework(self, arguments: tuple[Any, ...]) -> Framework:
        """Checks the number of arguments, and returns the first array's framework."""
        count = len(arguments)
        if count != self._inputs and count != self._count:
            buffers = f", or {self._count} with its results" if self._results else ""
            raise Error(
                f"the function takes {self._inputs} arguments{buffers}, "
                f"but was given {count}"
            )
        index = self._first_array
        return (
            framework_of(arguments[index].__class__)
            if index < count
            else host_framework()
        )

    def _read(
        self, arguments: tuple[Any, ...], stream: Any = None
    ) -> _native.Arguments:
        """Converts the arguments for a query, which writes to none of them."""
        handle = None if stream is None else stream_handle(stream)
        framework = self._framework(arguments)
        return _native.read(framework, arguments, self._read_only_specs, handle)

    def _measure_results(self, call: _native.Arguments) -> list[ResultType]:
        shapes = call.measure(self._handle)[1]
        return [
            _row_major(s, r.dtype) for s, r in zip(shapes, self._results, strict=True)
        ]

    def _allocate(self, call: _native.Arguments) -> tuple[Any, ...]:
        results = self._static_results or self._measure_results(call)
        return tuple(map(call.allocate, results))

    def __reduce__(self) -> NoReturn:
        # A copy would use the handle after the original has destroyed it.
        raise TypeError("a tensorcore.Function cannot be copied or pickled")


def _encode_option(value: object) -> bytes:
    if isinstance(value, bytes | os.PathLike):
        return os.fsencode(value)
    return os.fsencode(str(value).lower() if isinstance(value, bool) else str(value))


def compile(
    mlir_text: str | bytes,
    *,
    entry: str | None = None,
    progress: Progress | None = None,
    **options: str | float | os.PathLike[str] | None,
) -> Function:
    """Compiles an MLIR function to kernels. Only tuning needs a GPU.

    Args:
        mlir_text: The MLIR source, as text or as bytecode.
        entry: The name of the function. It may be omitted if only one is public.
        progress: A callback for tuning. It receives the number of candidates done and
            their total, and cancels the tuning by returning False.
        **options: The pipeline's options, with underscores for dashes, and `device`.
            An option that is None keeps its default.

    Raises:
        Error: The source does not compile, or an option is invalid.
    """
    if not isinstance(mlir_text, str | bytes):
        kind = type(mlir_text).__name__
        raise TypeError(f"compile takes MLIR text or bytecode, not a {kind}")
    source = mlir_text.encode() if isinstance(mlir_text, str) else mlir_text
    pairs = [
        capi.Option(name.replace("_", "-").encode(), _encode_option(value))
        for name, value in options.items()
        if value is not None
    ]
    library, handle, functions = capi.library(), ctypes.c_void_p(), []

    def compile_with(report: Any) -> None:
        capi.check(
            library.tcFunctionCompileWithProgress(
                source,
                len(source),
                None if entry is None else entry.encode(),
                (capi.Option * len(pairs))(*pairs),
                len(pairs),
                report,
                None,
                ctypes.byref(handle),
            )
        )
        # Wrapping the handle here frees it even if an interrupt follows.
        origin = source, options | {"entry": entry}
        functions.append(Function(SharedHandle(handle.value or 0, origin)))

    if options.get("tune"):
        run_with_progress(compile_with, progress)
    else:
        compile_with(capi.Progress())
    if diagnostics := capi.text(library.tcFunctionGetDiagnostics(handle)).strip():
        warnings.warn(diagnostics, RuntimeWarning, stacklevel=2)
    return functions[0]
