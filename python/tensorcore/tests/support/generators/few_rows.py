"""Seeded random chains of layers on a few rows, as a decoding step has them."""

import random

from tensorcore._ir import operand_list
from tensorcore.tests.support.calls import capability
from tensorcore.tests.support.generators import random_gemms
from tensorcore.tests.support.generators.graphs import Model, Node
from tensorcore.tests.support.launches import Place


def reducers(chip):
    clusters = capability(chip) in (90, 100)
    return ["kernel", "last_block", *["cluster"] * clusters]


def _bound(a):
    return a.to("f32").apply("arith.remf", 3)


def normalize(model, x, dtype, passes=1):
    """Adds an exact stand-in for a norm: totals of each row, and a weight."""
    y = model.map(_bound, "f32", x)
    for op, start in [("add", 0), ("max", -9)][:passes]:
        total = model.reduce(op, y, start)
        y = model.map(lambda a, t: _bound(a + t), "f32", y, total)
    weights = model.input(x.values.shape[-1:], "f32")
    return model.map(lambda a, w: _bound(a * w), dtype, y, weights)


def multiply(model, x, w, schedule="", dtype="f32"):
    pin = f", schedule = #tensorcore.schedule<{schedule}>" if schedule else ""
    values = x.values @ w.values.T
    op, empty = (
        f"tensorcore.gemm {{transpose_b{pin}}}",
        model.graph.empty(values.shape, "f32"),
    )
    y = Node(model.graph.named(op, [x.tensor, w.tensor], empty), values)
    return model.cast(y, dtype) if dtype != "f32" else y


class _Chain:
    def __init__(self, seed, chip):
        self.rng = rng = random.Random(f"{seed} {chip}")
        self.chip, self.model = chip, Model()
        self.half = rng.choice(["f16", "bf16"]) if capability(chip) >= 80 else "f16"
        self.m = rng.choice([1, 1, 1, 2, 2, 3, 8])

    def width(self):
        return self.rng.choice([32, 96, 256, 544])

    def pin(self):
        rng = self.rng
        split = f"split_k = {rng.randint(2, 4)}"
        return rng.choice(
            [
                "",
                "",
                "swap = true",
                "swap = false",
                f"{split}, reducer = {rng.choice(reducers(self.chip)[1:])}",
            ]
        )

    def weights(self, n, x):
        model, k, dtype = self.model, x.values.shape[1], x.tensor.dtype
        kind = self.rng.choice(["plain"] * 4 + ["i8", "i4"])
        if kind == "plain" or dtype != self.half:
            return model.input((n, k), dtype)
        codes = model.packed((n, k)) if kind == "i4" else model.input((n, k), "i8")
        scales = model.input((n, 1), dtype)
        return model.map(lambda q, s: q.to(dtype) * s, dtype, codes, scales)

    def plain(self, x):
        n = self.width()
        y = multiply(self.model, x, self.weights(n, x), self.pin())
        residual = self.model.input((self.m, n), "f32")
        return self.model.map(lambda a, r: _bound(a + r), self.half, y, residual)

    def gated(self, x):
        n = self.width()
        both = [multiply(self.model, x, self.weights(n, x)) for _ in "gu"]
        return self.model.map(lambda g, u: _bound(g) * _bound(u), self.half, *both)

    def siblings(self, x):
        model = self.model
        self.results += [multiply(model, x, self.weights(n, x)) for n in (24, 41)]
        y = multiply(model, x, self.weights(self.width(), x))
        return model.map(_bound, self.half, y)

    def call(self):
        rng, model = self.rng, self.model
        x, self.results = model.input((self.m, self.width()), self.half), []
        for _ in range(2):
            if rng.random() < 0.7:
                has_fp8 = capability(self.chip) >= 89 and rng.random() < 0.2
                dtype = "f8E4M3FN" if has_fp8 else self.half
                x = normalize(model, x, dtype, rng.choice([1, 1, 2]))
                if rng.random() < 0.2 and not has_fp8:
                    self.results.append(x)
            x = rng.choice([self.plain, self.plain, self.gated, self.siblings])(x)
        places = {}
        if rng.random() < 0.3:
            places = {rng.randrange(len(model.inputs)): Place(offset=1)}
        # A small L2 gives the weights' loads their eviction hints.
        options = {"sm_count": rng.choice([2, 6]), "l2_kib": rng.choice([16, 51200])}
        return model.call(
            x, *self.results, chip=self.chip, options=options, places=places
        )


def chain(seed, chip):
    for attempt in range(100):
        if random_gemms.fits(call := _Chain(f"{seed} {attempt}", chip).call()):
            return call
    raise AssertionError(f"{chip} accepted no chain")


def split_gate(schedule, chip):
    """Returns a gated GEMM with a long K, and `schedule` pinned."""
    model = Model()
    x = model.input((21, 520))
    gate, up = (model.input((40, 520)) for _ in "gu")
    empty = model.graph.empty((21, 40), "f32")
    text = f"""tensorcore.gemm {{transpose_b,
        schedule = #tensorcore.schedule<{schedule}>}}
      ins({operand_list([x.tensor, gate.tensor])}) outs({operand_list([empty])})
      paired_b({operand_list([up.tensor])}) epilogue {{
      ^bb0(%first: f32, %second: f32, %old: f32):
        %neighbor = tensorcore.neighbor %first by 4
        %product = arith.mulf %neighbor, %second : f32
        tensorcore.yield %product : f32
      }} ->"""
    first = (x.values @ gate.values.T).reshape(21, -1, 2, 4)[:, :, ::-1].reshape(21, 40)
    y = Node(model.graph.op(text, empty.shape, "f32"), first * (x.values @ up.values.T))
    return model.call(y, chip=chip, options={"sm_count": 6})
