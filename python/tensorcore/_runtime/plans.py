"""Turns calls of `matmul` and the other ops into calls of compiled functions.

The first call with a given set of layouts, settings and options makes a plan: a
function on strided memrefs, and the view of the caller's arrays that each of its
arguments gets. Later calls only look the plan up, and create no views in the array
library.
"""

import array
import functools
import itertools
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tensorcore import _native
from tensorcore._error import Error
from tensorcore._runtime import capi, jax
from tensorcore._runtime.frameworks import Allocator, framework_of, stream_handle
from tensorcore._runtime.function import Function, compile
from tensorcore._runtime.signature import ArgumentSpec, ResultType
from tensorcore._runtime.views import View

_MAX_PLANS = 1024
_MAX_RECORDED = 64


class Program(Protocol):
    """A function's source, with the views that a call passes to it."""

    # The list has one view for each of the function's arguments.
    views: list[View]
    results: list[View]

    def source(self) -> str: ...


class Plan(NamedTuple):
    function: Function
    # The views, encoded for `Arguments.run`.
    views: bytes
    results: list[ResultType]
    # The caller's name for each of the function's arguments, and its shape.
    names: list[str]
    shapes: list[tuple[int, ...]]


# PyTorch's operator for an op finds it here, by name.
OPS: dict[str, "Op"] = {}


class Op:
    """A public op, which compiles a function for each layout of its arguments."""

    def __init__(
        self,
        name: str,
        build: Callable[..., Program],
        required: Sequence[str],
        optional: Sequence[str] = (),
        outputs: Sequence[str] = ("out",),
    ) -> None:
        """The three lists name the op's arrays, in order. Every output is optional.

        `build` takes a view of each array (None if omitted), and then the settings,
        which are the op's other arguments and must be hashable.
        """
        self.name, self.build = name, build
        self.inputs = len(required) + len(optional)
        self.specs = (
            *(ArgumentSpec(x) for x in required),
            *(ArgumentSpec(x, optional=True) for x in optional),
            *(ArgumentSpec(x, written=True, optional=True) for x in outputs),
        )
        OPS[name] = self

    def run(
        self,
        arrays: tuple[Any, ...],
        settings: tuple[Any, ...],
        options: Mapping[str, Any],
        stream: Any = None,
        allocator: Allocator | None = None,
    ) -> Any:
        """Runs the op on one array per spec, and returns its result or a tuple.

        `allocator` supplies the workspace, instead of the first array's library.
        """
        # Dynamo traces this method, and must go no further than the operator.
        torch = sys.modules.get("torch")
        is_compiled = torch and torch.compiler.is_dynamo_compiling()
        if is_compiled or (framework := framework_of(arrays[0].__class__)).records(
            arrays
        ):
            from tensorcore import _operators

            return _operators.call(self.name, arrays, settings, options, stream)
        if framework.defers_calls:
            return jax.call_op(self, arrays, settings, options, stream)
        if stream is not None:
            stream = stream_handle(stream)
        call = _native.read(framework, arrays, self.specs, stream)
        function, views, results, names, _ = _plan(
            self, call.describe(), settings, **options
        )
        out = arrays[self.inputs]
        if out is None:
            out = call.allocate(results[0])
        if len(results) > 1:
            pairs = zip(arrays[self.inputs + 1 :], results[1:], strict=False)
            out = out, *[call.allocate(y) if x is None else x for x, y in pairs]
        try:
            call.run(function._handle, views, None, allocator or framework)
        except Error as error:
            raise Error(_name_arguments(str(error), names)) from None
        return out

    def plan(
        self,
        arrays: tuple[Any, ...],
        settings: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Plan:
        """Checks a call and returns its plan, without running it."""
        call = _native.read(framework_of(arrays[0].__class__), arrays, self.specs, None)
        return _plan(self, call.describe(), settings, **options)


def _name_arguments(message: str, names: Sequence[str]) -> str:
    for index, name in reversed(list(enumerate(names))):
        message = message.replace(f"argument {index}", name)
    return message


def _decode(
    description: bytes, specs: Sequence[ArgumentSpec]
) -> tuple[int, list[View | None]]:
    """Decodes the device and the arrays from the result of `Arguments.describe`."""
    numbers = iter(array.array("q", description))
    device = next(numbers)
    views: list[View | None] = []
    for index, spec in enumerate(specs):
        rank, code, bits = itertools.islice(numbers, 3)
        if rank < 0:
            views.append(None)
            continue
        shape, strides = (tuple(itertools.islice(numbers, rank)) for _ in range(2))
        dtype = capi.TYPE_NAMES.get((code, bits), f"{bits} bits of DLPack type {code}")
        views.append(View(spec.name, index, dtype, shape, strides).normalized())
    return device, views


def _encode(views: Sequence[View], argument_count: int) -> bytes:
    """Encodes views for `Arguments.run`. Allocated results follow the arguments."""
    numbers = array.array("q")
    for view in views:
        code, bits = capi.TYPES[view.dtype]
        index = argument_count - 1 - view.index if view.index < 0 else view.index
        numbers.extend([index, view.offset * bits // 8, code, view.rank])
        numbers.extend([*view.shape, *view.strides])
    return numbers.tobytes()


# Plans with the same source and options share one function.
_functions: weakref.WeakValueDictionary[object, Function] = (
    weakref.WeakValueDictionary()
)


@functools.lru_cache(_MAX_PLANS)
def _plan(
    op: Op, description: bytes, settings: tuple[Any, ...], /, **options: Any
) -> Plan:
    device, arrays = _decode(description, op.specs)
    program = op.build(*arrays, *settings)
    if device >= 0:
        options.setdefault("device", f"cuda:{device}")
    source = program.source()
    key = source, frozenset(options.items())
    if not (function := _functions.get(key)):
        function = _functions.setdefault(key, compile(source, **options))
    results = [(view.shape, view.strides, view.dtype) for view in program.results]
    names = [view.name for view in program.views]
    shapes = [view.shape for view in program.views]
    return Plan(function, _encode(program.views, len(arrays)), results, names, shapes)


# A call that PyTorch has recorded can outlive its function, so it holds the source.
recompile = functools.lru_cache(_MAX_RECORDED)(compile)


def trim() -> None:
    """Frees memory that is kept for reuse: workspaces, and the in-memory caches.

    Functions, launches in flight and captured CUDA graphs stay valid.
    """
    _plan.cache_clear()
    recompile.cache_clear()
    jax.clear_caches()
    capi.library().tcTrimCache()
    capi.check(capi.library().tcTrimDeviceMemory())
