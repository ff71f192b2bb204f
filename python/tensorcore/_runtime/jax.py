"""Calls on JAX's arrays.

JAX has no current stream and no writable array, and may reuse an array's memory as
soon as its own stream is done with it. So a call becomes an op of an XLA program. XLA
allocates the results, and calls back with the buffers and its stream, in order with the
ops around it. That works under `jax.jit` too. The workspace is one more result, which
nothing reads.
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
from tensorcore._runtime.frameworks import Lender, Result, framework_of
from tensorcore._runtime.signature import Role

if TYPE_CHECKING:
    from tensorcore._runtime.function import Function
    from tensorcore._runtime.plans import Builder

_MOST_PROGRAMS = 256
# Of a workspace. XLA promises less.
_ALIGNMENT = 256


class _Type(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


# An array's type; or a value that the program holds, which is a scalar or None.
_Signature = tuple[Any, ...]
# Takes the arguments, the buffers of the results, the stream and the lender.
_Launch = Callable[[tuple[Any, ...], tuple[Any, ...], int | None, Lender], object]


class _Scratch(Lender):
    """Lends a buffer of XLA's, unless misaligned arguments make the call need more."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def lend(self, size: int, device: int, stream: int, capture: int) -> int | None:
        start: int = self._buffer.__cuda_array_interface__["data"][0]
        skipped = -start % _ALIGNMENT
        fits = skipped + size <= math.prod(self._buffer.shape)
        return start + skipped if fits else None


def _split(
    values: Sequence[Any], roles: Sequence[Role]
) -> tuple[_Signature, list[Any]]:
    """The signature of a call, and its arrays."""
    signature, arrays = [], []
    for value, role in zip(values, roles, strict=False):
        try:
            if role.store:
                role.store(value)
            elif value is None and role.optional:
                pass
            elif role.written:
                raise Error(
                    "JAX's arrays are immutable, so its calls write no argument"
                )
            elif framework_of(value.__class__).stages:
                arrays.append(value)
                value = _Type(value.shape, value.dtype.name)
            else:
                raise Error(f"expected an array of JAX, not a {type(value).__name__}")
        except (Error, OverflowError) as error:
            raise Error(f"{role.name}: {error}") from None
        signature.append(value)
    return tuple(signature), arrays


def _fill(signature: _Signature, make: Callable[[_Type], Any]) -> tuple[Any, ...]:
    return tuple(make(own) if isinstance(own, _Type) else own for own in signature)


def _stand_ins(signature: _Signature) -> tuple[Any, ...]:
    """Arrays with no data, so that a mistake is raised now and not inside XLA."""
    return _fill(signature, lambda own: capi.Array.of(*own))


def _program(
    signature: _Signature, results: Sequence[Result], workspace: int, launch: _Launch
) -> Any:
    jax = sys.modules["jax"]
    try:
        callbacks = importlib.import_module("jax.experimental.buffer_callback")
    except ImportError:
        raise Error(f"JAX {jax.__version__} is too old: it lends no buffers") from None
    for *_, dtype in results:
        if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
            raise Error(f"JAX has no {dtype} until jax_enable_x64 is set")

    def call_back(context: Any, buffers: Sequence[Any], *arrays: Any) -> None:
        on_host = arrays[0].__dlpack_device__()[0] == capi.DEVICE_CPU
        rest = iter(arrays)
        arguments = _fill(signature, lambda _: next(rest))
        stream = None if on_host else context.stream
        lender = _Scratch(buffers[-1]) if workspace else Lender()
        launch(arguments, tuple(buffers[: len(results)]), stream, lender)

    types = [jax.ShapeDtypeStruct(shape, dtype) for shape, _, dtype in results]
    if workspace:
        # In rows, as a size may have only 32 bits.
        shape = -(-workspace // _ALIGNMENT) + 1, _ALIGNMENT
        types.append(jax.ShapeDtypeStruct(shape, "uint8"))
    op = callbacks.buffer_callback(call_back, types, vmap_method="sequential")
    return jax.jit(lambda *arrays: op(*arrays)[: len(results)])


def _function_program(function: "Function", signature: _Signature, _: str) -> Any:
    def launch(
        arguments: tuple[Any, ...],
        results: tuple[Any, ...],
        stream: int | None,
        lender: Lender,
    ) -> None:
        arrays = *arguments, *results
        call = _native.read(
            function._framework(arrays), arrays, function._roles, stream
        )
        call.run(function._handle, None, None, lender)

    call = function._read(_stand_ins(signature))
    workspace = call.measure(function._handle)[0]
    return _program(signature, function._measure_results(call), workspace, launch)


# Each function's cache of programs, which ends with the function.
_programs: weakref.WeakKeyDictionary["Function", Callable[[_Signature, str], Any]] = (
    weakref.WeakKeyDictionary()
)


def _programs_of(function: "Function") -> Callable[[_Signature, str], Any]:
    if not (cached := _programs.get(function)):
        # A program may outlive `function`, and must not keep it as a key. So it holds
        # another that shares the code.
        twin = type(function)(function._owner)
        make = functools.partial(_function_program, twin)
        cached = _programs[function] = functools.lru_cache(_MOST_PROGRAMS)(make)
    return cached


@functools.lru_cache(_MOST_PROGRAMS)
def _builder_program(
    builder: "Builder",
    signature: _Signature,
    settings: tuple[Any, ...],
    /,
    **options: Any,
) -> Any:
    plan = builder.plan(_stand_ins(signature), settings, options)

    # It holds the plan, so that XLA's thread finds the function compiled.
    def launch(
        arguments: tuple[Any, ...],
        results: tuple[Any, ...],
        stream: int | None,
        lender: Lender,
        _: object = plan,
    ) -> None:
        inputs, unused = arguments[: builder.inputs], builder.inputs + len(results)
        arrays = *inputs, *results, *arguments[unused:]
        builder.run(arrays, settings, options, stream, lender)

    pairs = zip(plan.shapes, plan.function._parameters, strict=True)
    views = (capi.Array.of(shape, parameter.dtype) for shape, parameter in pairs)
    return _program(
        signature, plan.results, plan.function.workspace_size(*views), launch
    )


def call(
    function: "Function", arguments: tuple[Any, ...], stream: Any, workspace: Any
) -> Any:
    if stream is not None or workspace is not None:
        raise Error("a call on JAX's arrays takes no stream and no workspace")
    signature, arrays = _split(arguments, function._roles)
    # The text tells apart scalars that are equal, such as the two zeros.
    results = tuple(_programs_of(function)(signature, repr(signature))(*arrays))
    return results[0] if len(results) == 1 else results or None


def build(
    builder: "Builder",
    values: tuple[Any, ...],
    settings: tuple[Any, ...],
    options: Mapping[str, Any],
    stream: Any,
) -> Any:
    if stream is not None:
        raise Error("a call on JAX's arrays takes no stream")
    signature, arrays = _split(values, builder.roles)
    results = _builder_program(builder, signature, settings, **options)(*arrays)
    return results[0] if len(results) == 1 else tuple(results)


def forget() -> None:
    _programs.clear()
    _builder_program.cache_clear()
