"""The activations that `linear` and `conv` accept by name."""

import math
from collections.abc import Callable
from typing import Literal

from tensorcore._error import Error
from tensorcore._ir import Scalar

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


def relu(x: Scalar) -> Scalar:
    return x.apply("max", 0)


def gelu(x: Scalar) -> Scalar:
    return x * 0.5 * ((x * math.sqrt(0.5)).apply("math.erf") + 1)


def gelu_tanh(x: Scalar) -> Scalar:
    # (1 + tanh(u)) / 2 equals 1 / (1 + e^-2u), which takes fewer instructions.
    scale = -2 * math.sqrt(2 / math.pi) / math.log(2)
    exponent = (x * x).apply("math.fma", 0.044715 * scale, scale) * x
    return x / (exponent.apply("math.exp2") + 1)


def silu(x: Scalar) -> Scalar:
    return x / ((-x).apply("math.exp") + 1)


def find_activation(name: object) -> Callable[[Scalar], Scalar]:
    known = {body.__name__: body for body in (relu, gelu, gelu_tanh, silu)}
    if not isinstance(name, str) or name not in known:
        raise Error(f"there is no activation {name!r}; they are {', '.join(known)}")
    return known[name]
