"""Graphs of linalg ops as front ends emit them, with their exact results.

Every value is a small integer or a rounding of one, so sums are exact in any order.
"""

import random
from dataclasses import dataclass

import numpy

from tensorcore._ir import ShapedValue
from tensorcore._testing.linalg import LinalgGraph
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers, rounded

_NUMPY = {
    "add": numpy.add,
    "sub": numpy.subtract,
    "mul": numpy.multiply,
    "max": numpy.maximum,
    "min": numpy.minimum,
    "arith.remf": numpy.fmod,
    "math.absf": numpy.abs,
    "math.floor": numpy.floor,
    "math.roundeven": numpy.rint,
}


def _round(values, dtype):
    if dtype[0] == "i":
        return numpy.trunc(values)
    return numpy.asarray(rounded(numpy.asarray(values), dtype), "float64")


@dataclass
class Elements:
    """Has the interface of a `Scalar`, and computes all of its values in NumPy."""

    values: numpy.ndarray
    dtype: str

    def apply(self, op, *others):
        given = [getattr(other, "values", other) for other in others]
        return Elements(_round(_NUMPY[op](self.values, *given), self.dtype), self.dtype)

    def to(self, dtype, unsigned=False):
        """Converts the values. Only a byte may be `unsigned`."""
        values = self.values % 256 if unsigned else self.values
        return Elements(_round(values, dtype), dtype)

    def __add__(self, other):
        return self.apply("add", other)

    def __sub__(self, other):
        return self.apply("sub", other)

    def __mul__(self, other):
        return self.apply("mul", other)


@dataclass(frozen=True, eq=False)
class Node:
    tensor: ShapedValue
    values: numpy.ndarray


