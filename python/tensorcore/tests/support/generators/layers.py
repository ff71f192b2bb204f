"""Cases for `matmul` and the other layers: NumPy arrays, and their exact results."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes  # noqa: F401 (it gives NumPy the names of the narrow floats)
import numpy

import tensorcore
from tensorcore.tests.support.attention_oracle import (
    assert_within,
    attend,
    normal,
    wide,
)

E4M3 = "float8_e4m3fn"

ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: numpy.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + numpy.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: (
        x / 2 * (1 + numpy.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
    "silu": lambda x: x / (1 + numpy.exp(-x)),
}

_random = numpy.random.default_rng(0)


def integers(*shape, dtype="float16", low=-2, high=2):
    """Returns small integers, whose products and sums are exact."""
    return _random.integers(low, high + 1, shape).astype("float32").astype(dtype)


def scales(*shape, dtype="float32"):
    return numpy.asarray(2.0 ** _random.integers(-2, 2, shape)).astype(dtype)


@dataclass(frozen=True)
class Case:
    function: Callable
    arguments: tuple
    expected: numpy.ndarray
    dtype: str
    keywords: dict = field(default_factory=dict)
    # The tolerance is relative to the largest element, and 0 if the result is exact.
    tolerance: float = 0

    def run(self, convert=lambda array: array):
        """Runs the case. `convert` turns each NumPy array into another library's."""

        def own(value):
            return convert(value) if isinstance(value, numpy.ndarray) else value

        keywords = {name: own(value) for name, value in self.keywords.items()}
        return self.function(*map(own, self.arguments), **keywords)

    def check(self, result):
        assert (result.shape, result.dtype.name) == (self.expected.shape, self.dtype)
        rounded = wide(numpy.asarray(self.expected).astype(self.dtype))
        limit = self.tolerance * abs(rounded).max(initial=0)
        numpy.testing.assert_allclose(wide(result), rounded, rtol=0, atol=limit)


def matmul(a, b, dtype=None, **keywords):
    expected = wide(a) @ wide(b)
    return Case(tensorcore.matmul, (a, b), expected, dtype or a.dtype.name, keywords)


def _spread(blocks, shape, fp8):
    """Expands one value for each block into one for each element of the matrix."""
    blocks = wide(blocks).reshape(blocks.shape + (1,) * (2 - blocks.ndim))
    for dim, size in enumerate(shape):
        if blocks.shape[dim] not in (1, size):
            extent = 128 if fp8 else size // blocks.shape[dim]
            blocks = blocks.repeat(extent, dim).take(range(size), dim)
    return blocks


def _packed_linear(x, codes, *rest, **keywords):
    return tensorcore.linear(x, tensorcore.pack_int4(codes), *rest, **keywords)


def linear(x, w, bias=None, dtype=None, *, packed=False, **keywords):
    a, b, fp8 = wide(x), wide(w), "float8" in w.dtype.name
    if (scale := keywords.get("input_scale")) is not None:
        is_blocks = scale.ndim and scale.shape[-1] > 1
        a = a * (_spread(scale, a.shape, fp8) if is_blocks else wide(scale))
    if (zero := keywords.get("weight_zero_point")) is not None:
        b = b - _spread(zero, b.shape, fp8)
    if (scale := keywords.get("weight_scale")) is not None:
        b = b * _spread(scale, b.shape, fp8)
    y = a @ b.T + (0 if bias is None else wide(bias))
    activation = keywords.get("activation")
    if keywords.get("gated"):
        gate, up = numpy.split(y, 2, -1)
        y = ACTIVATIONS[activation](gate) * up
    else:
        y = ACTIVATIONS[activation](y)
    y = y + wide(keywords.get("residual", 0))
    function = _packed_linear if packed else tensorcore.linear
    tolerance = 0 if activation in (None, "relu") else 2e-3
    return Case(function, (x, w, bias), y, dtype or x.dtype.name, keywords, tolerance)


