"""Defines the PyTorch operator for one of our ops.

An operator takes the op's arrays but not its outputs, then its settings, and last the
options of the compiler, as JSON.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from tensorcore._error import Error
from tensorcore._ops.dtypes import FLOATS
from tensorcore._runtime import frameworks, plans
from tensorcore._runtime.dispatch import (
    LIBRARY,
    register_loop,
    reject_tangents,
    to_json,
)
from tensorcore._runtime.frameworks import dtype_name
from tensorcore._runtime.views import View

# The arguments of one call, by name.
Call = SimpleNamespace
Shape = Sequence[Any]
# It takes a call, its results, their gradients, and the names of the arguments that
# need one. It returns those gradients, which may be broadcast and of another type.
Derivative = Callable[
    [Call, Sequence[Any], Sequence[Any], Collection[str]], dict[str, Any]
]

_OPERATORS: dict[str, "Operator"] = {}


def _hint(size: Any) -> int:
    """A value that `size` may have. Asking for it adds no guard."""
    return int((size.node.hint or 8) if isinstance(size, torch.SymInt) else size)


def _setting(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_hint, value))
    return _hint(value) if isinstance(value, torch.SymInt) else value


@dataclass
class Operator:
    """The operator for the op `name`, which has an output for each of its results."""

    name: str
    # The declarations of the op's settings, in PyTorch's schema language.
    settings: str
    # It gives the shape of each result, whose sizes may be symbolic.
    shapes: Callable[[Call], Sequence[Shape]]
    derivative: Derivative | None = None
    # Whether the derivative reads the results.
    saves_results: bool = False
    # It may compute a call that needs gradients from other operators, or return None.
    decompose: Callable[[Call], Any] = lambda _: None
    # Maps the names of some settings to their conversions from the public form.
    conversions: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    results: str = "Tensor"

    def __post_init__(self) -> None:
        self.op = plans.OPS[self.name]
        arrays = [
            f"Tensor? {spec.name}=None" if spec.optional else f"Tensor {spec.name}"
            for spec in self.op.specs[: self.op.inputs]
        ]
        declared = [*arrays, self.settings, 'str options="{}"']
        arguments = ", ".join(filter(None, declared))
        LIBRARY.define(f"{self.name}({arguments}) -> {self.results}")
        self.overload = getattr(torch.ops.tensorcore, self.name).default
        schema = self.overload._schema.arguments
        self.names = [argument.name for argument in schema]
        self._defaults = [argument.default_value for argument in schema]
        LIBRARY.impl(self.name, self._run, "CompositeExplicitAutograd")
        LIBRARY.impl(self.name, self._differentiate, "Autograd")
        torch.library.register_fake(self.overload, self._run_fake, lib=LIBRARY)
        register_loop(self.overload)
        _OPERATORS[self.name] = self

    def __call__(self, call: Call, **changes: Any) -> Any:
        """Calls the operator with those arguments of `call` that it has."""
        given = vars(call) | changes
        return self.overload(**{x: given[x] for x in self.names if x in given})

    def bind(self, arguments: Sequence[Any]) -> Call:
        values = *arguments, *self._defaults[len(arguments) :]
        return Call(**dict(zip(self.names, values, strict=True)))

    def _split(self, call: Call) -> tuple[list[Any], tuple[Any, ...]]:
        """The op's arrays, with no outputs given, and its settings."""
        values, count = list(vars(call).values()), self.op.inputs
        outputs = [None] * (len(self.op.specs) - count)
        return values[:count] + outputs, tuple(map(_setting, values[count:-1]))

    def _run(self, *arguments: Any) -> Any:
        call = self.bind(arguments)
        arrays, settings = self._split(call)
        with torch.no_grad(), frameworks.recording_disabled():
            return self.op.run(tuple(arrays), settings, json.loads(call.options))

    def _run_fake(self, *arguments: Any) -> Any:
        """The op checks a typical call, which also says how its results are stored."""
        call = self.bind(arguments)
        arrays, settings = self._split(call)
        views = [
            None if x is None else _view(spec.name, index, x)
            for index, (spec, x) in enumerate(zip(self.op.specs, arrays, strict=True))
        ]
        typical = self.op.build(*views, *settings).results
        results = [
            torch.empty_permuted(
                shape,
                sorted(range(view.rank), key=view.strides.__getitem__, reverse=True),
                dtype=getattr(torch, view.dtype),
                device=arrays[0].device,
            )
            for shape, view in zip(self.shapes(call), typical, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    def _differentiate(self, *arguments: Any) -> Any:
        """The autograd kernel, which also runs under `torch.func` and in a replay."""
        tensors = [x for x in arguments if isinstance(x, torch.Tensor)]
        reject_tangents(tensors)
        if not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            with torch._C._AutoDispatchBelowAutograd():
                return self.overload(*arguments)
        if (result := self.decompose(self.bind(arguments))) is not None:
            return result
        with enable_single_level_autograd_function():
            return _Node.apply(self, *arguments)


def _view(name: str, index: int, tensor: torch.Tensor) -> View:
    shape, strides = (tuple(map(_hint, x)) for x in (tensor.shape, tensor.stride()))
    return View(name, index, dtype_name(tensor.dtype), shape, strides).normalized()


class _Node(_SingleLevelFunction):  # type: ignore[misc]
    """Unlike `register_autograd`, this works under `torch.func`."""

    @staticmethod
    def forward(context: Any, operator: Operator, *arguments: Any) -> Any:
        # An outer transform of `torch.func` must see the call too.
        with (
            torch.enable_grad(),
            forward_ad._set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            results = operator.overload(*arguments)
        count = operator.op.inputs
        values = list(vars(operator.bind(arguments)).values())
        context.operator, context.settings = operator, values[count:]
        context.save_for_backward(
            *values[:count], *results if operator.saves_results else ()
        )
        context.set_materialize_grads(False)
        # Autograd does not look into a list.
        return tuple(results) if isinstance(results, list) else results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        operator, saved = context.operator, context.saved_tensors
        if not operator.derivative:
            raise Error(f"{operator.name} has no derivative of its own")
        count, needs = operator.op.inputs, context.needs_input_grad[1:]
        call = operator.bind([*saved[:count], *context.settings])
        names = operator.names[: len(needs)]
        needed = {x for x, is_needed in zip(names, needs, strict=True) if is_needed}
        if all(x is None for x in gradients):
            return (None,) * (1 + len(needs))
        with torch.autocast(saved[0].device.type, enabled=False):
            found = operator.derivative(call, saved[count:], gradients, needed)
        if missing := sorted(needed - found.keys()):
            raise Error(f"{operator.name} has no gradient for {missing[0]}")
        # Autograd itself sums what is broadcast, and converts the types.
        return None, *(found[name] if name in needed else None for name in names)


def to_dtype(given: object) -> Any:
    if given is None or isinstance(given, torch.dtype):
        return given
    if (name := dtype_name(given)) not in (*FLOATS, "int32"):
        raise Error(f"the result cannot hold {name}")
    return getattr(torch, name)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _encode(options: Mapping[str, Any]) -> str:
    return to_json(options)


def call(
    name: str,
    arrays: Sequence[Any],
    settings: Sequence[Any],
    options: Mapping[str, Any],
    stream: object,
) -> Any:
    """Makes a call of the op `name` through its operator. Dynamo traces this."""
    operator = _OPERATORS[name]
    if stream is not None:
        raise Error("a call that PyTorch records takes no stream")
    for spec, array in zip(operator.op.specs, arrays, strict=True):
        if array is not None and not isinstance(array, torch.Tensor):
            raise Error(
                f"{spec.name}: PyTorch can record a call only on tensors, "
                f"not a {type(array).__name__}"
            )
    count = operator.op.inputs
    outs, given = (
        arrays[count:],
        dict(zip(operator.names[count:], settings, strict=False)),
    )
    for setting, convert in operator.conversions.items():
        given[setting] = convert(given[setting])
    if outs[0] is not None and given["out_dtype"] is None:
        given["out_dtype"] = outs[0].dtype
    made = operator.overload(*arrays[:count], *given.values(), _encode(options))
    results = list(made) if isinstance(made, tuple | list) else [made]
    for index, out in enumerate(outs):
        if out is None:
            continue
        result, own = results[index], operator.op.specs[count + index].name
        if out.shape != result.shape or out.dtype != result.dtype:
            raise Error(
                f"{own} has shape {tuple(out.shape)} and holds {out.dtype}, but the "
                f"result has {tuple(result.shape)} and holds {result.dtype}"
            )
        results[index] = out.copy_(result)
    return results[0] if len(results) == 1 else tuple(results)
