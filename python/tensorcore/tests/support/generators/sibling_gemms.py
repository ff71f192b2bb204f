"""Seeded random GEMMs that share their input, as those for q, k and v do."""

import random

from tensorcore.tests.support.generators.graphs import Model
from tensorcore.tests.support.launches import Place


def _finish(rng, model, y):
    """Gives `y` one of several epilogues, and returns its results."""
    rows, columns = y.values.shape
    dtype = y.tensor.dtype
    shape = rng.choice([None, (columns,), (columns,), (rows, columns)])
    if shape is None:
        return [y]
    shifted = model.map(lambda a, b: a + b, dtype, y, model.input(shape, dtype))
    if rng.random() < 0.7:
        return [shifted]
    return [shifted, model.map(lambda a: a.apply("max", 0), dtype, shifted)]


def draw(seed, chip):
    rng = random.Random(f"{seed} {chip}")
    m, k = rng.choice([1, 5, 8, 32, 70, 200]), rng.choice([24, 67, 128, 1032])
    model = Model(m if m == 70 else None)
    dtype = rng.choice(["f16", "bf16"] * 2 + ["f32", "f64"])
    x = model.input((m, k), dtype)
    if rng.random() < 0.6:
        x = model.map(lambda a: a.apply("min", 1), dtype, x)
    widths = [8, 16, 40, 64, 136] if rng.random() < 0.7 else [3, 16, 33, 72]
    stored_along_k = rng.random() < 0.7 or 3 in widths
    results = []
    for n in rng.choices(widths, k=rng.randint(2, 4)):
        if stored_along_k:
            y = model.linear(x, model.input((n, k), dtype), dtype)
        else:
            y = model.einsum("mk,kn->mn", x, model.input((k, n), dtype), dtype)
        results += _finish(rng, model, y)
    places = {}
    if rng.random() < 0.3:
        places = {rng.randrange(len(model.inputs) + 1): Place(offset=1)}
    options = {
        "sm_count": rng.choice([2, 6, 132]),
        "precision": rng.choice(["high", "medium"]),
    }
    return model.call(*results, chip=chip, options=options, places=places)
