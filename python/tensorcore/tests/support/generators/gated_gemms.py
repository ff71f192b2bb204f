"""Seeded random gated GEMMs: two GEMMs that share A, and an op that combines them."""

import random

from tensorcore._ir import operand_list
from tensorcore.tests.support.calls import capability
from tensorcore.tests.support.generators import random_gemms
from tensorcore.tests.support.generators.graphs import Model, Node
from tensorcore.tests.support.launches import Place


def _relu(a):
    return a.apply("max", 0)


def _start(rng, chip):
    """Returns a model, its operand A, and the shape of a weight."""
    m, n, k = rng.randint(70, 300), rng.randint(2, 330), 8 * rng.randint(1, 8)
    n = n if rng.random() < 0.4 else 8 * -(-n // 8)
    k = rng.choice([k, k, 5 * k, k + 3])
    model = Model(m if m not in (n, 2 * n, k) and rng.random() < 0.3 else None)
    dtype = rng.choice(["f16", "bf16"]) if capability(chip) >= 80 else "f16"
    return model, model.input((m, k), dtype), (n, k)


def _make_call(rng, model, results, chip):
    places = {}
    if rng.random() < 0.3:
        places = {rng.randrange(len(model.inputs) + 1): Place(offset=1)}
    return model.call(*results, chip=chip, options={"sm_count": 2}, places=places)


def in_linalg(seed, chip):
    """Draws a gated GEMM as a front end spells it, with stacked or separate weights."""
    rng = random.Random(f"{seed} {chip}")
    model, x, (n, k) = _start(rng, chip)
    dtype = x.tensor.dtype
    if rng.random() < 0.4:
        both = model.linear(x, model.input((2 * n, k), dtype), dtype)
        halves = [model.columns(both, start, n) for start in (0, n)]
    else:
        halves = [model.linear(x, model.input((n, k), dtype), dtype) for _ in "gu"]
    for index, half in enumerate(halves):
        if shape := rng.choice([None, None, (n,), half.values.shape]):
            shift = model.input(shape, dtype)
            halves[index] = model.map(lambda a, b: a + b, dtype, half, shift)
    gate = model.map(_relu, dtype, halves[0])
    result = rng.choice(["bf16", "f32"])
    y = model.map(lambda g, u: g.to("f32") * u.to("f32"), result, gate, halves[1])
    return _make_call(rng, model, rng.choice([[y], [y], [y], [y, gate]]), chip)


def _written(rng, chip):
    model, x, shape = _start(rng, chip)
    transposed = rng.random() < 0.85
    weights = [
        model.input(shape if transposed else shape[::-1], x.tensor.dtype) for _ in "gu"
    ]
    gate, up = (x.values @ (w.values.T if transposed else w.values) for w in weights)
    attributes = ["transpose_b"] * transposed
    if chip == "sm_90a" and rng.random() < 0.7:
        warps = rng.choice([4, 4, 8])
        tile = [warps * rng.choice([16, 32]), rng.choice([8, 24, 48, 64, 96, 128])]
        attributes.append(
            f"schedule = #tensorcore.schedule<warps = [{warps}, 1], "
            f"tile = {[*tile, rng.choice([32, 64])]}, "
            f"roles = {rng.choice(['cooperative', 'ping_pong'])}, "
            f"cluster = {rng.choice(random_gemms.CLUSTERS)}>"
        )
    empty = model.graph.empty(model.typed(gate.shape), "f32")
    text = f"""tensorcore.gemm {{{", ".join(attributes)}}}
      ins({operand_list([x.tensor, weights[0].tensor])}) outs({operand_list([empty])})
      paired_b({operand_list([weights[1].tensor])}) epilogue {{
      ^bb0(%first: f32, %second: f32, %old: f32):
        %twice = arith.addf %first, %first : f32
        %difference = arith.subf %twice, %second : f32
        tensorcore.yield %difference : f32
      }} ->"""
    y = Node(model.graph.op(text, empty.shape, "f32"), 2 * gate - up)
    return _make_call(rng, model, [model.map(_relu, "f32", y)], chip)


def with_paired_b(seed, chip):
    """Draws a gated GEMM as one op, usually with a pinned schedule."""
    rng = random.Random(f"{seed} {chip}")
    while not random_gemms.fits(call := _written(rng, chip)):
        pass
    return call
