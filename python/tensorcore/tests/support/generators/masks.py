"""Attention under masks with structure, whose hidden tiles a kernel can skip."""

import math
import random
from dataclasses import dataclass, replace

import ml_dtypes
import numpy

from tensorcore._ir import DTYPES
from tensorcore.tests.support.generators.attentions import Attention, tile
from tensorcore.tests.support.generators.random_gemms import fits

# Each gives which keys are visible, from the batch, the head, the query and the key.
PATTERNS = {
    "causal": lambda b, h, q, k: k <= q,
    "band": lambda b, h, q, k: abs(k - q) < 20 + 30 * h,
    "padding": lambda b, h, q, k: k < 40 + 70 * b,
    "left-padding": lambda b, h, q, k: (k >= 35 + 50 * b) & (k <= q),
    "documents": lambda b, h, q, k: (k + 9 * b) // 50 == (q + 9 * b) // 50,
    "blocks": lambda b, h, q, k: (q // 32 + k // 32 + h) % 3 == 0,
    "all": lambda b, h, q, k: k >= 0,
    "none": lambda b, h, q, k: k < 0,
}


@dataclass(frozen=True)
class Masked(Attention):
    pattern: str = "causal"
    # Whether a mask of floats hides with its type's lowest value, and not with -inf.
    faint: bool = False
    # Whether its visible entries are noise, and not zeros.
    biased: bool = False

    def visible(self):
        shape = self.shape("bias")
        # An axis that the mask does not vary along stays at its last index.
        whole = self.batch, self.heads, self.queries, self.keys
        axes = (numpy.arange(n)[n - own :] for n, own in zip(whole, shape, strict=True))
        return numpy.broadcast_to(PATTERNS[self.pattern](*numpy.ix_(*axes)), shape)

    def values(self):
        values, dtype = super().values(), DTYPES[self.bias[0]]
        if dtype == "bool":
            return values | {"bias": self.visible().copy()}
        noise = numpy.nan_to_num(values["bias"].astype("float32"), neginf=0)
        hidden = float(ml_dtypes.finfo(dtype).min) if self.faint else -math.inf
        bias = numpy.where(self.visible(), noise * self.biased, hidden)
        return values | {"bias": bias.astype(dtype)}


def _draw_schedule(rng, a):
    pins = ["classify = true", rng.choice(["split_k = 1"] * 2 + ["split_k = 3", ""])]
    if not pins[-1] and "h" not in a.bias[1]:
        pins.append("stream_k = 4")
    if a.chip == "sm_90a" and rng.random() < 0.75:
        pins.append(tile(rng.choice([64, 128, 192]), rng.choice([32, 48, 64]), a.size))
        pins.append("instruction = wgmma")
    else:
        pins.append(tile(rng.choice([16, 32, 64]), rng.choice([16, 32]), a.size))
    return ", ".join(filter(None, pins))


def draw(seed, chip):
    rng = random.Random(f"masks {chip} {seed}")

    def maybe(chance, value):
        return value if rng.random() < chance else None

    batch, key_heads = rng.randint(1, 2), rng.randint(1, 2)
    queries, keys = rng.choice([1, 20, 128, 150, 200]), rng.choice([128, 160, 197])
    dtype, kind = rng.choice(["f16", "bf16"]), rng.choice(["i1", "bf16", "f32"])
    varying = "".join(x for x in "bhq" if rng.random() < (0.8 if x == "q" else 0.5))
    varying += "k"
    lengths = tuple(rng.randint(0, keys) for _ in range(batch))
    a = Masked(
        *(batch, key_heads * rng.randint(1, 2), key_heads, queries, keys),
        size=rng.choice([16, 40]),
        dtype=dtype,
        lse=rng.random() < 0.5,
        corner=maybe(0.25, rng.choice(["upper_left", "lower_right"])),
        bias=(kind, varying),
        key_lengths=maybe(0.2, lengths),
        edit=maybe(0.15, "alibi"),
        dynamic=maybe(0.3, "bqk") or "",
        layouts=maybe(0.2, {"bias": rng.choice(["ragged", "transposed"])}) or {},
        chip=chip,
        options={"sm_count": rng.choice([1, 3])},
        seed=seed,
        pattern=rng.choice([*PATTERNS]),
        biased=rng.random() < 0.2,
    )
    while not fits(candidate := replace(a, schedule=_draw_schedule(rng, a))):
        pass
    return candidate
