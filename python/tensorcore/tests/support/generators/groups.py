"""Random graphs of SIMT ops that see their arrays in many shapes and orders."""

import math
import random

import numpy

from tensorcore.tests.support.generators.graphs import Model, Node

# Nothing else has this size, so it can be the dynamic one.
_DYNAMIC = 11
_SHAPES = [
    (2, 6, 8),
    (3, 4, 5, 8),
    (_DYNAMIC, 4, 12),
    (2, _DYNAMIC, 16),
    (6, _DYNAMIC),
    (3, 1000),
    (2, 3, 1201),
    (700, 24),
    (1, 8, 1, 16),
    (2, 20001),
]


def total(model, x, dims, op="add"):
    """Reduces `x` along `dims`, which stay in the shape with a size of 1."""
    start, reduce = {"add": (0, numpy.sum), "max": (-9, numpy.max)}[op]
    values = reduce(x.values, tuple(dims), initial=start, keepdims=True)
    loops = "abcdefgh"[: values.ndim]
    kept = ["0" if dim in dims else loop for dim, loop in enumerate(loops)]
    init = model.graph.full(model.typed(values.shape), "f32", start)
    tensor = model.graph.generic(
        [x.tensor], init, [loops, kept], lambda a, b: a.to("f32").apply(op, b)
    )
    return Node(tensor, values)


def _small(a):
    return a.apply("max", -4).apply("min", 5)


def _broadcasts(y, x):
    sizes = zip(x.values.shape, y.values.shape, strict=False)
    return x.values.ndim == y.values.ndim and all(n in (1, m) for m, n in sizes)


def _combine(model, rng, x, nodes):
    others = [y for y in nodes if y is not x and _broadcasts(y, x)]
    if not others or rng.random() < 0.15:
        shape = [rng.choice([1, n, n]) for n in x.values.shape]
        others = [model.input(tuple(shape), rng.choice(["f16", "f32"]))]
    y, op = rng.choice(others[-4:]), rng.choice(["add", "sub", "mul"])
    dtype = rng.choice(["f16", "f32"])
    return model.map(
        lambda a, b: _small(a.to("f32").apply(op, b.to("f32"))), dtype, x, y
    )


def _reduce(model, rng, x, nodes):
    rank = x.values.ndim
    some = rng.sample(range(rank), rng.randint(1, rank))
    dims = rng.choice([some, range(rng.randrange(rank), rank), [rank - 1]])
    reduced = total(model, x, list(dims), rng.choice(["add", "max"]))
    nodes.append(reduced)
    if rng.random() < 0.3:
        return model.map(_small, "f32", reduced)
    return model.map(lambda a, t: _small(a.to("f32") - t), "f32", x, reduced)


def _reshape(model, rng, x, nodes):
    shape, dim = x.values.shape, rng.randrange(x.values.ndim)
    single = [[i] for i in range(len(shape) + 1)]
    groups = [*single[:dim], [dim, dim + 1], *single[dim + 2 :]]
    factors = [n for n in (2, 3, 4) if shape[dim] % n == 0]
    if factors and len(shape) < 5 and rng.random() < 0.6:
        n = rng.choice(factors)
        parts = rng.sample([n, shape[dim] // n], 2)
        return model.reshape(x, groups, (*shape[:dim], *parts, *shape[dim + 1 :]))
    if dim + 1 == len(shape) or _DYNAMIC in shape[dim : dim + 2]:
        return x
    merged = (*shape[:dim], math.prod(shape[dim : dim + 2]), *shape[dim + 2 :])
    return model.reshape(x, groups[:-1], merged)


def _transpose(model, rng, x, nodes):
    return model.transpose(x, rng.sample(range(x.values.ndim), x.values.ndim))


def _rotate(model, rng, x, nodes):
    size = x.values.shape[-1]
    cut = rng.choice([size // 2, size // 4])
    if not cut or _DYNAMIC in (size, cut, size - cut):
        return x
    head = model.map(lambda a: a * -1, x.tensor.dtype, model.columns(x, 0, cut))
    return model.concat(model.columns(x, cut, size - cut), head)


def random_group(seed):
    rng = random.Random(seed)
    model = Model(_DYNAMIC)
    shape = rng.choice(_SHAPES)
    nodes = [model.input(shape, rng.choice(["f16", "f32"])) for _ in range(2)]
    steps = [*[_combine, _reduce] * 3, _reshape, _reshape, _transpose, _rotate]
    for _ in range(rng.randint(3, 9)):
        x = nodes[-1] if rng.random() < 0.6 else rng.choice(nodes)
        nodes.append(rng.choice(steps)(model, rng, x, nodes))
    results = [nodes[-1], *rng.sample(nodes[2:-1], rng.randint(0, 2))]
    options = {"batch_invariant": True} if rng.random() < 0.15 else {}
    return model.call(*results, options=options)
