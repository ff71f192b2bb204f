"""Calls of `tensorcore.attention_grad`, written out or drawn at random."""

import math
import random
from dataclasses import dataclass, fields, replace

import numpy

from tensorcore._ir import DTYPES
from tensorcore.tests.support.attention_oracle import normal, visible, wide
from tensorcore.tests.support.generators.attentions import (
    CAP,
    Attention,
    alibi,
    soft_cap,
)
from tensorcore.tests.support.gradient_oracle import differentiate

_GRADIENTS = ("query_grad", "key_grad", "value_grad")
# The arrays that each kind of offsets divides.
_PACKED = {
    "query": ("query", "output", "lse", "output_grad", "lse_grad", "query_grad"),
    "key": ("key", "value", "key_grad", "value_grad"),
}
# So many rows follow the last packed sequence.
_REST = 5


@dataclass(frozen=True)
class AttentionGrad(Attention):
    """`result` is the type of the gradients."""

    name = "attention_grad"

    bias_grad: bool = False
    lse_grad: bool = False
    sinks: bool = False
    # The sides, "query" or "key", whose lengths become offsets.
    packs: tuple[str, ...] = ()

    def _padded(self):
        """The forward pass on a padded batch."""
        shared = {field.name: getattr(self, field.name) for field in fields(Attention)}
        return Attention(**shared | {"lse": True, "result": None})

    def operands(self):
        found = self._padded().operands()
        found["output_grad"] = found["output"]
        found |= {"lse_grad": found["lse"]} if self.lse_grad else {}
        found |= {"sinks": ("h", "f32")} if self.sinks else {}
        for side in self.packs:
            del found[f"{side}_lengths"]
            found[f"{side}_offsets"] = "o", "i32"
        result = self.result or self.dtype
        for name in _GRADIENTS:
            found[name] = found[name.removesuffix("_grad")][0], result
        found |= {"bias_grad": ("bhqk", result)} if self.bias_grad else {}
        for side in self.packs:
            for name in found.keys() & _PACKED[side]:
                found[name] = "1" + found[name][0][1:], found[name][1]
        return found

    def _lengths(self, side):
        return getattr(self, f"{side}_lengths")

    def sizes(self):
        rows = {side[0]: sum(self._lengths(side)) + _REST for side in self.packs}
        return super().sizes() | rows | {"o": self.batch + 1}

    def _main_clauses(self):
        forward = {"forward": ("output", "lse"), "output_grad": ("output_grad",)}
        return forward | {"outs": _GRADIENTS}

    def values(self):
        """The inputs of the forward pass, and the gradients of its results."""
        padded, rng = self._padded(), numpy.random.default_rng(self.seed + 1)
        values = padded.values()
        values["output_grad"] = normal(rng, padded.shape("output"), DTYPES[self.dtype])
        if self.lse_grad:
            values["lse_grad"] = normal(rng, padded.shape("lse"), "float32")
        if self.sinks:
            values["sinks"] = normal(rng, self.heads, "float32", 2)
        return values

    def seen(self, values):
        lengths = self.query_lengths, self.key_lengths
        seen = visible(self.queries, self.keys, self.corner, self.window, *lengths)
        if self.bias:
            bias = values["bias"]
            seen = seen & (bias if bias.dtype == bool else wide(bias) > -math.inf)
        shape = self.batch, self.heads, self.queries, self.keys
        return numpy.broadcast_to(seen, shape)

    def _edit(self, values, scores):
        error, slope = 0, 1
        if self.bias and self.bias[0] != "i1":
            # The sum is an f32, which a large bias absorbs the score in.
            scores = wide((scores + wide(values["bias"])).astype("float32"))
        if self.edit == "alibi":
            scores, error = alibi(values["slopes"], scores)
        if self.edit == "soft-cap":
            scores, error = soft_cap(scores)
            slope = 1 - (scores / CAP) ** 2
        return scores, error, slope

    def _pack(self, name, array, rest):
        for side in self.packs:
            if name in _PACKED[side]:
                parts = [
                    x[:, :n] for x, n in zip(array, self._lengths(side), strict=True)
                ]
                shape = (array.shape[1], _REST, *array.shape[3:])
                parts.append(numpy.full(shape, rest, array.dtype))
                return numpy.concatenate(parts, 1)[None]
        return array

    def call(self, spoil=None, **given):
        """`spoil` changes the inputs and the exact gradients, by their names."""
        values = self.values()
        for name, value in given.items():
            values[name][...] = value
        forward = {x: y for x, y in values.items() if not x.endswith("_grad")}
        (output, _), (lse, _) = self._padded().expect(forward)
        values["output"] = output.astype("float32").astype(DTYPES[self.dtype])
        values["lse"] = lse.astype("float32")
        # A soft cap follows the bias, and lifts minus infinity.
        is_lifted = self.edit == "soft-cap" and self.bias and self.bias[0] != "i1"
        pairs = differentiate(
            values,
            replace(self, bias=None if is_lifted else self.bias).seen(values),
            self.size**-0.5 if self.scale is None else self.scale,
            lambda scores: self._edit(values, scores),
            self.kept(values),
            DTYPES[self.result or self.dtype],
        )
        names = (*_GRADIENTS, "bias_grad")[: 3 + self.bias_grad]
        exact, bounds = (
            dict(zip(names, x, strict=False)) for x in zip(*pairs, strict=True)
        )
        if spoil:
            spoil(values | exact)
        # Rows past their length are never read.
        for side, arrays in _PACKED.items():
            for batch, length in enumerate(self._lengths(side) or ()):
                for name in values.keys() & arrays:
                    values[name][batch, :, length:] = math.nan
        values = {name: self._pack(name, x, math.nan) for name, x in values.items()}
        for side in self.packs:
            values[f"{side}_offsets"] = numpy.cumsum(
                [0, *self._lengths(side)], dtype="i"
            )
        exact, bounds = (
            [self._pack(name, x[name], 0) for name in names] for x in (exact, bounds)
        )
        return self.call_on(values, exact, bounds)


