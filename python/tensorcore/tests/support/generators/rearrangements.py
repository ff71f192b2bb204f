"""Random graphs that are mostly reshapes, slices, transposes and concats.

Their values are small integers, so NumPy gives each result exactly.
"""

import math
import random

import numpy

from tensorcore._ir import operand_list
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model, Node

# No other size is a multiple of this one, which some graphs make dynamic.
DYNAMIC = 17


class Rearranger(Model):
    def slice(self, x, *ranges):
        """Takes a `range` of each dimension."""
        values = x.values[tuple(slice(r.start, r.stop, r.step) for r in ranges)]
        shape = self.typed(values.shape)
        starts, steps = [r.start for r in ranges], [r.step for r in ranges]
        text = f"{x.tensor.name}{starts} {self.graph._sizes(shape)} {steps}"
        text = f"tensor.extract_slice {text} : {x.tensor.type} to"
        return Node(self.graph.op(text, shape, x.tensor.dtype), values)

    def join(self, dim, *parts):
        values = numpy.concatenate([part.values for part in parts], dim)
        names, types = operand_list([part.tensor for part in parts]).split(" : ")
        text = f"tensor.concat dim({dim}) {names} : ({types}) ->"
        shape = self.typed(values.shape)
        return Node(self.graph.op(text, shape, parts[0].tensor.dtype), values)

    def view(self, x, shape):
        """Reshapes through one dimension, as front ends do."""
        tensor, size = x.tensor, x.values.size
        flat = (None if None in tensor.shape else size,)
        if len(tensor.shape) > 1:
            tensor = self.graph.reshape(tensor, [range(len(tensor.shape))], flat)
        if len(shape) > 1:
            tensor = self.graph.reshape(tensor, [range(len(shape))], self.typed(shape))
        return Node(tensor, x.values.reshape(shape))

    def broadcast(self, x, dim, size):
        values = numpy.stack([x.values] * size, dim)
        loops = list("abcdefgh"[: values.ndim])
        empty = self.graph.empty(self.typed(values.shape), x.tensor.dtype)
        indices = [loops[:dim] + loops[dim + 1 :], loops]
        copy = self.graph.generic([x.tensor], empty, indices, lambda a, _: a)
        return Node(copy, values)

    def iota(self, shape, dim, dtype):
        def body(old):
            return old.block.scalar(f"linalg.index {dim} : index", "index").to("i64")

        empty = self.graph.empty(self.typed(shape), dtype)
        tensor = self.graph.generic([], empty, ["abcdefgh"[: len(shape)]], body)
        return Node(tensor, numpy.indices(shape)[dim].astype("float64"))

    def literal(self, values, dtype):
        text = f"arith.constant dense<{values.astype(float).tolist()}> :"
        return Node(self.graph.op(text, values.shape, dtype), values.astype("float64"))