def pack(codes):
    """Packs 4-bit weights into the layout that the manual documents."""
    words = numpy.zeros((*codes.shape[:-1], codes.shape[-1] // 8), "uint32")
    for k in range(codes.shape[-1]):
        shift = k % 32 // 8 * 4 + k % 2 * 16
        words[..., k // 32 * 4 + k % 8 // 2] |= codes[..., k].astype("uint32") << shift
    return words.view("int32")


def _multiply_add(x, y, total):
    return total + x.to(total.dtype) * y.to(total.dtype)


class Model:
    """A graph, and the value of each of its tensors."""

    def __init__(self, dynamic=None):
        """`dynamic` is a size that becomes dynamic wherever it occurs in a type."""
        self.graph, self.inputs, self.dynamic = LinalgGraph(), [], dynamic

    def typed(self, shape):
        return tuple(None if size == self.dynamic else size for size in shape)

    def input(self, shape, dtype="f16", values=None):
        if values is None:
            values = integers(shape, len(self.inputs))
        self.inputs.append(values)
        tensor = self.graph.argument(self.typed(shape), dtype)
        return Node(tensor, values.astype("float64"))

    def map(self, body, dtype, *nodes):
        tensor = self.graph.map(body, dtype, *(node.tensor for node in nodes))
        result = body(*(Elements(node.values, node.tensor.dtype) for node in nodes))
        return Node(tensor, result.to(dtype).values)

    def cast(self, x, dtype):
        return self.map(lambda a: a, dtype, x)

    def _start(self, values, dtype, init):
        if init:
            return init.tensor, _round(values + init.values, dtype)
        return self.graph.full(self.typed(values.shape), dtype), _round(values, dtype)

    def einsum(self, spec, x, y, dtype="f32", init=None, op=None):
        start, values = self._start(numpy.einsum(spec, x.values, y.values), dtype, init)
        if op:
            return Node(self.graph.named(op, [x.tensor, y.tensor], start), values)
        indices = spec.replace("->", ",").split(",")
        tensor = self.graph.generic([x.tensor, y.tensor], start, indices, _multiply_add)
        return Node(tensor, values)

    def linear(self, x, w, dtype="f32"):
        w = self.transpose(w, (1, 0))
        return self.einsum("mk,kn->mn", x, w, dtype, op="linalg.matmul")

    def conv(self, op, spec, x, w, stride=1, dilation=1, init=None):
        """In `spec`, the image's axes are x, y and z, and the filter's r, s and t."""
        image, rest = spec.split(",")
        windows, taps = x.values, ""
        for axis, tap in zip("xyz", "rst", strict=True):
            if axis in image:
                dim, count = image.index(axis), w.values.shape[rest.index(tap)]
                windows = numpy.lib.stride_tricks.sliding_window_view(
                    windows, (count - 1) * dilation + 1, dim
                )[(slice(None),) * dim + (slice(None, None, stride), ...)]
                windows, taps = windows[..., ::dilation], taps + tap
        accumulators = numpy.einsum(f"{image}{taps},{rest}", windows, w.values)
        start, values = self._start(accumulators, "f32", init)
        each = f"tensor<{len(taps)}xi64>"
        steps = f"strides = dense<{stride}> : {each}, "
        steps += f"dilations = dense<{dilation}> : {each}"
        named = f"linalg.{op} {{{steps}}}"
        return Node(self.graph.named(named, [x.tensor, w.tensor], start), values)

    def pad(self, x, before, after, value=0.0):
        values = numpy.pad(
            x.values, list(zip(before, after, strict=True)), constant_values=value
        )
        dtype = x.tensor.dtype
        scalar = self.graph.constant(value, dtype).name
        indices = ", ".join(f"%i{dim}: index" for dim in range(values.ndim))
        text = (
            f"tensor.pad {x.tensor.name} low{list(before)} high{list(after)} {{"
            f"^bb0({indices}): tensor.yield {scalar} : {dtype} }} : {x.tensor.type} to"
        )
        return Node(self.graph.op(text, self.typed(values.shape), dtype), values)

    def concat(self, x, y):
        values = numpy.concatenate([x.values, y.values], -1)
        text = (
            f"tensor.concat dim({values.ndim - 1}) {x.tensor.name}, {y.tensor.name} : "
            f"({x.tensor.type}, {y.tensor.type}) ->"
        )
        shape = self.typed(values.shape)
        return Node(self.graph.op(text, shape, x.tensor.dtype), values)

    def transpose(self, x, order):
        return Node(self.graph.transpose(x.tensor, order), x.values.transpose(order))

    def reshape(self, x, groups, shape):
        tensor = self.graph.reshape(x.tensor, groups, self.typed(shape))
        return Node(tensor, x.values.reshape(shape))

    def columns(self, x, start, count):
        tensor = self.graph.columns(x.tensor, start, count)
        return Node(tensor, x.values[..., start : start + count])

    def reduce(self, op, x, start, dim=-1):
        values = _NUMPY[op].reduce(x.values, dim, initial=start, keepdims=True)
        tensor = self.graph.reduce(op, x.tensor, start, dim)
        return Node(tensor, _round(values, tensor.dtype))

    def packed(self, shape):
        """Adds an argument of packed 4-bit weights, and returns its unpacked codes."""
        codes = numpy.random.default_rng(len(self.inputs)).integers(0, 16, shape)
        words = self.input((*shape[:-1], shape[-1] // 8), "i32", pack(codes))
        empty = self.graph.empty(shape, "i8")
        tensor = self.graph.named("tensorcore.unpack", [words.tensor], empty)
        return Node(tensor, codes.astype("float64"))

    def call(self, *results, **fields):
        source = self.graph.source(*(node.tensor for node in results))
        return Call(source, self.inputs, [node.values for node in results], **fields)


def _bound(a):
    """Keeps values small integers."""
    return a.apply("math.roundeven").apply("arith.remf", 7)


_UNARY = [
    lambda a: a.apply("max", 0),
    lambda a: (a * 0.5).apply("math.floor"),
    lambda a: a.apply("math.absf") - 2,
    lambda a: _bound(a * a),
]
_BINARY = [
    lambda a, b: a + b,
    lambda a, b: a.apply("min", b),
    lambda a, b: _bound(a * b),
]


class _Draw:
    """Grows a graph of matrices that all have the same rows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.parts = self.random.choice([(1, 1), (2, 13), (3, 44)])
        self.rows = self.parts[0] * self.parts[1]
        dynamic = self.rows > 1 and self.random.random() < 0.25
        self.model = Model(self.rows if dynamic else None)
        self.half = self.random.choice(["f16", "bf16"])
        self.nodes = [self.model.input((self.rows, self.width()), self.half)]

    def width(self):
        return self.random.choice([8, 24, 37, 64])

    def dtype(self):
        return self.random.choice([self.half, "f32"])

    def pick(self):
        return self.random.choice(self.nodes[-3:] + self.nodes[-1:] * 2)

    def combine(self, x, y):
        body = self.random.choice(_BINARY)
        return self.model.map(
            lambda a, b: body(a.to("f32"), b.to("f32")), self.dtype(), x, y
        )

    def gemm(self, x):
        model, n, k = self.model, self.width(), x.values.shape[1]
        x = model.map(lambda a: _bound(a.to("f32")), self.half, x)
        if self.random.random() < 0.3:
            codes, scales = model.input((n, k), "i8"), model.input((n, 1), self.half)
            w = model.map(lambda q, s: q.to(s.dtype) * s, self.half, codes, scales)
        else:
            w = model.input((n, k), self.half)
        if self.random.random() < 0.5:
            return model.linear(model.cast(x, "f32"), model.cast(w, "f32"))
        init = self.random.choice([None, model.input((self.rows, n), "f32")])
        return model.einsum("mk,nk->mn", x, w, init=init)

    def unary(self, x):
        body = self.random.choice(_UNARY)
        return self.model.map(lambda a: body(a.to("f32")), self.dtype(), x)

    def binary(self, x):
        rows, columns = x.values.shape
        earlier = [y for y in self.nodes if y.values.shape == x.values.shape]
        if self.random.random() < 0.5:
            return self.combine(x, self.random.choice(earlier))
        shape = self.random.choice([(columns,), (rows, 1), (rows, columns), ()])
        return self.combine(x, self.model.input(shape, self.dtype()))

    def normalize(self, x):
        op, start = self.random.choice([("add", 1), ("max", -9)])
        wide = self.model.map(lambda a: _bound(a.to("f32")), "f32", x)
        dim = self.random.choice([1, 1, 0])
        return self.combine(wide, self.model.reduce(op, wide, start, dim))

    def gate(self, x):
        half = x.values.shape[1] // 2
        if half < 2:
            return x
        return self.combine(*(self.model.columns(x, at, half) for at in (0, half)))

    def reshape(self, x):
        if self.model.dynamic:
            return self.transpose_twice(x)
        columns = x.values.shape[1]
        x = self.model.reshape(x, [[0, 1], [2]], (*self.parts, columns))
        shape = self.random.choice([(columns,), (self.parts[1], 1), x.values.shape])
        x = self.combine(x, self.model.input(shape, self.dtype()))
        return self.model.reshape(x, [[0, 1], [2]], (self.rows, columns))

    def transpose_twice(self, x):
        x = self.unary(self.model.transpose(x, (1, 0)))
        return self.model.transpose(x, (1, 0))

    def widen(self, x):
        if self.random.random() < 0.5:
            return self.model.pad(x, (0, 1), (0, 2), 3.0)
        return self.model.concat(x, x)

    def call(self):
        steps = [self.gemm, self.unary, self.binary] * 3
        steps += [
            self.normalize,
            self.gate,
            self.reshape,
            self.transpose_twice,
            self.widen,
        ]
        for _ in range(self.random.randint(4, 9)):
            self.nodes.append(self.random.choice(steps)(self.pick()))
        results = [self.nodes[-1], *self.random.sample(self.nodes[1:-1], 1)]
        chip = self.random.choice(["sm_90a", "sm_90a", "sm_80", "sm_75", "sm_61"])
        return self.model.call(*results, chip=chip)


def random_graph(seed):
    return _Draw(seed).call()