SMALL = AttentionGrad(queries=150, keys=270)
_RAGGED = replace(
    SMALL, batch=4, query_lengths=(150, 0, 7, 64), key_lengths=(129, 9, 0, 270)
)

NAMED = {
    "plain": SMALL,
    "whole-tiles": replace(SMALL, batch=2, queries=256, keys=256, dtype="bf16"),
    "one-pair": replace(SMALL, heads=1, key_heads=1, queries=1, keys=1, size=8),
    "causal-grouped": replace(
        SMALL, heads=4, queries=270, size=128, corner="upper_left", dtype="bf16"
    ),
    "unseen-keys": replace(SMALL, queries=70, corner="upper_left", key_heads=1),
    "blind-queries": replace(SMALL, queries=330, keys=140, corner="lower_right"),
    "window": replace(SMALL, queries=400, keys=400, corner="upper_left", window=50),
    "lengths": replace(_RAGGED, corner="lower_right", dynamic="bqk"),
    "packed": replace(_RAGGED, packs=("query", "key"), corner="upper_left", heads=4),
    "packed-queries": replace(_RAGGED, packs=("query",), size=32, dropout=0.5),
    "packed-keys": replace(_RAGGED, packs=("key",), dynamic="k", size=128),
    "soft-cap": replace(SMALL, edit="soft-cap", spread=3, corner="lower_right"),
    "alibi": replace(SMALL, edit="alibi", scale=0.2, passes_scale=True),
    "bools": replace(SMALL, bias=("i1", "qk"), schedule="classify = true"),
    "padding": replace(SMALL, batch=2, bias=("i1", "bk"), schedule="classify = false"),
    "bias": replace(SMALL, batch=2, bias=("f16", "hqk"), bias_grad=True),
    "capped-bias": replace(
        SMALL, bias=("f32", "k"), edit="soft-cap", bias_grad=True, corner="upper_left"
    ),
    "dropout": replace(SMALL, batch=2, heads=4, dropout=0.1, corner="upper_left"),
    "all-dropped": replace(SMALL, queries=20, keys=20, dropout=1.0),
    "sinks": replace(SMALL, sinks=True, lse_grad=True, result="f32"),
    "split": replace(SMALL, heads=6, corner="upper_left", schedule="split_k = 4"),
    "wide": replace(SMALL, heads=1, key_heads=1, size=256, keys=100, dtype="bf16"),
    "unequal": replace(SMALL, key_heads=1, size=192, value_size=128, keys=100),
    "odd-heads": replace(SMALL, size=40, value_size=72),
    "strided": replace(
        SMALL,
        layouts=dict.fromkeys(("query", "output_grad", "query_grad"), "interleaved")
        | {"key": "ragged", "output": "transposed", "key_grad": "ragged"},
        offsets={"value": 1, "value_grad": 1},
    ),
}


def draw(seed, chip):
    rng = random.Random(seed)
    batch, key_heads = rng.randint(1, 3), rng.randint(1, 2)
    queries, keys = (
        rng.choice([rng.randint(1, 40), rng.randint(1, 300)]) for _ in "qk"
    )
    size = rng.choice([64, 128, 8 * rng.randint(1, 32)])

    def maybe(chance, value):
        return value if rng.random() < chance else None

    def lengths(room):
        return maybe(0.4, tuple(rng.randint(0, room) for _ in range(batch)))

    ragged = {"query": lengths(queries), "key": lengths(keys)}
    packs = tuple(side for side, given in ragged.items() if given and maybe(0.5, side))
    axes = "".join(x for x in ("bh" if packs else "bhqk") if maybe(0.6, x))
    bias = maybe(0.4, (rng.choice(["i1", "f16", "bf16", "f32"]), axes))
    corner = maybe(0.6, rng.choice(["upper_left", "lower_right"]))
    pins = [maybe(0.2, f"split_k = {rng.randint(2, 5)}")]
    if not packs and bias and ("k" in axes or bias[0] == "i1"):
        pins.append(maybe(0.6, "classify = true"))
    return AttentionGrad(
        batch,
        key_heads * rng.randint(1, 3),
        key_heads,
        queries,
        keys,
        size,
        maybe(0.2, 8 * rng.randint(1, 32)),
        dtype=rng.choice(["f16", "bf16"]),
        result=maybe(0.2, "f32"),
        corner=corner,
        window=corner and maybe(0.3, rng.randint(1, 200)),
        scale=maybe(0.3, rng.uniform(-0.1, 0.2)),
        passes_scale=rng.random() < 0.5,
        bias=bias,
        query_lengths=ragged["query"],
        key_lengths=ragged["key"],
        edit=maybe(0.3, rng.choice(["alibi", "soft-cap"])),
        dropout=maybe(0.25, rng.random() * 0.9),
        dynamic="".join(x for x in "bqk" if maybe(0.2, x)),
        schedule=", ".join(filter(None, pins)),
        chip=chip,
        seed=seed,
        bias_grad=bool(bias and bias[0] != "i1" and not packs and maybe(0.5, bias)),
        lse_grad=rng.random() < 0.2,
        sinks=rng.random() < 0.2,
        packs=packs,
    )
