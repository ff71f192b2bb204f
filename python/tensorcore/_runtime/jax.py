"""Calls on JAX arrays.

JAX has no current stream and no writable arrays, and it may reuse an array's memory as
soon as its own stream is done with it. A call therefore becomes an op in an XLA
program. XLA allocates the results, and calls back with the buffers and its stream, in
order with the surrounding ops. This also works under `jax.jit`. The workspace is one
more result, which nothing reads.
"""

import functools
import importlib
import math
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorcore import _native
from tensorcore._error import Error
from tensorcore._runtime import capi
from tensorcore._runtime.frameworks import Allocator, framework_of
from tensorcore._runtime.signature import ArgumentSpec, ResultType

if TYPE_CHECKING:
    from tensorcore._runtime.function import Function
    from tensorcore._runtime.plans import Op

_MAX_PROGRAMS = 256
# XLA guarantees less alignment than a workspace needs.
_WORKSPACE_ALIGNMENT = 256


class _Type(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


# An entry is an array's `_Type`, or a scalar or None that is baked into the program.
_Signature = tuple[Any, ...]
_Arrays = tuple[Any, ...]
# A launch takes the arguments, the result buffers, the stream and the allocator.
_Launch = Callable[[_Arrays, _Arrays, int | None, Allocator], object]


class _BufferAllocator(Allocator):
    """Hands out an XLA buffer, unless misaligned arguments need a larger one."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def allocate_workspace(
        self, size: int, device: int, stream: int, capture: int
    ) -> int | None:
        start: int = self._buffer.__cuda_array_interface__["data"][0]
        skipped = -start % _WORKSPACE_ALIGNMENT
        fits = skipped + size <= math.prod(self._buffer.shape)
        return start + skipped if fits else None


def _split(
    values: Sequence[Any], specs: Sequence[ArgumentSpec]
) -> tuple[_Signature, list[Any]]:
    """Splits a call's arguments into its signature and its arrays."""
    signature, arrays = [], []
    for value, spec in zip(values, specs, strict=False):
        try:
            if spec.store:
                spec.store(value)
            elif value is None and spec.optional:
                pass
            elif spec.written:
                raise Error(
                    "JAX's arrays are immutable, so its calls write no argument"
                )
            elif framework_of(value.__class__).defers_calls:
                arrays.append(value)
                value = _Type(value.shape, value.dtype.name)
            else:
                raise Error(f"expected an array of JAX, not a {type(value).__name__}")
        except (Error, OverflowError) as error:
            raise Error(f"{spec.name}: {error}") from None
        signature.append(value)
    return tuple(signature), arrays


def _fill(signature: _Signature, make: Callable[[_Type], Any]) -> tuple[Any, ...]:
    return tuple(make(x) if isinstance(x, _Type) else x for x in signature)


def _placeholders(signature: _Signature) -> tuple[Any, ...]:
    """Arrays without data, for checking a call now instead of inside XLA."""
    return _fill(signature, lambda entry: capi.Array.of(*entry))


def _program(
    signature: _Signature, results: list[ResultType], workspace: int, launch: _Launch
) -> Any:
    jax = sys.modules["jax"]
    try:
        callbacks = importlib.import_module("jax.experimental.buffer_callback")
    except ImportError:
        raise Error(f"JAX {jax.__version__} lacks buffer_callback") from None
    for *_, dtype in results:
        if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
            raise Error(f"JAX has no {dtype} until jax_enable_x64 is set")

    def call_back(context: Any, buffers: Sequence[Any], *arrays: Any) -> None:
        on_host = arrays[0].__dlpack_device__()[0] == capi.DEVICE_CPU
        rest = iter(arrays)
        arguments = _fill(signature, lambda _: next(rest))
        stream = None if on_host else context.stream
        allocator = _BufferAllocator(buffers[-1]) if workspace else Allocator()
        launch(arguments, tuple(buffers[: len(results)]), stream, allocator)

    types = [jax.ShapeDtypeStruct(shape, dtype) for shape, _, dtype in results]
    if workspace:
        # The workspace is a matrix, because one dimension may be limited to 32 bits.
        shape = -(-workspace // _WORKSPACE_ALIGNMENT) + 1, _WORKSPACE_ALIGNMENT
        types.append(jax.ShapeDtypeStruct(shape, "uint8"))
    op = callbacks.buffer_callback(call_back, types, vmap_method="sequential")
    return jax.jit(lambda *arrays: op(*arrays)[: len(results)])


def _function_program(function: "Function", signature: _Signature, _: str) -> Any:
    def launch(
        arguments: _Arrays, results: _Arrays, stream: int | None, allocator: Allocator
    ) -> None:
        arrays = *arguments, *results
        framework = function._framework(arrays)
        call = _native.read(framework, arrays, function._specs, stream)
        call.run(function._handle, None, None, allocator)

    call = function._read(_placeholders(signature))
    workspace = call.measure(function._handle)[0]
    return _program(signature, function._measure_results(call), workspace, launch)


# Each function has a cache of XLA programs, which is dropped with the function.
_programs: weakref.WeakKeyDictionary["Function", Callable[[_Signature, str], Any]] = (
    weakref.WeakKeyDictionary()
)


def _programs_of(function: "Function") -> Callable[[_Signature, str], Any]:
    if not (cached := _programs.get(function)):
        # A program that referred to `function` would keep this weak key alive. It
        # holds a second `Function` that shares the compiled code instead.
        alias = type(function)(function._shared)
        make = functools.partial(_function_program, alias)
        cached = _programs[function] = functools.lru_cache(_MAX_PROGRAMS)(make)
    return cached


@functools.lru_cache(_MAX_PROGRAMS)
def _op_program(
    op: "Op", signature: _Signature, settings: tuple[Any, ...], /, **options: Any
) -> Any:
    plan = op.plan(_placeholders(signature), settings, options)

    # The default argument keeps the plan alive, so XLA's thread never has to compile.
    def launch(
        arguments: _Arrays,
        results: _Arrays,
        stream: int | None,
        allocator: Allocator,
        _: object = plan,
    ) -> None:
        inputs, unused = arguments[: op.inputs], op.inputs + len(results)
        arrays = *inputs, *results, *arguments[unused:]
        op.run(arrays, settings, options, stream, allocator)

    pairs = zip(plan.shapes, plan.function._parameters, strict=True)
    views = (capi.Array.of(shape, parameter.dtype) for shape, parameter in pairs)
    workspace = plan.function.workspace_size(*views)
    return _program(signature, plan.results, workspace, launch)


def call_function(
    function: "Function", arguments: _Arrays, stream: Any, workspace: Any
) -> Any:
    if stream is not None or workspace is not None:
        raise Error("a call on JAX's arrays takes no stream and no workspace")
    signature, arrays = _split(arguments, function._specs)
    # The repr distinguishes scalars that compare equal, such as 0.0 and -0.0.
    results = tuple(_programs_of(function)(signature, repr(signature))(*arrays))
    return results[0] if len(results) == 1 else results or None


def call_op(
    op: "Op",
    values: _Arrays,
    settings: tuple[Any, ...],
    options: Mapping[str, Any],
    stream: Any,
) -> Any:
    if stream is not None:
        raise Error("a call on JAX's arrays takes no stream")
    signature, arrays = _split(values, op.specs)
    results = _op_program(op, signature, settings, **options)(*arrays)
    return results[0] if len(results) == 1 else tuple(results)


def clear_caches() -> None:
    _programs.clear()
    _op_program.cache_clear()
