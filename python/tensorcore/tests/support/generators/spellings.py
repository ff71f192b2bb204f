"""Attention as front ends spell it, with its result from NumPy in float64."""

import dataclasses
import math
import random

import numpy

from tensorcore.tests.support.generators.graphs import Node
from tensorcore.tests.support.generators.rearrangements import Rearranger

BATCH, KEYS, SIZE = 3, 40, 16


@dataclasses.dataclass(frozen=True)
class Spelling:
    heads: int = 4
    key_heads: int = 4
    queries: int = KEYS
    # The size that is dynamic, if any.
    dynamic: int | None = None
    # Whether positions come before heads, as a projection leaves them.
    transposed: bool = False
    # Whether the GEMMs have one batch dimension.
    joined: bool = False
    # Whether Q, K and V are widened to f32, and Q and K are each scaled.
    widened: bool = False
    reciprocal: bool = False
    # Whether P is the right operand of the second GEMM.
    swapped: bool = False
    # Whether a row that is all masked gives zeros.
    guarded: bool = False
    # Any of "causal", "window", "lengths", "prefix", "padding" and "bias".
    masks: tuple = ()
    # Whether only the last query's result is used.
    last: bool = False

    def call(self):
        return _Builder(self).call()


def random_spelling(seed):
    rng = random.Random(seed)
    flags = [f.name for f in dataclasses.fields(Spelling) if f.type is bool]
    masks = ["causal", "window", "lengths", "prefix", "padding", "bias"]
    return Spelling(
        key_heads=rng.choice([1, 2, 4]),
        queries=rng.choice([1, 24, KEYS]),
        dynamic=rng.choice([None, None, BATCH, KEYS]),
        masks=tuple(rng.sample(masks, rng.randrange(4))),
        **{flag: rng.random() < 0.5 for flag in flags},
    )


