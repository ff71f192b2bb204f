"""Seeded random epilogues that look beyond one element, with their exact results."""

import random

import numpy

from tensorcore._ir import operand_list
from tensorcore.tests.support.generators import random_gemms
from tensorcore.tests.support.generators.graphs import Model, Node

_REDUCE = {"sum": numpy.add, "max": numpy.maximum, "min": numpy.minimum}


def _neighbors(x, distance):
    halves = x.reshape(*x.shape[:-1], -1, 2, distance)
    return halves[..., ::-1, :].reshape(x.shape)


def reduce_blocks(x, kind, rows, columns):
    """Returns the total of each block, and the same for each of its elements."""
    m, n = x.shape[-2:]
    totals = _REDUCE[kind].reduceat(x, range(0, m, rows), -2)
    totals = _REDUCE[kind].reduceat(totals, range(0, n, columns), -1)
    return totals, totals.repeat(rows, -2).repeat(columns, -1)[..., :m, :n]


class _Written:
    """One `tensorcore.gemm`, whose epilogue grows by random steps."""

    def __init__(self, rng, chip):
        self.rng, self.chip = rng, chip
        self.span = rng.choice([8, 16, 48, 64, 128])
        m, n = rng.choice([1, 7, 21, 80]), self.span * rng.randint(1, 3)
        batch, k = rng.choice([(), (), (2,)]), rng.choice([0, 16, 24, 40, 40, 520])
        self.model = model = Model(m if m == 21 and rng.random() < 0.5 else None)
        self.ins = [model.input((*batch, m, k)), model.input((n, k))]
        self.values = self.ins[0].values @ self.ins[1].values.T
        self.loops = ["b"] * len(batch) + ["m", "n"]
        self.lines, self.name = [], "%acc"
        self.extras, self.also, self.yields = [], [], []

    def define(self, text):
        self.lines.append(f"%e{len(self.lines)} = {text}")
        return f"%e{len(self.lines) - 1}"

    def add(self, name, values):
        """Adds to twice the value so far, so that the order of steps shows."""
        twice = self.define(f"arith.addf {self.name}, {self.name} : f32")
        self.name = self.define(f"arith.addf {twice}, {name} : f32")
        self.values = 2 * self.values + values

    def extra(self, node, indices):
        self.extras.append((node, indices))
        return f"%x{len(self.extras) - 1}"

    def index(self):
        dim = self.rng.randrange(self.values.ndim)
        whole = self.define(f"tensorcore.index {dim}")
        narrow = self.define(f"arith.index_cast {whole} : index to i32")
        real = self.define(f"arith.sitofp {narrow} : i32 to f32")
        self.add(real, numpy.indices(self.values.shape)[dim])

    def table(self):
        m, n = numpy.indices(self.values.shape)[-2:]
        node = self.model.input((3, 2, 4), "f32")
        name = self.extra(node, "m mod 3, (n floordiv 4) mod 2, n mod 4")
        self.add(name, node.values[m % 3, n // 4 % 2, n % 4])

    def residual(self):
        node = self.model.input(self.values.shape, "f32")
        self.add(self.extra(node, ", ".join(self.loops)), node.values)

    def neighbor(self):
        distance = self.rng.choice([1, 2, 4, self.span // 2, self.span // 2])
        name = self.define(f"tensorcore.neighbor {self.name} by {distance}")
        self.add(name, _neighbors(self.values, distance))

    def reduce(self):
        kind = self.rng.choice(list(_REDUCE))
        block = self.rng.choice([(1, self.span), (16, 1), (16, 64), (1, 256)])
        name = self.define(f"tensorcore.reduce {kind} {self.name} over {list(block)}")
        totals, spread = reduce_blocks(self.values, kind, *block)
        if self.model.dynamic or self.rng.random() < 0.5:
            self.add(name, spread)
        else:
            self.also.append(Node(self.model.graph.empty(totals.shape, "f32"), totals))
            self.yields.append(name)

    def scatter(self):
        """Returns the yielded indices. Some rows are out of range, and are skipped."""
        *batch, m, n = self.values.shape
        rows = numpy.array(self.rng.sample(range(-1, 100), m), "int32")
        row = self.extra(self.model.input((m,), "i32", rows), "m")
        cache = self.model.input((*batch, n, 96), "f32")
        values = cache.values.copy()
        inside = (rows >= 0) & (rows < 96)
        values[..., rows[inside]] = self.values[..., inside, :].swapaxes(-1, -2)
        self.also.append(Node(cache.tensor, values))
        self.yields.append(self.name)
        dims = [*range(len(batch)), len(batch) + 1]
        indices = [self.define(f"tensorcore.index {dim}") for dim in dims]
        return [*indices, self.define(f"arith.index_cast {row} : i32 to index")]

    def call(self):
        rng, graph = self.rng, self.model.graph
        local = [self.index, self.table, self.residual]
        steps = rng.choice([local, *[local + [self.neighbor, self.reduce] * 3] * 3])
        for step in rng.choices(steps, k=2):
            step()
        indices = self.scatter() if rng.random() < 0.5 else []
        pins = ["split_k = 2", "swap = true"] if steps is local else ["stages = 3"]
        pin = rng.choice(["", f", schedule = #tensorcore.schedule<{rng.choice(pins)}>"])

        c = Node(graph.empty(self.model.typed(self.values.shape), "f32"), self.values)
        outputs = [c, *self.also]
        text = f"tensorcore.gemm {{transpose_b{pin}}}"
        for clause, nodes in (
            ("ins", self.ins),
            ("outs", [c]),
            ("also", self.also),
            ("extras", [node for node, _ in self.extras]),
        ):
            if nodes:
                text += f" {clause}({operand_list([node.tensor for node in nodes])})"
        if self.extras:
            loops = ", ".join(self.loops)
            maps = (f"affine_map<({loops}) -> ({own})>" for _, own in self.extras)
            text += f" maps [{', '.join(maps)}]"
        extras = "".join(
            f"%x{i}: {node.tensor.dtype}, " for i, (node, _) in enumerate(self.extras)
        )
        yielded = ", ".join([self.name, *self.yields, *indices])
        types = ", ".join(["f32"] * len(outputs) + ["index"] * len(indices))
        body = "\n".join([*self.lines, f"tensorcore.yield {yielded} : {types}"])
        text += f" epilogue {{\n^bb0(%acc: f32, {extras}%old: f32):\n{body}\n}} ->"
        tensors = graph.op_with_results(text, [node.tensor for node in outputs])
        results = [Node(t, n.values) for t, n in zip(tensors, outputs, strict=True)]
        return self.model.call(*results, chip=self.chip, options={"sm_count": 2})


def written(seed, chip):
    rng = random.Random(f"{seed} {chip}")
    while not random_gemms.fits(call := _Written(rng, chip).call()):
        pass
    return call


def _rotate(model, y, cos, sin):
    half = y.values.shape[-1] // 2
    low, high = (model.columns(y, start, half) for start in (0, half))
    turned = model.concat(model.map(lambda a: a * -1, "f16", high), low)
    return model.map(lambda a, b, c, s: a * c + b * s, "f16", y, turned, cos, sin)


class _Heads:
    """Random ops on the heads of a GEMM's result, as front ends spell them."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        b, s = rng.choice([(1, 1), (3, 1), (1, 11), (3, 11)])
        h, d = rng.choice([1, 2, 5]), rng.choice([8, 16, 20, 48, 64])
        self.model = model = Model(rng.choice([None, None, 3, 11]))
        x, w = model.input((b, s, 24)), model.input((h * d, 24))
        y = model.einsum("bsk,nk->bsn", x, w, rng.choice(["f16", "f32"]))
        if rng.random() < 0.4:
            y = model.map(lambda a, c: a.to("f32") + c, "f16", y, self.extra((h * d,)))
        y = model.reshape(y, [[0], [1], [2, 3]], (b, s, h, d))
        self.y = model.transpose(y, (0, 2, 1, 3)) if rng.random() < 0.5 else y

    def extra(self, shape):
        return self.model.input(shape, "f32")

    def table(self, y):
        """Adds an argument that is broadcast along some dimensions of `y`."""
        *outer, width = y.values.shape
        return self.extra((*(self.rng.choice([1, size]) for size in outer), width))

    def rotate(self, y):
        y = self.model.cast(y, "f16")
        cos, sin = (self.model.cast(self.table(y), "f16") for _ in "cs")
        return _rotate(self.model, y, cos, sin)

    def swap_pairs(self, y):
        model, shape, groups = self.model, y.values.shape, [[0], [1], [2], [3, 4]]
        pairs = model.reshape(y, groups, (*shape[:-1], shape[-1] // 2, 2))
        swapped = model.concat(*(model.columns(pairs, at, 1) for at in (1, 0)))
        return model.map(
            lambda a, c, t: a.to("f32") * t + c.to("f32"),
            "f32",
            *(y, model.reshape(swapped, groups, shape), self.table(y)),
        )

    def normalize(self, y):
        op, start = self.rng.choice([("add", 1), ("max", -9), ("min", 9)])
        total = self.model.reduce(op, self.model.cast(y, "f32"), start)
        total = self.model.map(lambda a: a.apply("arith.remf", 7), "f32", total)
        return self.model.map(lambda a, t: a.to("f32") - t, "f32", y, total)

    def shift(self, y):
        return self.model.map(lambda a, t: a.to("f32") + t, "f32", y, self.table(y))

    def call(self, chip):
        steps = [self.rotate, self.swap_pairs, self.normalize, self.shift]
        nodes = [self.y]
        for step in self.rng.choices(steps, k=self.rng.randint(1, 3)):
            nodes.append(step(nodes[-1]))
        earlier = self.rng.choice([[], [], [], nodes[-2:-1]])
        return self.model.call(nodes[-1], *earlier, chip=chip)


def in_linalg(seed, chip):
    return _Heads(seed).call(chip)


def _append(model, y, position):
    """Writes the rows of `y`, one for each sequence, into a cache at `position`."""
    m, heads, width = y.values.shape
    cache = model.input((m, heads, 6, width))
    rows = model.reshape(y, [[0], [1], [2, 3]], (m, heads, 1, width)).tensor
    at = model.graph.element(position.tensor)
    text = (
        f"tensor.insert_slice {rows.name} into {cache.tensor.name}[0, 0, {at}, 0] "
        f"{list(rows.shape)} [1, 1, 1, 1] : {rows.type} into"
    )
    values = cache.values.copy()
    values[:, :, int(position.values)] = y.values
    return Node(model.graph.op(text, values.shape, "f16"), values)


def decoding_step(m, width, normalizes, chip):
    """Spells q, k and v in linalg, with RoPE and the writes into their caches."""
    model = Model()
    x = model.input((m, 24))
    cos, sin = (model.input((m, 1, width)) for _ in "cs")
    position = model.input((), "i32", numpy.array(4, "int32"))

    def project(heads):
        y = model.linear(x, model.input((heads * width, 24)), "f16")
        return model.reshape(y, [[0], [1, 2]], (m, heads, width))

    def rotate(y):
        if normalizes:
            top = model.reduce("max", model.cast(y, "f32"), -1000)
            y = model.map(lambda a, t: a.to("f32") - t, "f16", y, top)
        return _rotate(model, y, cos, sin)

    q, k, v = rotate(project(4)), rotate(project(2)), project(2)
    caches = (_append(model, y, position) for y in (k, v))
    return model.call(q, *caches, chip=chip)


def statistic(dims, chip):
    """Reduces a GEMM's result along `dims`. Only column sums keep that result."""
    model = Model()
    y = model.linear(model.input((150, 24)), model.input((328, 24)))
    loops = "".join(loop for dim, loop in enumerate("mn") if dim not in dims)
    values = numpy.abs(y.values).max(dims)
    init = model.graph.full(values.shape, "f32")

    def body(a, top):
        return a.apply("math.absf").apply("max", top)

    top = Node(model.graph.generic([y.tensor], init, ["mn", loops], body), values)
    # Saved traffic counts for much on a card with slow memory.
    options = {"memory_gbps": 50}
    return model.call(top, *[y] * (0 in dims), chip=chip, options=options)
