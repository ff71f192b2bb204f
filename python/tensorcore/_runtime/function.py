"""Compiling a function, and calling it."""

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
    Result,
    framework_of,
    stream_handle,
)
from tensorcore._runtime.profile import KernelTime, profile
from tensorcore._runtime.signature import Layout, Parameter
from tensorcore._runtime.tuning import Progress, watch


@functools.cache
def _bound_library() -> ctypes.CDLL:
    _native.bind(capi.library()._handle)
    return capi.library()


@functools.lru_cache(1024)
def _dense(shape: tuple[int, ...], dtype: str) -> Result:
    return shape, capi.dense_strides(shape), dtype


class Owner:
    """Destroys a `TcFunction` when the last `Function` that shares it is dropped."""

    def __init__(self, handle: int, origin: tuple[bytes, dict[str, Any]]) -> None:
        """`origin` is the source and the keywords with which `compile` made it."""
        self.handle, self.origin = handle, origin
        # At exit, that would only wait for kernels that are still running.
        destroy = capi.library().tcFunctionDestroy
        weakref.finalize(self, destroy, handle).atexit = False


class Function:
    """A compiled function. `tensorcore.compile` makes them."""

    __module__ = "tensorcore"

    def __init__(self, owner: Owner) -> None:
        self._library = library = _bound_library()
        self._owner = owner
        self._handle = handle = owner.handle
        self._count: int = library.tcFunctionGetArgumentCount(handle)
        self._inputs: int = self._count - library.tcFunctionGetResultCount(handle)
        self._parameters = [
            Parameter(
                library.tcFunctionGetArgument(handle, index).contents,
                written=library.tcFunctionWritesArgument(handle, index),
            )
            for index in range(self._count)
        ]
        self._roles = tuple(
            parameter.role(f"argument {index}")
            for index, parameter in enumerate(self._parameters)
        )
        self._reading_roles = tuple(r._replace(written=False) for r in self._roles)
        self._results = self._parameters[self._inputs :]
        self._static_results: list[Result] = []
        if not any(capi.DYNAMIC in result.shape for result in self._results):
            self._static_results = [_dense(r.shape, r.dtype) for r in self._results]
        self._first_array = next(
            (index for index, p in enumerate(self._parameters) if not p.scalar), 0
        )

    @property
    def ptx(self) -> str:
        """The PTX of the function's kernels."""
        return capi.text(self._library.tcFunctionGetPTX(self._handle))

    @property
    def explanation(self) -> str:
        """Each decision of the compiler with its reason, one to a line."""
        return capi.text(self._library.tcFunctionGetExplanation(self._handle))

    @property
    def preferred_layouts(self) -> tuple[Layout | None, ...]:
        """Of each argument and then each result. A scalar has None."""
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
        """Runs the function on arrays and numbers. On a GPU, it does not wait.

        Returns the result, a tuple if there are several, or None if there is none.
        `out` has that form, and takes the results. They may also follow `arguments`.
        `stream` replaces the current stream of the first array's library.
        `workspace` is an array that holds the call's temporaries.
        """
        if out is not None:
            arguments = self._append_results(arguments, out)
        framework = self._framework(arguments)
        if framework.stages:
            return jax.call(self, arguments, stream, workspace)
        if framework.is_watched():
            from tensorcore._runtime import recording

            return recording.call(self, arguments, stream, workspace)
        if stream is not None:
            stream = stream_handle(stream)
        call = _native.read(framework, arguments, self._roles, stream)
        if len(arguments) == self._count:
            results = arguments[self._inputs :]
        else:
            results = self._allocate(call)
        call.run(self._handle, None, workspace, framework)
        return results[0] if len(results) == 1 else results or None

    def _launch(self, *arguments: Any) -> None:
        """For Inductor's code, which passes every buffer and is never recorded."""
        framework = framework_of(arguments[0].__class__)
        call = _native.read(framework, arguments, self._roles, None)
        call.run(self._handle, None, None, framework)

    def workspace_size(self, *arguments: Any) -> int:
        """The bytes of workspace that a call with these arguments needs."""
        return self._read(arguments).measure(self._handle)[0]

    def prepare(self, *arguments: Any, stream: Any = None) -> None:
        """Does all that a call with these arguments might have to do first.

        Later calls on that stream that need no more workspace then load nothing, take
        no new memory for temporaries and wait for nothing.
        """
        call = self._read(arguments, stream)
        # The host's arrays are copied on each call, so there is nothing to prepare.
        if call.on_gpu:
            call.prepare(self._handle)
        else:
            call.measure(self._handle)

    def profile(self, *arguments: Any, stream: Any = None) -> list[KernelTime]:
        """Times each kernel of a call, on copies of the arguments, and waits for it."""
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
        """That of the first array, if the count is right."""
        count = len(arguments)
        if count != self._inputs and count != self._count:
            buffers = f", or {self._count} with its results" if self._results else ""
            raise Error(
                f"the function takes {self._inputs} arguments{buffers}, "
                f"but was given {count}"
            )
        index = self._first_array
        first: Any = arguments[index] if index < count else None
        return framework_of(first.__class__)

    def _read(
        self, arguments: tuple[Any, ...], stream: Any = None
    ) -> _native.Arguments:
        """For a call that writes nothing."""
        handle = None if stream is None else stream_handle(stream)
        framework = self._framework(arguments)
        return _native.read(framework, arguments, self._reading_roles, handle)

    def _measure_results(self, call: _native.Arguments) -> list[Result]:
        shapes = call.measure(self._handle)[1]
        return [_dense(s, r.dtype) for s, r in zip(shapes, self._results, strict=True)]

    def _allocate(self, call: _native.Arguments) -> tuple[Any, ...]:
        results = self._static_results or self._measure_results(call)
        return tuple(map(call.allocate, results))

    def __reduce__(self) -> NoReturn:
        # A copy would use the handle after the original has destroyed it.
        raise TypeError("a tensorcore.Function cannot be copied or pickled")


def _spell(value: object) -> bytes:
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
    """Compiles the function `entry` of `mlir_text`, or its only public one.

    Bytes may be bytecode. `options` are those of the pipeline, with underscores for
    dashes, and `device`. One that is None keeps its default. Only tuning needs a GPU.
    `progress` then gets how many candidates are done, and of how many. It cancels the
    tuning by returning False.
    """
    if not isinstance(mlir_text, str | bytes):
        kind = type(mlir_text).__name__
        raise TypeError(f"compile takes MLIR text or bytecode, not a {kind}")
    source = mlir_text.encode() if isinstance(mlir_text, str) else mlir_text
    pairs = [
        capi.Option(name.replace("_", "-").encode(), _spell(value))
        for name, value in options.items()
        if value is not None
    ]
    library, handle, made = capi.library(), ctypes.c_void_p(), []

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
        # It owns the handle, also if an interrupt follows.
        origin = source, options | {"entry": entry}
        made.append(Function(Owner(handle.value or 0, origin)))

    if options.get("tune"):
        watch(compile_with, progress)
    else:
        compile_with(capi.Progress())
    if diagnostics := capi.text(library.tcFunctionGetDiagnostics(handle)).strip():
        warnings.warn(diagnostics, RuntimeWarning, stacklevel=2)
    return made[0]