class _Builder:
    """Builds the graph alone. Its nodes' values give only their shapes."""

    def __init__(self, spelling):
        self.spelling = spelling
        self.model = Rearranger(spelling.dynamic)
        self.graph = self.model.graph
        self.rng = numpy.random.default_rng(0)
        self.type = "f32" if spelling.widened else "f16"
        self.shape = (BATCH, spelling.heads, spelling.queries, KEYS)

    def map(self, body, dtype, *nodes):
        shape = numpy.broadcast_shapes(*(node.values.shape for node in nodes))
        indices = [
            [i if n > 1 else "0" for i, n in zip("abcd", x.values.shape, strict=True)]
            for x in nodes
        ]
        tensor = self.graph.generic(
            [node.tensor for node in nodes],
            self.graph.empty(self.model.typed(shape), dtype),
            [*indices, "abcd"],
            lambda *scalars: body(*scalars[:-1]),
        )
        return Node(tensor, numpy.zeros(shape))

    def reduce(self, op, x, start):
        return Node(self.graph.reduce(op, x.tensor, start), x.values[..., :1])

    def operand(self, heads, length, scale):
        """Returns Q, K or V with all heads, and its values."""
        model, s = self.model, self.spelling
        values = self.rng.integers(-64, 64, (BATCH, heads, length, SIZE)) / 32
        if s.transposed:
            x = model.input((BATCH, length, heads, SIZE), "f16", values.swapaxes(1, 2))
            x = model.transpose(x, (0, 2, 1, 3))
        else:
            x = model.input(values.shape, "f16", values)
        if heads < s.heads:
            x = model.broadcast(x, 2, s.heads // heads)
            shape = (BATCH, s.heads, length, SIZE)
            x = model.reshape(x, [[0], [1, 2], [3], [4]], shape)
        whole = x.values
        if s.widened:
            x = self.map(lambda a: a, "f32", x)
            x = self.map(lambda a: a * scale, "f32", x) if scale else x
        return x, whole

    def multiply(self, spec, x, y):
        if not self.spelling.joined or self.spelling.dynamic == BATCH:
            return self.model.einsum("ab{},ab{}->ab{}".format(*spec), x, y)
        groups = [[0, 1], [2], [3]]
        x, y = (
            self.model.reshape(z, groups, (math.prod(self.shape[:2]), *shape))
            for z, shape in ((x, x.values.shape[2:]), (y, y.values.shape[2:]))
        )
        z = self.model.einsum("a{},a{}->a{}".format(*spec), x, y)
        return self.model.reshape(z, groups, (*self.shape[:2], *z.values.shape[1:]))

    def condition(self, name):
        """Returns a mask of bools, and its values."""
        queries = self.spelling.queries
        query = self.model.iota((1, 1, queries, 1), 2, "i64")
        key = self.model.iota((1, 1, 1, KEYS), 3, "i64")
        ahead = KEYS - queries
        if name == "causal":
            mask = self.map(lambda k, q: k.compare("sle", q + ahead), "i1", key, query)
            return mask, key.values <= query.values + ahead
        if name == "window":
            first = ahead - 7
            mask = self.map(lambda k, q: k.compare("sgt", q + first), "i1", key, query)
            return mask, key.values > query.values + first
        if name == "prefix":
            return self.map(lambda k: k.compare("slt", 35), "i1", key), key.values < 35
        if name == "lengths":
            values = numpy.array([-(2**40), 20, 2**40]).reshape(BATCH, 1, 1, 1)
            last = self.model.input(values.shape, "i64", values)
            mask = self.map(lambda k, n: k.compare("sle", n), "i1", key, last)
            return mask, key.values <= values
        values = self.rng.integers(0, 4, (BATCH, 1, 1, KEYS))
        kept = self.model.input(values.shape, "i64", values)
        return self.map(lambda n: n.compare("ne", 0), "i1", kept), values != 0

    def mask(self, scores):
        """Returns the masked scores, and what was added to them."""
        added, visible = numpy.zeros(self.shape), None
        for name in self.spelling.masks:
            if name == "bias":
                values = self.rng.integers(-8, 8, (1, *self.shape[1:])) / 4
                bias = self.model.input(values.shape, "f16", values)
                scores = self.map(lambda a, b: a + b.to("f32"), "f32", scores, bias)
                added += values
                continue
            mask, values = self.condition(name)
            added += numpy.where(values, 0, -math.inf)
            both = visible and self.map(_and, "i1", visible, mask)
            visible = both or mask
        if visible:
            zero, never = (self.graph.constant(x, "f32") for x in (0, -math.inf))
            term = self.map(lambda c: c.select(zero, never), "f32", visible)
            scores = self.map(lambda a, b: a + b, "f32", scores, term)
        return scores, added

    def softmax(self, scores):
        top = self.reduce("max", scores, -math.inf)
        powers = self.map(lambda a, b: (a - b).apply("math.exp"), "f32", scores, top)
        total = self.reduce("add", powers, 0)
        if self.spelling.reciprocal:
            inverse = self.map(lambda a: 1 / a, "f32", total)
            weights = self.map(lambda a, b: a * b, "f32", powers, inverse)
        else:
            weights = self.map(lambda a, b: a / b, "f32", powers, total)
        if self.spelling.guarded:
            hidden = self.map(lambda a: a.compare("oeq", -math.inf), "i1", scores)
            blind = self.reduce("arith.andi", hidden, 1)
            weights = self.map(
                lambda c, a: c.select(a.constant(0), a), "f32", blind, weights
            )
        return self.map(lambda a: a, self.type, weights)

    def call(self):
        s = self.spelling
        q, queries = self.operand(s.heads, s.queries, 0.5)
        k, keys = self.operand(s.key_heads, KEYS, 0.5)
        v, values = self.operand(s.key_heads, KEYS, None)
        scores = self.multiply(("qd", "kd", "qk"), q, k)
        if not s.widened:
            scores = self.map(lambda a: a / 4, "f32", scores)
        scores, added = self.mask(scores)
        weights = self.softmax(scores)
        if s.swapped:
            y = self.multiply(("kd", "qk", "dq"), v, weights)
            y = self.model.transpose(y, (0, 1, 3, 2))
        else:
            y = self.multiply(("qk", "kd", "qd"), weights, v)
        y = self.map(lambda a: a, "f16", y)

        exact = queries @ keys.swapaxes(2, 3) / 4 + added
        with numpy.errstate(invalid="ignore"):
            exact = numpy.exp(exact - exact.max(3, keepdims=True))
            exact /= exact.sum(3, keepdims=True)
        y = Node(y.tensor, (numpy.nan_to_num(exact) if s.guarded else exact) @ values)
        if s.last and s.queries != s.dynamic:
            ranges = [range(size) for size in y.values.shape]
            y = self.model.slice(y, *ranges[:2], ranges[2][-1:], ranges[3])
        return self.model.call(y)


def _and(x, y):
    return x.apply("arith.andi", y)
