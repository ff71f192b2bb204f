"""The operator `conv`, and those for its gradients."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

from tensorcore._operators.gemm import activate, are_floats
from tensorcore._operators.operator import Call, Operator, Shape, to_dtype

# A padding of None stands for "same".
_GEOMETRY = "int[1] stride=1, int[1]? padding=0, int[1] dilation=1, int groups=1"


def _to_padding(given: Any) -> Any:
    return None if given == "same" else 0 if given == "valid" else given


def _shapes(call: Call) -> Sequence[Shape]:
    taps = call.weight.shape[2:]
    sizes = list(call.input.shape[-len(taps) :])
    for axis in range(len(taps)) if call.padding is not None else ():
        stride, padding, dilation = (
            x if isinstance(x, int) else x[axis % len(x)]
            for x in (call.stride, call.padding, call.dilation)
        )
        span = dilation * (taps[axis] - 1) + 1
        sizes[axis] = (sizes[axis] + 2 * padding - span) // stride + 1
    return [(*call.input.shape[: -len(taps) - 1], call.weight.shape[0], *sizes)]


def _decompose(call: Call) -> Any:
    """The derivative of an activation needs its operand, so that is stored."""
    if call.activation is None:
        return None
    return activate(_CONV(call, activation=None), call.activation)


def _derivative(
    call: Call, _: object, gradients: Sequence[Any], needed: Collection[str]
) -> dict[str, Any]:
    (dy,) = gradients
    found = {"bias": dy.movedim(1 - call.weight.dim(), -1)}
    if are_floats(call.input):
        dy = dy.to(call.input.dtype)
        for name in filter(needed.__contains__, _GRADIENTS):
            found[name] = _GRADIENTS[name](call, output_grad=dy)
    return found


def _second_derivative(
    of: str, call: Call, _: object, gradients: Sequence[Any], needed: Collection[str]
) -> dict[str, Any]:
    """The gradient `of` one operand is linear in the other and in `output_grad`."""
    other, changed = next(x for x in _GRADIENTS if x != of), {of: gradients[0]}
    found = {of: None}
    if "output_grad" in needed:
        found["output_grad"] = _CONV(call, **changed)
    if other in needed:
        found[other] = _GRADIENTS[other](call, **changed)
    return found


def _gradient_shapes(of: str, call: Call) -> Sequence[Shape]:
    return [getattr(call, of).shape]


_CONV = Operator(
    "conv",
    f"{_GEOMETRY}, str? activation=None, ScalarType? out_dtype=None",
    _shapes,
    _derivative,
    decompose=_decompose,
    conversions={"padding": _to_padding, "out_dtype": to_dtype},
)
_GRADIENTS = {
    of: Operator(
        name,
        _GEOMETRY,
        functools.partial(_gradient_shapes, of),
        functools.partial(_second_derivative, of),
    )
    for of, name in (("input", "conv_data_grad"), ("weight", "conv_filter_grad"))
}
