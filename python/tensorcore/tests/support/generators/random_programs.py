"""Random programs of views, partial writes, reductions and chains that fuse.

Values are small integers or are not finite, so sums are exact in any order.
"""

import math

import numpy

from tensorcore.tests.support.generators.programs import (
    Program,
    convert,
    is_float,
    typed,
)

_VIEWS = ["slice", "insert", "pad", "concat", "collapse", "expand", "cast", "transpose"]
_MAPS = ["map", "arith", "broadcast", "write_part", "look_up", "branch", "reduce"]
_CHAINS = ["argmax", "einsum", "conv", "softmax", "norm", "gate", "dequantize"]
# Each mode lists the steps that it draws from. In "units", most sizes are 1.
MODES = {
    "views": [*_VIEWS, "map", "write_part"],
    "units": [*_VIEWS, "slice", "insert", "map", "reduce", "einsum"],
    "maps": [*_VIEWS, *_MAPS, *_MAPS],
    "chains": [*_VIEWS, *_MAPS, *_CHAINS, *_CHAINS, "attention", "attention"],
}


def _loops(count, first=0):
    return [f"d{loop}" for loop in range(first, first + count)]


class _Draw:
    """Grows a program. A step maps a tensor to the next, or to None if it cannot."""

    def __init__(self, seed, mode):
        self.p = Program(f"{mode} {seed}", dynamic=[0, 0.25, 0.6][seed % 3])
        self.random, self.chance = self.p.random, self.p.chance
        self.choice, self.data = self.random.choice, numpy.random.default_rng(seed)
        self.steps, self.pool = MODES[mode], []
        self.sizes = [1, 1, 1, 2, 3] if mode == "units" else [1, 2, 3, 4, 5, 8, 9, 16]
        self.sizes += [0] * self.chance(0.1)
        self.odd = self.choice([0, 0, 0.01])

    def size(self):
        return self.choice(self.sizes)

    def dtype(self):
        return self.choice(["f16", "bf16", "f32", "f32", "f64", "i8", "i32", "i64"])

    def dim(self, x):
        return self.random.randrange(len(x.shape))

    def tensor(self, shape, dtype, finite=False):
        """Returns an earlier tensor, an argument, a constant or a fill."""
        shape = tuple(shape)
        old = [x for x in self.pool if (x.shape, x.dtype) == (shape, dtype)]
        if old and not finite and self.chance(0.4):
            return self.choice(old)
        values = numpy.array(self.data.integers(-3, 4, shape), "float64")
        if is_float(dtype) and not finite:
            odd = self.data.random(shape) < self.odd
            values[odd] = self.choice([math.inf, -math.inf, math.nan])
        if self.chance(0.1):
            return self.p.fill(shape, dtype, self.choice([0, 0, 1, -2]))
        if self.chance(0.1) and values.size < 200:
            return self.p.dense(values, dtype)
        return self.p.argument(values, dtype)

    def elementwise(self, body, dtype, x, *others):
        """Maps `body` over `x` and `others`, which pair tensors with indices."""
        loops = _loops(len(x.shape))
        output = self.p.empty(x.shape, dtype, like=[x]), loops
        return self.p.generic(
            x.shape,
            [(x, loops), *others],
            [output],
            lambda *scalars: [self.p.to(body(*scalars[:-1]), dtype)],
        )[0]

    def small(self, x, dtype):
        return self.elementwise(
            lambda _, a: self.p.apply("rem", self.p.to(a, "f32"), 4), dtype, x
        )

    def finite(self, x, dtype):
        return self.small(self.elementwise(lambda _, a: a, "i32", x), dtype)

    def mix(self, dtype, *scalars):
        total = self.p.to(scalars[0], dtype)
        for scalar in scalars[1:]:
            op = self.choice(["add", "sub", "mul", "max", "min"])
            total = self.p.apply(op, total, self.p.to(scalar, dtype))
        return self.p.apply("rem", total, 7) if len(scalars) > 1 else total

    def runs(self, x):
        """Draws a range per dimension, and the unit dimensions that a slice drops."""
        runs = []
        for size in x.shape:
            first = self.random.randint(0, max(0, size - self.chance(0.95)))
            run = range(first, size, self.choice([1, 1, 2]))
            run = run[: self.random.randint(1, max(1, len(run)))]
            runs.append(run if self.chance(0.6) else range(size))
        dropped = [d for d, run in enumerate(runs) if len(run) == 1]
        return runs, [d for d in dropped if self.chance(0.5)][: len(runs) - 1]

    # Views.

    def slice(self, x):
        return self.p.slice(x, *self.runs(x))

    def insert(self, x):
        runs, dropped = self.runs(x)
        if self.chance(0.4):
            part = self.map(self.p.slice(x, runs, dropped), x.dtype)
        else:
            shape = [len(run) for dim, run in enumerate(runs) if dim not in dropped]
            part = self.tensor(shape, x.dtype)
        return self.p.insert(part, x, runs, dropped)

    def pad(self, x):
        low = [self.choice([0, 0, 1, 2, -1, -3]) for _ in x.shape]
        high = [
            max(self.choice([0, 0, 1, 2, -1]), -size - before)
            for size, before in zip(x.shape, low, strict=True)
        ]
        padded = self.p.pad(x, low, high, self.choice([0, 0, 2, None]))
        if self.chance(0.8):
            return padded
        # Front ends insert zeros into a transposed convolution's input in this way.
        zeros = self.p.fill([2 * size for size in padded.shape], x.dtype, 0)
        return self.p.insert(padded, zeros, [range(0, n, 2) for n in zeros.shape])

    def concat(self, x):
        dim, parts = self.dim(x), [x]
        for _ in range(self.choice([1, 2])):
            shape = [*x.shape[:dim], self.choice([0, 1, 2]), *x.shape[dim + 1 :]]
            parts.append(self.tensor(shape, x.dtype))
        self.random.shuffle(parts)
        return self.p.concat(parts, dim)

    def collapse(self, x):
        groups = [[0]]
        for dim in range(1, len(x.shape)):
            groups.append([dim]) if self.chance(0.5) else groups[-1].append(dim)
        return self.p.collapse(x, groups) if len(groups) < len(x.shape) else None

    def expand(self, x):
        parts, dim = [[size] for size in x.shape], self.dim(x)
        size = x.shape[dim]
        factor = self.choice([f for f in range(1, size + 2) if size % f == 0])
        parts[dim] = [factor, size // factor]
        return self.p.expand(x, parts)

    def cast(self, x):
        return self.p.cast(x, [self.chance(0.5) for _ in x.shape])

    def transpose(self, x):
        return self.p.transpose(
            x, self.random.sample(range(len(x.shape)), len(x.shape))
        )

    def broadcast(self, x):
        return self.p.broadcast(x, self.random.randint(0, len(x.shape)), self.size())

    # Ops with a body.

    def map(self, x, dtype=None):
        dtype, others = dtype or self.dtype(), []
        for _ in range(self.choice([0, 1, 1, 2])):
            ways = [
                self.choice(
                    [(d, n)] * 4
                    + [("0", 1), ("1", 3), (f"{d} * 2", 2 * n), (f"{n - 1} - {d}", n)]
                )
                for d, n in zip(_loops(len(x.shape)), x.shape, strict=True)
                if self.chance(0.8)
            ]
            self.random.shuffle(ways)
            shape = [size for _, size in ways]
            others.append((self.tensor(shape, self.dtype()), [i for i, _ in ways]))

        def body(index, *scalars):
            extra = [index(self.dim(x))] if self.chance(0.15) else []
            return self.mix(dtype, *scalars, *extra)

        return self.elementwise(body, dtype, x, *others)

    def arith(self, x):
        y = self.p.cast(self.tensor(x.shape, x.dtype), x.dynamic)
        return self.p.apply(self.choice(["sub", "max", "min"]), x, self.choice([x, y]))

    def write_part(self, x):
        """Writes a row, a diagonal or every other element, or has an empty loop."""
        sizes, indices, loops = list(x.shape), [], _loops(len(x.shape))
        for loop, size in zip(loops, x.shape, strict=True):
            indices += self.choice(
                [
                    *[[(loop, size)]] * 3,
                    [(loop, size), (loop, size)],
                    [(loop, size), (self.choice("01"), 2)],
                    [(f"{loop} * 2 + 1", 2 * size + 1)],
                ]
            )
        shape, inputs = [size for _, size in indices], [(x, loops)]
        if len(shape) > 6 or math.prod(shape) > 20000:
            return None
        if self.chance(0.3):
            sizes.append(self.choice([0, 1]))
            inputs.append((self.tensor(sizes[-1:], "f32"), [f"d{len(loops)}"]))
        output = self.tensor(shape, x.dtype), [index for index, _ in indices]
        count = self.choice([1, 1, len(inputs) + 1])
        return self.p.generic(
            sizes, inputs, [output], lambda _, *xs: [self.mix(x.dtype, *xs[:count])]
        )[0]

    def look_up(self, x):
        if 0 in x.shape:
            return None
        count = self.size()
        ids = [
            self.p.argument(self.data.integers(0, size, count), "i32")
            for size in x.shape
        ]

        def body(_, *scalars):
            at = [self.p.to(scalar, "index") for scalar in scalars]
            values = x.values[tuple(index.values.astype(int) for index in at)]
            if self.chance(0.5):
                valid = self.p.greater(scalars[0], self.p.constant(-1, "i32"))
                self.p.lines.append(f'cf.assert {valid}, "a negative index"')
            text = f"tensor.extract {x}[{', '.join(map(str, at))}] : {x.type}"
            return self.p.emit(text, x.dtype, values)

        return self.elementwise(body, x.dtype, ids[0], *((i, ["d0"]) for i in ids[1:]))

    def branch(self, x):
        def build():
            side = self.choice([self.arith, self.insert, self.cast])(x)
            return self.p.cast(side, x.dynamic)

        return self.p.branch(self.chance(0.5), build)

    def reduce_along(self, x, dim, op, start=None):
        """Returns a reduction of `x`, and its indices in terms of the loops of `x`."""
        loops = _loops(len(x.shape))
        kept, shape = loops.copy(), list(x.shape)
        kept[dim], shape[dim] = "0", 1
        if len(shape) > 1 and self.chance(0.6):
            del kept[dim], shape[dim]
        if start is None:
            init = self.tensor(shape, x.dtype)
        else:
            init = self.p.fill(shape, x.dtype, start, [x])
        [result] = self.p.generic(
            x.shape,
            [(x, loops)],
            [(init, kept)],
            lambda _, a, b: [self.p.apply(op, a, b)],
        )
        return result, kept

    def reduce(self, x):
        op = self.choice(["add", "max", "min"])
        x = self.small(x, self.choice(["f32", "f64", "i32"])) if op == "add" else x
        return self.reduce_along(x, self.dim(x), op, self.choice([0, None]))[0]

    def argmax(self, x):
        if len(x.shape) < 2:
            return None
        x, dim, loops = self.finite(x, "f32"), self.dim(x), _loops(len(x.shape))
        shape, kept = (
            numpy.delete(x.shape, dim).tolist(),
            loops[:dim] + loops[dim + 1 :],
        )
        starts = self.p.fill(shape, "f32", -math.inf), self.p.fill(shape, "i64", 0)

        def body(index, a, best, place):
            here = self.p.to(index(dim), "i64")
            wins = self.p.greater(a, best)
            return [self.p.apply("max", a, best), self.p.select(wins, here, place)]

        return self.p.generic(x.shape, [(x, loops)], [(s, kept) for s in starts], body)[
            1
        ]

    # Chains that the compiler raises or fuses.

    def contract(self, sizes, x, y, indices, dtype, init=None):
        """Appends a contraction. `x` and `y` each pair a tensor with its indices."""
        shape = [sizes[int(loop[1:])] for loop in indices]
        init = init or self.p.fill(shape, dtype, 0, [x[0], y[0]])

        def body(_, a, b, total):
            product = self.p.apply("mul", self.p.to(a, dtype), self.p.to(b, dtype))
            return [self.p.apply("add", total, product)]

        return self.p.generic(sizes, [x, y], [(init, indices)], body)[0]

    def types(self):
        return self.choice(
            [("f16", "f32"), ("bf16", "f32"), ("f32", "f32"), ("i8", "i32")]
        )

    def einsum(self, x):
        (narrow, wide), rank = self.types(), len(x.shape)
        loops, sizes = _loops(rank + 1), [*x.shape, self.size()]
        roles = [self.choice("mmkkb") for _ in x.shape]
        theirs = [d for d, r in zip(loops, [*roles, "n"], strict=True) if r != "m"]
        ours = [d for d, r in zip(loops, [*roles, "n"], strict=True) if r != "k"]
        for indices in theirs, ours:
            self.random.shuffle(indices)
        y, init = (
            self.small(self.tensor([sizes[int(d[1:])] for d in own], "f32"), dtype)
            for own, dtype in ((theirs, narrow), (ours, wide))
        )
        x = self.small(x, narrow), loops[:rank]
        return self.contract(
            sizes, x, (y, theirs), ours, wide, self.choice([None, init])
        )

    def conv(self, x):
        """Convolves the last two dimensions as pixels and channels, or depthwise."""
        if len(x.shape) < 2 or 0 in x.shape:
            return None
        (narrow, wide), rank = self.types(), len(x.shape)
        taps, stride, gap = (self.choice([1, 2, 3]) for _ in range(3))
        span = (taps - 1) * gap + 1
        widths = [*[0] * (rank - 2), self.choice([span // 2, span - 1]), 0]
        x = self.p.pad(self.small(x, narrow), widths, widths, 0)
        *batch, pixel, channel, tap, out = _loops(rank + 2)
        sizes = [*x.shape[:-2], (x.shape[-2] - span) // stride + 1, x.shape[-1], taps]
        image = x, [*batch, f"{pixel} * {stride} + {tap} * {gap}", channel]
        own = [tap, channel]
        if self.chance(0.7):
            sizes.append(self.choice([1, 3, 8]))
            own.append(out)
        w = self.tensor([sizes[int(d[1:])] for d in own], narrow, finite=True)
        w = self.p.cast(w, [False] * len(own))
        return self.contract(sizes, image, (w, own), [*batch, pixel, own[-1]], wide)

    def one_hot(self, x):
        """Takes the softmax of rows whose largest element is far above the others."""
        p, last = self.p, len(x.shape) - 1
        if self.chance(0.4):
            empty = p.empty(x.shape, "f32", x.dynamic, [x])
            text = f"linalg.softmax dimension({last}) ins({typed([x])}) "
            values = convert(x.values == x.values.max(-1, keepdims=True), "f32")
            return p.emit(
                f"{text}outs({typed([empty])}) -> @", "f32", values, x.dynamic
            )

        def exponential(_, a, top):
            shifted = p.apply("sub", a, top)
            return p.emit(f"math.exp {shifted} : @", "f32", shifted.values == 0)

        def share(_, a, total):
            return p.emit(f"arith.divf {a}, {total} : @", "f32", a.values)

        exponentials = self.elementwise(
            exponential, "f32", x, self.reduce_along(x, last, "max", -math.inf)
        )
        return self.elementwise(
            share, "f32", exponentials, self.reduce_along(exponentials, last, "add", 0)
        )

    def spread(self, x):
        """Sets the elements of each row far apart."""
        order = self.p.dense(numpy.arange(x.shape[-1]) * 256.0, "f32")

        def body(_, a, offset):
            return self.p.apply(
                "add", self.p.apply("mul", a, 256 * x.shape[-1]), offset
            )

        return self.elementwise(body, "f32", x, (order, [f"d{len(x.shape) - 1}"]))

    def softmax(self, x):
        return (
            None if 0 in x.shape else self.one_hot(self.spread(self.finite(x, "f32")))
        )

    def norm(self, x):
        last = len(x.shape) - 1
        x = self.small(x, "f32")
        for op, start in ("add", 0), ("max", -9):
            x = self.elementwise(
                lambda _, a, b: self.p.apply("sub", a, b),
                "f32",
                x,
                self.reduce_along(x, last, op, start),
            )
        return self.small(x, self.dtype())

    def linear(self, x, w):
        *batch, k, n = _loops(len(x.shape) + 1)
        sizes = [*x.shape, w.shape[0]]
        return self.contract(sizes, (x, [*batch, k]), (w, [n, k]), [*batch, n], "f32")

    def gate(self, x):
        half, n = self.choice(["f16", "bf16"]), self.choice([3, 8])
        y = self.linear(
            self.small(x, half), self.tensor([2 * n, x.shape[-1]], half, True)
        )
        rows = [range(self.chance(0.2) * (size > 0), size) for size in y.shape[:-1]]
        gate, up = (self.p.slice(y, [*rows, range(at, at + n)]) for at in (0, n))
        other = up, _loops(len(y.shape))
        return self.elementwise(
            lambda _, a, b: self.mix("f32", a, b), half, gate, other
        )

    def dequantize(self, x):
        half, shape = self.choice(["f16", "bf16"]), (8, x.shape[-1])
        codes = self.p.cast(self.tensor(shape, "i8", finite=True), [False, False])
        scales = self.tensor(shape[:1], half, finite=True), ["d0"]
        w = self.elementwise(lambda _, q, s: self.mix(half, q, s), half, codes, scales)
        return self.small(self.linear(self.small(x, half), w), "f32")

    def attention(self, x):
        if not 2 <= len(x.shape) <= 4 or 0 in x.shape:
            return None
        half, keys, rank = (
            self.choice(["f16", "bf16"]),
            self.choice([5, 20]),
            len(x.shape),
        )
        more = [0] * (rank - 1) + [-x.shape[-1] % 8]
        q = self.p.pad(self.finite(x, half), [0] * rank, more, 1)
        k, v = (
            self.tensor([*q.shape[:-2], keys, n], half, True) for n in (q.shape[-1], 8)
        )
        *batch, i, c, j = _loops(rank + 1)
        scores = self.contract(
            [*q.shape, keys],
            (q, [*batch, i, c]),
            (k, [*batch, j, c]),
            [*batch, i, j],
            "f32",
        )
        probabilities = self.elementwise(
            lambda _, a: a, half, self.one_hot(self.spread(scores))
        )
        return self.contract(
            [*probabilities.shape, 8],
            *((probabilities, [*batch, i, c]), (v, [*batch, c, j])),
            *([*batch, i, j], "f32"),
        )

    def call(self):
        shape = [self.size() for _ in range(self.choice([1, 2, 2, 3, 3, 4]))]
        self.pool.append(self.tensor(shape, self.dtype()))
        for _ in range(self.random.randint(3, 7)):
            fits = [
                x for x in self.pool if x.values.size < 2000 and 0 < len(x.shape) < 6
            ]
            x = self.choice(fits[-2:] + fits[-1:] * 2) if fits else None
            made = x and getattr(self, self.choice(self.steps))(x)
            self.pool += [made] * bool(made)
        results = [self.pool[-1], *self.random.sample(self.pool, self.choice([0, 1]))]
        return self.p.call(results, options={"fuse": self.chance(0.8)})


def random_program(seed, mode):
    return _Draw(seed, mode).call()