def conv(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1, **keywords):
    axes = w.ndim - 2
    image = wide(x).reshape(-1, *x.shape[-axes - 1 :])
    steps, gaps = (numpy.broadcast_to(given, axes) for given in (stride, dilation))
    reach = (numpy.array(w.shape[2:]) - 1) * gaps
    if padding == "same":
        margins = [(own // 2, own - own // 2) for own in reach]
    else:
        margins = [(own, own) for own in numpy.broadcast_to(padding, axes)]
    image = numpy.pad(image, [(0, 0), (0, 0), *margins])
    starts, y = image.shape[2:] - reach, 0
    for tap in itertools.product(*map(range, w.shape[2:])):
        corner = tap * gaps
        window = image[:, :, *map(slice, corner, corner + starts, steps)]
        window = window.reshape(len(image), groups, -1, *window.shape[2:])
        weights = wide(w)[:, :, *tap].reshape(groups, -1, w.shape[1])
        y = y + numpy.einsum("ngi...,goi->ngo...", window, weights)
    y = y.reshape(*x.shape[: -axes - 1], len(w), *y.shape[3:])
    if bias is not None:
        y = y + wide(bias).reshape(-1, *[1] * axes)
    y = ACTIVATIONS[keywords.get("activation")](y)
    arguments = x, w, bias, stride, padding, dilation, groups
    dtype = "int32" if x.dtype.kind in "iu" else x.dtype.name
    return Case(tensorcore.conv, arguments, y, dtype, keywords)


@dataclass(frozen=True)
class AttentionCase(Case):
    """A case whose `expected` has exact values and bounds, for the output and lse."""

    def check(self, *results):
        dtypes = [self.dtype, "float32"][: len(self.expected)]
        assert [result.dtype.name for result in results] == dtypes
        for result, expected in zip(results, self.expected, strict=True):
            assert_within(result, *expected)


def attention(query, key, value, mask=None, **keywords):
    same = ("scale", "window", "query_lengths", "key_lengths")
    dtype = keywords.get("out_dtype", query.dtype.name)
    corner = keywords.get("is_causal") and keywords.get("causal_corner", "upper_left")
    expected = attend(
        *(query, key, value),
        **{name: keywords.get(name) for name in same},
        result=dtype,
        bias=mask,
        corner=corner,
    )[: 1 + keywords.get("return_lse", False)]
    arguments = query, key, value, mask
    return AttentionCase(tensorcore.attention, arguments, expected, dtype, keywords)


def noise(*shape, dtype="float16"):
    return normal(_random, shape, dtype)


def channels_last(array):
    return numpy.moveaxis(numpy.moveaxis(array, 1, -1).copy(), -1, 1)


def _matmuls():
    n = integers
    yield "plain", matmul(n(16, 32), n(32, 24))
    yield "transposed", matmul(n(32, 16).T, n(24, 32).T)
    yield "stepped", matmul(n(16, 64)[:, ::2], n(40, 24)[3:35])
    yield "expanded", matmul(numpy.broadcast_to(n(32), (16, 32)), n(32, 24))
    yield "odd-rows", matmul(n(3, 7, 32), n(32, 24))
    yield "broadcast", matmul(n(2, 1, 8, 16), n(3, 16, 8))
    yield (
        "heads",
        matmul(*[n(2, 8, 3, 16).transpose(0, 2, *d) for d in ((1, 3), (3, 1))]),
    )
    yield "rank-7", matmul(n(2, 1, 2, 2, 2, 4, 8), n(2, 1, 2, 2, 2, 8, 8))
    yield "vector-matrices", matmul(n(16), n(3, 16, 8))
    yield "matrices-vector", matmul(n(2, 8, 16), n(16))
    yield "dot", matmul(n(16), n(16))
    yield "no-rows", matmul(n(0, 16), n(16, 8))
    yield "no-terms", matmul(n(8, 0), n(0, 8))
    for dtype in ("bfloat16", "float32", "float64"):
        yield dtype, matmul(n(8, 16, dtype=dtype), n(16, 8, dtype=dtype))
    a, b = n(8, 32, dtype="int8"), n(8, 32, dtype="uint8", low=200, high=255).T
    yield "bytes", matmul(a, b, "int32")
    a, b = n(8, 32, dtype=E4M3), n(8, 32, dtype="float8_e5m2").T
    yield "fp8", matmul(a, b, "bfloat16", out_dtype="bfloat16")


def _linears():
    n = integers
    x, w, bias = n(2, 4, 32), n(16, 32), n(16)
    for activation in ACTIVATIONS:
        yield activation or "bias", linear(x / 4, w, bias, activation=activation)
    yield (
        "residual",
        linear(x, w, activation="relu", residual=n(4, 2, 16).swapaxes(0, 1)),
    )
    gate = {"activation": "silu", "gated": True}
    yield "gated", linear(n(5, 32), w, bias, **gate, residual=n(5, 8))
    yield "vector", linear(n(32), w, scales(16))

    a, b = n(2, 3, 32, dtype="int8"), n(16, 32, dtype="int8")
    yield "int8", linear(a, b, n(16, dtype="int32"), "int32", activation="relu")
    rows = {"input_scale": scales(2, 3, 1), "weight_scale": scales(16)}
    yield "int8-rows", linear(a, b, bias, "float32", **rows)
    a, b = n(8, 256, dtype=E4M3), n(256, 256, dtype=E4M3)
    tensors = {"input_scale": scales(), "weight_scale": scales(1)}
    yield "fp8-tensors", linear(a, b[:16], None, "float32", **tensors)
    blocks = {"input_scale": scales(8, 2), "weight_scale": scales(2, 2)}
    yield "fp8-blocks", linear(a, b[:136], None, "float32", **blocks)
    blocks = {"input_scale": scales(8, 1), "weight_scale": scales(2, 2)}
    yield "fp8-gated", linear(a, b, None, "float32", **blocks, **gate)

    x = n(8, 256)
    yield "fp8-weights", linear(x, b[:136], weight_scale=scales(2, 2))
    codes = n(16, 256, dtype="int8")
    yield "int8-weights", linear(x, codes, bias, weight_scale=scales(16, 1))
    codes = n(16, 256, dtype="uint8", low=126, high=130)
    zero = numpy.array(128, "uint8")
    yield "uint8-weights", linear(x, codes, weight_zero_point=zero)
    codes = n(16, 256, dtype="uint8", low=0, high=15)
    groups = {
        "weight_scale": scales(16, 4, dtype="float16"),
        "weight_zero_point": n(16, 4, low=6, high=9),
    }
    yield "int4", linear(x, codes, bias, packed=True, **groups)
    yield "int4-gated", linear(x[:6] / 16, codes, packed=True, **groups, **gate)


def _convs():
    n = integers
    x, w, bias = n(2, 8, 6, 7), n(16, 8, 3, 3), n(16)
    yield "2d", conv(x, w, bias, 2, 1, activation="relu")
    yield (
        "channels-last",
        conv(channels_last(x), channels_last(w), bias, [1, 2], (0, 1)),
    )
    yield "cropped", conv(channels_last(x)[:, :, 1:5, 2:], w[:, :, :1, :1])
    yield "1d-same", conv(n(8, 12), n(8, 8, 4), None, 1, "same", 3)
    yield "3d-groups", conv(n(1, 8, 3, 4, 4), n(8, 4, 2, 2, 2), n(8), groups=2)
    yield "depthwise", conv(x, n(8, 1, 3, 3), n(8), padding=1, groups=8)
    a, b = n(1, 16, 4, 4, dtype="int8"), n(8, 16, 2, 2, dtype="int8")
    yield "int8", conv(a, b)


def _attentions():
    n = noise
    q, k, v = n(2, 4, 9, 16), n(2, 4, 20, 16), n(2, 4, 20, 24)
    yield "causal", attention(q, k, v, is_causal=True, scale=0.5, out_dtype="float32")
    fused = n(1, 40, 3, 2, 16, dtype="bfloat16")
    yield "interleaved", attention(*fused.transpose(2, 0, 3, 1, 4))
    lengths = numpy.array([[9, 20], [4, 11]], "int32")
    yield (
        "grouped-window",
        attention(
            *(q, k[:, :2], v[:, ::2]),
            is_causal=True,
            enable_gqa=True,
            causal_corner="lower_right",
            window=5,
            query_lengths=lengths[:, 0],
            key_lengths=lengths[:, 1],
        ),
    )
    yield "padding-mask", attention(q, k, v, n(2, 1, 1, 20) > 0)
    yield "bias", attention(q, k, v, n(20, 9, dtype="float32").T)
    expanded = numpy.broadcast_to(k[:, :1], k.shape)
    yield "broadcast", attention(q[:1], expanded, v[0, 0])
    yield "matrices", attention(q[0, 0], n(16, 20).T, v[0, 0], n(20))
    yield "rank-5", attention(n(3, 2, 1, 4, 8), *n(2, 3, 2, 1, 7, 8))
    yield "no-keys", attention(q, k[:, :, :0], v[:, :, :0])


_KINDS = {
    "matmul": _matmuls,
    "linear": _linears,
    "conv": _convs,
    "attention": _attentions,
}
CASES = {
    f"{name}-{variant}": case
    for name, cases in _KINDS.items()
    for variant, case in cases()
}
