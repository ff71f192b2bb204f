"""The operators `matmul` and `linear`."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.nn import functional

from tensorcore._operators.operator import Call, Operator, Shape, to_dtype
from tensorcore._ops.activations import find_activation
from tensorcore._ops.dtypes import FLOATS
from tensorcore._runtime.frameworks import dtype_name

_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


def activate(x: torch.Tensor, name: str) -> torch.Tensor:
    return _ACTIVATIONS[find_activation(name).__name__](x)


def are_floats(*tensors: torch.Tensor) -> bool:
    """Whether MMAs can take gradients in the types of `tensors`."""
    return all(dtype_name(x.dtype) in FLOATS for x in tensors)


def _matmul_shapes(call: Call) -> Sequence[Shape]:
    a, b = call.input.shape, call.other.shape
    return [(*torch.broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:])]


def _multiply(call: Call, x: torch.Tensor, y: torch.Tensor, like: torch.Tensor) -> Any:
    """`x @ y`, summed over the batch dimensions along which `like` is broadcast."""
    if like.dim() == 2 and x.dim() > 2:
        batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        x, y = x.expand(*batch, -1, -1), y.expand(*batch, -1, -1)
        return _MATMUL(
            call,
            input=x.movedim(-2, 0).flatten(1),
            other=y.flatten(0, -2),
            out_dtype=None,
        )
    # The terms of a sum are not rounded.
    is_summed = like.shape[:-2] != torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    wide = torch.promote_types(x.dtype, torch.float32) if is_summed else None
    return _MATMUL(call, input=x, other=y, out_dtype=wide).sum_to_size(like.shape)


def _matmul_derivative(
    call: Call, _: object, gradients: Sequence[Any], needed: Collection[str]
) -> dict[str, Any]:
    a, b = call.input, call.other
    if not are_floats(a, b):
        return {}
    dy, found = gradients[0].to(a.dtype), {}
    if b.dim() == 1:
        b, dy = b.unsqueeze(-1), dy.unsqueeze(-1)
    if a.dim() == 1:
        a, dy = a.unsqueeze(0), dy.unsqueeze(-2)
    if "input" in needed:
        found["input"] = _multiply(call, dy, b.mT, a).view(call.input.shape)
    if "other" in needed:
        found["other"] = _multiply(call, a.mT, dy, b).view(call.other.shape)
    return found


_MATMUL = Operator(
    "matmul",
    "ScalarType? out_dtype=None",
    _matmul_shapes,
    _matmul_derivative,
    conversions={"out_dtype": to_dtype},
)


def _linear_shapes(call: Call) -> Sequence[Shape]:
    return [(*call.input.shape[:-1], call.weight.shape[0] // (1 + call.gated))]


def _decompose_linear(call: Call) -> Any:
    """The derivative of an activation needs its operand, so that is stored."""
    if call.activation is None:
        return None
    x = _LINEAR(call, activation=None, gated=False, residual=None)
    if call.gated:
        gates, others = x.unflatten(-1, (2, -1)).unbind(-2)
        result = activate(gates, call.activation) * others
    else:
        result = activate(x, call.activation)
    if call.residual is None:
        return result
    return (result + call.residual.expand_as(result)).to(x.dtype)


def _linear_derivative(
    call: Call, _: object, gradients: Sequence[Any], needed: Collection[str]
) -> dict[str, Any]:
    x, weight, (dy,) = call.input, call.weight, gradients
    found = {"bias": dy, "residual": dy}
    scales = call.input_scale, call.weight_scale, call.weight_zero_point
    if not are_floats(x, weight) or any(scale is not None for scale in scales):
        return found
    dy = dy.to(x.dtype)
    if "input" in needed:
        found["input"] = _MATMUL(call, input=dy, other=weight, out_dtype=None)
    if "weight" in needed:
        found["weight"] = _multiply(
            call, torch.atleast_2d(dy).mT, torch.atleast_2d(x), weight
        )
    return found


_LINEAR = Operator(
    "linear",
    "str? activation=None, bool gated=False, ScalarType? out_dtype=None",
    _linear_shapes,
    _linear_derivative,
    decompose=_decompose_linear,
    conversions={"out_dtype": to_dtype},
)

# Packing has no gradient, but PyTorch records it like any other call.
Operator("pack_int4", "", lambda call: [(len(call.codes), call.codes.shape[1] // 8)])