class _Draw:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.model = Rearranger(DYNAMIC if seed % 3 == 0 else None)
        self.dtype = self.rng.choice(["f16", "f32"])
        shape = self.rng.choices([1, 2, 4, 6, 8, 16], k=self.rng.randint(1, 3))
        shape.insert(self.rng.randint(0, len(shape)), DYNAMIC if seed % 3 < 2 else 4)
        self.nodes = [self.model.input(tuple(shape), self.dtype)]

    def static_dim(self, x):
        dims = [d for d, size in enumerate(x.values.shape) if size != DYNAMIC]
        return self.rng.choice(dims) if dims else None

    def part(self, x, dim, indices):
        ranges = [range(size) for size in x.values.shape]
        ranges[dim] = indices
        return self.model.slice(x, *ranges)

    def partner(self, x):
        """A tensor that broadcasts to `x`."""
        shape = x.values.shape
        alike = [y for y in self.nodes if y.values.shape == shape]
        own = tuple(self.rng.choice([size, size, 1]) for size in shape)
        kind = self.rng.randrange(4)
        if kind == 0:
            return self.rng.choice(alike)
        if kind == 1:
            return self.model.iota(own, self.rng.randrange(len(own)), self.dtype)
        if kind == 2 and DYNAMIC not in own:
            return self.model.literal(integers(own, len(self.nodes)), self.dtype)
        return self.model.input(own, self.dtype)

    def combine(self, x):
        op = self.rng.choice(["add", "sub", "max", "min"])
        return self.model.map(
            lambda a, b: a.apply(op, b), self.dtype, x, self.partner(x)
        )

    def transpose(self, x):
        rank = x.values.ndim
        return self.model.transpose(x, self.rng.sample(range(rank), rank))

    def reshape(self, x):
        shape = [DYNAMIC] * (x.values.size % DYNAMIC == 0)
        rest = x.values.size // math.prod(shape)
        for _ in range(self.rng.randint(0, 2)):
            shape.append(self.rng.choice([n for n in range(1, 17) if rest % n == 0]))
            rest //= shape[-1]
        shape.append(rest)
        self.rng.shuffle(shape)
        return self.model.view(x, tuple(shape))

    def slice(self, x):
        if (dim := self.static_dim(x)) is None:
            return x
        size = x.values.shape[dim]
        start = self.rng.choice([0, size // 2, size - 1, self.rng.randrange(size)])
        stop = self.rng.choice([size, self.rng.randint(start + 1, size)])
        indices = range(start, stop, self.rng.choice([1, 1, 2, 3]))
        return self.part(x, dim, indices) if len(indices) % DYNAMIC else x

    def rotate(self, x):
        dim = self.static_dim(x)
        if dim is None or (size := x.values.shape[dim]) < 2:
            return x
        cut = self.rng.choice([size // 2, size // 2, self.rng.randrange(1, size)])
        if cut % DYNAMIC == 0 or (size - cut) % DYNAMIC == 0:
            return x
        high = self.part(x, dim, range(cut, size))
        negated = self.model.map(lambda a: a * -1, self.dtype, high)
        return self.model.join(dim, negated, self.part(x, dim, range(cut)))

    def stack(self, x):
        dim = self.static_dim(x)
        return x if dim is None else self.model.join(dim, x, self.combine(x))

    def pad(self, x):
        if (dim := self.static_dim(x)) is None:
            return x
        before, after = [0] * x.values.ndim, [0] * x.values.ndim
        before[dim], after[dim] = self.rng.randrange(3), self.rng.randrange(3)
        size = x.values.shape[dim] + before[dim] + after[dim]
        return self.model.pad(x, before, after, 3.0) if size % DYNAMIC else x

    def broadcast(self, x):
        dim = self.rng.randint(0, x.values.ndim)
        return self.model.broadcast(x, dim, self.rng.randint(1, 3))

    def reduce(self, x):
        dim = self.rng.randrange(x.values.ndim)
        top = self.model.reduce("max", x, -1000.0, dim)
        if self.rng.random() < 0.5:
            return top
        return self.model.map(lambda a, b: a - b, self.dtype, x, top)

    def multiply(self, x):
        k = x.values.shape[-1]
        if k == DYNAMIC or not 1 < x.values.ndim < 5:
            return x
        n = self.rng.choice([8, 16, 32])
        w = self.model.input((n, k), self.dtype)
        rows = "abc"[: x.values.ndim - 1]
        product = self.model.einsum(f"{rows}k,nk->{rows}n", x, w)
        small = self.model.map(lambda a: a.apply("arith.remf", 5), "f32", product)
        return self.model.cast(self.rng.choice([small, product]), self.dtype)

    def call(self):
        steps = [self.combine] * 4 + [self.transpose, self.reshape, self.slice] * 2
        steps += [self.rotate, self.stack, self.pad, self.broadcast, self.reduce]
        steps += [self.multiply] * 2
        for _ in range(self.rng.randint(6, 20)):
            x = self.rng.choice(self.nodes[-2:] + self.nodes[-1:] * 3)
            y = self.rng.choice(steps)(x)
            # Larger values would not be exact.
            if y.values.ndim < 6 and y.values.size < 2e4 and abs(y.values).max() < 500:
                self.nodes.append(y)
        others = self.rng.sample(self.nodes[:-1], self.rng.randrange(2))
        return self.model.call(self.nodes[-1], *others)


def random_rearrangement(seed):
    return _Draw(seed).call()
