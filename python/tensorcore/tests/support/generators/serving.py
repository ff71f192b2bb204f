"""Attention on packed sequences, pages and 8-bit caches, written out or at random.

A case's expected result is that of a plain batch, whose sequences it then stores as the
op is told to find them. Every unused slot holds NaN.
"""

import math
import random
from dataclasses import dataclass, fields, replace

import numpy

from tensorcore._ir import DTYPES
from tensorcore.tests.support.attention_oracle import normal, wide
from tensorcore.tests.support.generators.attentions import Attention, tile
from tensorcore.tests.support.generators.random_gemms import fits

# So many rows follow the last packed sequence, and so many pages are in none.
_SPARE = 3


@dataclass(frozen=True)
class Serving(Attention):
    # Which of "q" and "k" are packed by offsets. Their lengths must be given.
    packs: str = ""
    # The unused rows after each packed sequence. With any, the op gets the lengths too.
    gap: int = 0
    page_size: int = 0
    # The type of the keys and the values, if it is not the query's.
    cache: str | None = None
    # Which of the axes "bg" the scales vary along, if there are scales.
    scales: str | None = None
    sinks: str | None = None
    # Whether the values are the first channels of the keys.
    latent: bool = False

    def _offsets(self, lengths):
        return numpy.cumsum([0, *(n + self.gap for n in lengths or ())], dtype="int32")

    def sizes(self):
        width = -(-self.keys // (self.page_size or 1))
        return super().sizes() | {
            "t": int(self._offsets(self.query_lengths)[-1]) + _SPARE,
            "u": int(self._offsets(self.key_lengths)[-1]) + _SPARE,
            "o": self.batch + 1,
            "n": self.batch * width + _SPARE,
            "s": self.page_size,
            "p": width,
        }

    def operands(self):
        found = super().operands()
        rows = "1ht" if "q" in self.packs else "bhq"
        keys = "1gu" if "k" in self.packs else "ngs" if self.page_size else "bgk"
        for name in ("query", "output", "lse"):
            if name in found:
                found[name] = rows + found[name][0][3:], found[name][1]
        for name in ("key", "value"):
            found[name] = keys + found[name][0][3:], self.cache or self.dtype
        if self.latent:
            del found["value"]
        for name in ("query", "key"):
            if name[0] in self.packs:
                found[f"{name}_offsets"] = "o", "i32"
                if not self.gap:
                    del found[f"{name}_lengths"]
        if self.page_size:
            found["page_table"] = "bp", "i32"
        if self.scales is not None:
            axes = [x if x in self.scales else "1" for x in "bg"]
            found |= {"key_scales": (axes, "f32"), "value_scales": (axes, "f32")}
        if self.sinks:
            found["sinks"] = "h", self.sinks
        return found

    def plain(self):
        return Attention(**{x.name: getattr(self, x.name) for x in fields(Attention)})

    def _pack(self, padded, lengths, blank):
        offsets = self._offsets(lengths)
        shape = 1, padded.shape[1], offsets[-1] + _SPARE, *padded.shape[3:]
        packed = numpy.empty(shape, padded.dtype)
        packed[...] = blank
        for batch, length in enumerate(lengths):
            packed[0, :, offsets[batch] :][:, :length] = padded[batch, :, :length]
        return packed

    def _page(self, values, rng):
        sizes = self.sizes()
        table = rng.permutation(sizes["n"])[:-_SPARE].reshape(self.batch, sizes["p"])
        for name in ("key", "value"):
            padded = values[name]
            pool = numpy.full(
                (sizes["n"], sizes["g"], sizes["s"], padded.shape[3]), 0.0
            )
            pool += math.nan
            for batch, length in enumerate(self.key_lengths):
                page, row = numpy.divmod(numpy.arange(length), self.page_size)
                own = wide(padded[batch, :, :length])
                pool[table[batch, page], :, row] = own.swapaxes(0, 1)
            values[name] = pool.astype(padded.dtype)
        # A server leaves anything in the entries past a sequence's end.
        used = -(-numpy.array(self.key_lengths, "int32") // self.page_size)
        table[numpy.arange(sizes["p"]) >= used[:, None]] = -7
        values["page_table"] = table.astype("int32")

    def _draw(self, rng):
        """Returns the operands of a plain batch, and their expected results."""
        values = self.plain().values()
        for name in ("key", "value"):
            values[name] = values[name].astype(DTYPES[self.cache or self.dtype])
        if self.latent:
            values["value"] = values["key"][..., : self.value_size].copy()
        scaled = dict(values)
        if self.scales is not None:
            for name in ("key", "value"):
                shape = self.shape(f"{name}_scales")
                scales = rng.uniform(0.25, 2, shape).astype("float32")
                values[f"{name}_scales"] = scales
                scaled[name] = wide(values[name]) * scales[..., None, None]
        if self.sinks:
            values["sinks"] = normal(rng, self.heads, DTYPES[self.sinks], 3)
            scaled["sinks"] = values["sinks"]
        return values, self.expect(scaled)

    def arrays(self):
        """Returns the stored operands, the exact results and their bounds."""
        rng = numpy.random.default_rng(self.seed)
        values, expected = self._draw(rng)
        exact, bounds = map(list, zip(*expected, strict=True))
        if "q" in self.packs:
            lengths = self.query_lengths
            sinks = wide(values["sinks"])[:, None] if self.sinks else -math.inf
            blanks = zip(exact, (0, sinks), strict=False)
            exact = [self._pack(x, lengths, blank) for x, blank in blanks]
            bounds = [self._pack(x, lengths, 1e-5 * (x.ndim == 3)) for x in bounds]
            values["query"] = self._pack(values["query"], lengths, math.nan)
            values["query_offsets"] = self._offsets(lengths)
        for name in ("key", "value"):
            for batch, length in enumerate(self.key_lengths or ()):
                values[name][batch, :, length:] = math.nan
            if "k" in self.packs:
                values[name] = self._pack(values[name], self.key_lengths, math.nan)
                values["key_offsets"] = self._offsets(self.key_lengths)
        if self.page_size:
            self._page(values, rng)
        return values, exact, bounds

    def call(self):
        return self.call_on(*self.arrays())


def _draw_schedule(rng, a):
    pins = [rng.choice(["stream_k = 0", "stream_k = 3", "stream_k = 8", ""])]
    if "q" not in a.packs and rng.random() < 0.2:
        pins = ["split_k = 3"]
    takes_wgmma = a.chip == "sm_90a" and not a.cache and a.page_size % 8 == 0
    if takes_wgmma and rng.random() < 0.6:
        pins.append(tile(rng.choice([64, 128]), rng.choice([32, 48, 64]), a.size))
        pins.append("instruction = wgmma")
    elif rng.random() < 0.5:
        pins.append(tile(rng.choice([16, 32, 64]), rng.choice([16, 32]), a.size))
    return ", ".join(filter(None, pins))


def draw(seed, chip):
    rng = random.Random(f"serving {chip} {seed}")

    def maybe(chance, value):
        return value if rng.random() < chance else None

    batch, key_heads = rng.randint(1, 5), rng.randint(1, 2)
    heads = key_heads * rng.choice([1, 2, 3, 4])
    page_size = maybe(0.55, rng.choice([1, 3, 8, 16, 16, 24, 128])) or 0
    packs = "q" * (rng.random() < 0.6) + "k" * (not page_size and rng.random() < 0.6)
    queries = rng.choice([1, 4, 40, 90])
    keys = -(-rng.choice([20, 100, 260]) // (page_size or 1)) * (page_size or 1)
    query_lengths = tuple(
        rng.choice([1, 1, 0, queries, rng.randint(1, queries)]) for _ in range(batch)
    )
    key_lengths = tuple(
        rng.choice([0, keys, *(rng.randint(1, keys) for _ in range(4))])
        for _ in range(batch)
    )
    size, dtype = rng.choice([16, 48, 64, 128]), rng.choice(["f16", "bf16"])
    corner = maybe(0.8, rng.choice(["upper_left", *["lower_right"] * 3]))
    latent = rng.random() < 0.2
    varying = "".join(x for x in "bhqk" if x not in packs and rng.random() < 0.7)
    a = Serving(
        *(batch, heads, key_heads, queries, keys, size),
        value_size=rng.choice([16, size]) if latent else size,
        dtype=dtype,
        result=maybe(0.2, "f32"),
        lse=rng.random() < 0.5,
        corner=corner,
        window=maybe(0.3 * bool(corner), rng.choice([1, 20, 70])),
        bias=maybe(0.2, (rng.choice(["i1", dtype]), varying)),
        query_lengths=query_lengths if "q" in packs else maybe(0.3, query_lengths),
        key_lengths=key_lengths,
        edit=maybe(0.2, rng.choice(["alibi", "soft-cap"])),
        spread=rng.choice([1, 4]),
        dynamic=maybe(0.3, "bqktuonp") or "",
        layouts=dict.fromkeys(
            maybe(0.6, ["query", "key", "value", "output"]) or (), "interleaved"
        ),
        chip=chip,
        options={"sm_count": rng.choice([1, 2, 5])},
        seed=seed,
        packs=packs,
        gap=maybe(0.3, 5) or 0,
        page_size=page_size,
        cache=maybe(0.3, rng.choice(["f8E4M3FN", "f8E4M3FN", "f8E5M2"])),
        scales=maybe(0.4, rng.choice(["", "g", "bg"])),
        sinks=maybe(0.3, rng.choice(["f32", dtype])),
        latent=latent,
    )
    while True:
        candidate = replace(a, schedule=_draw_schedule(rng, a))
        if "tile" not in candidate.schedule or fits(candidate):
            return candidate


def named():
    """Yields the forms that servers use, each in a small size."""
    few = {"sm_count": 3}
    step = Serving(4, 8, 2, 1, 320, 128, dtype="bf16", corner="lower_right", lse=True)
    step = replace(step, key_lengths=(320, 1, 0, 77), page_size=16, options=few)
    mixed = replace(step, queries=70, packs="q", query_lengths=(1, 1, 0, 70), size=64)
    latent = replace(step, heads=16, key_heads=1, size=576, value_size=512, latent=True)
    yield "decode", step
    yield "decode-pages-of-1", replace(step, page_size=1)
    yield "decode-fp8", replace(step, cache="f8E4M3FN", scales="bg")
    yield "mixed", mixed
    yield "mixed-sinks-window", replace(mixed, sinks="f32", window=40)
    yield "mixed-tensors", replace(mixed, tensors=True)
    yield "prefill", replace(mixed, packs="qk", page_size=0)
    yield "mla", latent
    yield "mla-fp8", replace(latent, cache="f8E4M3FN", scales="")
    yield "mla-drafts", replace(latent, queries=5, keys=96, key_lengths=(96, 5, 0, 77))
    # Many more tiles than blocks, so that most are dealt out whole.
    lengths = tuple(range(0, 40))
    many = Serving(40, 2, 2, 1, 40, 16, key_lengths=lengths, schedule="stream_k = 3")
    yield "many-sequences", many
    # One row is cut into more parts than the combining kernel reads at once.
    long = Serving(1, 1, 1, 2, 1500, 16, key_lengths=(1490,), sinks="f32", lse=True)
    for reducer in ("kernel", "last_block"):
        pins = f"stream_k = 12, reducer = {reducer}"
        yield (
            f"many-parts-{reducer}",
            replace(long, schedule=f"{tile(16, 16, 16)}, {pins}"),
        )
        yield f"mixed-{reducer}", replace(mixed, schedule=pins)
    for axis in ("queries", "keys"):
        none = {f"{axis.replace('ies', 'ys')[:-1]}_lengths": (0,) * 4, axis: 0}
        yield f"no-{axis}", replace(mixed, sinks="f32", **none)
