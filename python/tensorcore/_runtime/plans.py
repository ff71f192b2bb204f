"""How `matmul` and the other layers become calls of compiled functions.

The first call with some layouts, settings and options makes a plan: a function on
strided memrefs, and the view of an argument that each of those is. Later calls only
look it up, so they make no view in the array's library.
"""

import array
import functools
import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tensorcore import _native
from tensorcore._error import Error
from tensorcore._runtime import capi, jax
from tensorcore._runtime.frameworks import Lender, Result, framework_of, stream_handle
from tensorcore._runtime.function import Function, compile
from tensorcore._runtime.signature import Role
from tensorcore._runtime.views import View

_MOST_PLANS = 1024
_MOST_RECORDED = 64


class Program(Protocol):
    """A function's source, with the views that a call passes to it."""

    # One view for each of the function's arguments.
    views: list[View]
    results: list[View]

    def source(self) -> str: ...


class Plan(NamedTuple):
    function: Function
    # As `Arguments.run` takes them.
    views: bytes
    results: list[Result]
    # The caller's name for each of the function's arguments.
    names: list[str]
    shapes: list[tuple[int, ...]]


# By their names, which the calls that PyTorch records hold.
BUILDERS: dict[str, "Builder"] = {}


class Builder:
    """`draft` takes a view of each array, `out` among them, and then the settings."""

    def __init__(
        self,
        draft: Callable[..., Program],
        required: list[str],
        optional: list[str],
        second: str | None = None,
    ) -> None:
        """`second` is to a second result, which a draft may have, what `out` is."""
        self.draft, self.name = draft, f"{draft.__module__}.{draft.__name__}"
        BUILDERS[self.name] = self
        self.inputs = len(required) + len(optional)
        self.roles = (
            *(Role(name) for name in required),
            *(Role(name, optional=True) for name in optional),
            *(Role(x, written=True, optional=True) for x in ("out", second) if x),
        )

    def run(
        self,
        arrays: tuple[Any, ...],
        settings: tuple[Any, ...],
        options: Mapping[str, Any],
        stream: Any = None,
        lender: Lender | None = None,
    ) -> Any:
        """`arrays` has one for each role. Gives the result, or a pair of them.

        `lender` gives the workspace, in place of the first array's library.
        """
        framework = framework_of(arrays[0].__class__)
        if framework.stages:
            return jax.build(self, arrays, settings, options, stream)
        if framework.is_watched():
            from tensorcore._runtime import recording

            return recording.build(self, arrays, settings, options, stream)
        if stream is not None:
            stream = stream_handle(stream)
        call = _native.read(framework, arrays, self.roles, stream)
        function, views, results, names, _ = _plan(
            self, call.describe(), settings, **options
        )
        out = arrays[self.inputs]
        if out is None:
            out = call.allocate(results[0])
        if len(results) > 1:
            out = out, call.allocate(results[1]) if arrays[-1] is None else arrays[-1]
        try:
            call.run(function._handle, views, None, lender or framework)
        except Error as error:
            raise Error(_rename(str(error), names)) from None
        return out

    def plan(
        self,
        arrays: tuple[Any, ...],
        settings: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Plan:
        call = _native.read(framework_of(arrays[0].__class__), arrays, self.roles, None)
        return _plan(self, call.describe(), settings, **options)


def _rename(message: str, names: Sequence[str]) -> str:
    for index, name in reversed(list(enumerate(names))):
        message = message.replace(f"argument {index}", name)
    return message


def _decode(description: bytes, roles: Sequence[Role]) -> tuple[int, list[View | None]]:
    """The device and the arrays that `Arguments.describe` gave."""
    numbers = iter(array.array("q", description))
    device = next(numbers)
    views: list[View | None] = []
    for index, role in enumerate(roles):
        rank, code, bits = itertools.islice(numbers, 3)
        if rank < 0:
            views.append(None)
            continue
        shape, strides = (tuple(itertools.islice(numbers, rank)) for _ in range(2))
        dtype = capi.TYPE_NAMES.get((code, bits), f"{bits} bits of DLPack type {code}")
        views.append(View(role.name, index, dtype, shape, strides).tidy())
    return device, views


def _encode(views: Sequence[View], given: int) -> bytes:
    """New results follow the `given` arguments."""
    numbers = array.array("q")
    for view in views:
        code, bits = capi.TYPES[view.dtype]
        index = given - 1 - view.index if view.index < 0 else view.index
        numbers.extend([index, view.offset * bits // 8, code, view.rank])
        numbers.extend([*view.shape, *view.strides])
    return numbers.tobytes()


# Plans share a function where they can.
_functions: weakref.WeakValueDictionary[object, Function] = (
    weakref.WeakValueDictionary()
)


@functools.lru_cache(_MOST_PLANS)
def _plan(
    builder: Builder, description: bytes, settings: tuple[Any, ...], /, **options: Any
) -> Plan:
    device, arrays = _decode(description, builder.roles)
    draft = builder.draft(*arrays, *settings)
    if device >= 0:
        options.setdefault("device", f"cuda:{device}")
    source = draft.source()
    key = source, frozenset(options.items())
    if not (function := _functions.get(key)):
        function = _functions.setdefault(key, compile(source, **options))
    results = [(view.shape, view.strides, view.dtype) for view in draft.results]
    names = [view.name for view in draft.views]
    shapes = [view.shape for view in draft.views]
    return Plan(function, _encode(draft.views, len(arrays)), results, names, shapes)


# A recorded call holds a function's source, and outlives the function.
recompile = functools.lru_cache(_MOST_RECORDED)(compile)


def trim() -> None:
    """Gives back memory that is held for later: workspaces, and the caches in memory.

    Functions, their launches and graphs stay valid.
    """
    _plan.cache_clear()
    recompile.cache_clear()
    jax.forget()
    capi.library().tcTrimCache()
    capi.check(capi.library().tcTrimDeviceMemory())
