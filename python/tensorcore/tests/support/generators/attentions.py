"""Calls of `tensorcore.attention`, written out or drawn at random."""

import math
import random
from dataclasses import dataclass, field, replace

import numpy

import tensorcore
from tensorcore._ir import DTYPES, ShapedType
from tensorcore._runtime.capi import dense_strides
from tensorcore._testing.linalg import LinalgGraph
from tensorcore.tests.support.attention_oracle import (
    assert_within,
    attend,
    dropout,
    normal,
)
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.random_gemms import fits
from tensorcore.tests.support.launches import Place

HEADS = ("query", "key", "value", "output")
CAP = 3.0

# These bodies of `scores` regions compute %edited from %score.
_ALIBI = """
      %behind = arith.subi %j, %i : index
      %whole = arith.index_cast %behind : index to i32
      %distance = arith.sitofp %whole : i32 to f32
      %edited = math.fma %slope, %distance, %score : f32"""
_SOFT_CAP = f"""
      %cap = arith.constant {CAP} : f32
      %share = arith.divf %score, %cap : f32
      %bent = math.tanh %share : f32
      %edited = arith.mulf %bent, %cap : f32"""


def alibi(slopes, scores):
    i, j = numpy.ogrid[: scores.shape[-2], : scores.shape[-1]]
    return scores + slopes[:, None, None] * (j - i), 2.0**-23 * _finite(scores)


def soft_cap(scores):
    # The division and the tanh may each be off by 2^-16.
    capped = CAP * numpy.tanh(scores / CAP)
    return capped, 2.0**-15 * abs(capped)


def _finite(scores):
    return abs(numpy.nan_to_num(scores, neginf=0))


@dataclass(frozen=True)
class BoundedCall(Call):
    """A call whose results may differ from the expected ones, each by its bound."""

    bounds: list = field(default_factory=list)
    # Whether tc-run may compare the results with its own reference too.
    checks: bool = True

    def execute(self, device, check=True):
        results, printed = self.run(device, check and self.checks)
        for got, exact, bound in zip(results, self.expected, self.bounds, strict=True):
            assert_within(got, exact, bound, printed)
        return printed


def storable(array):
    """Widens to f32 the floats that a .npy file cannot hold."""
    is_foreign = array.dtype.name.startswith(("bfloat16", "float8"))
    return array.astype("float32") if is_foreign else array


@dataclass(frozen=True)
class Attention:
    name = "attention"

    batch: int = 1
    heads: int = 2
    key_heads: int = 2
    queries: int = 70
    keys: int = 150
    size: int = 64
    value_size: int | None = None
    dtype: str = "f16"
    result: str | None = None
    lse: bool = False
    corner: str | None = None
    window: int | None = None
    scale: float | None = None
    # Whether the scale is an argument of the function.
    passes_scale: bool = False
    # The bias's type, and which of the axes "bhqk" it varies along.
    bias: tuple[str, str] | None = None
    query_lengths: tuple[int, ...] | None = None
    key_lengths: tuple[int, ...] | None = None
    # The edit of the scores: "alibi" or "soft-cap".
    edit: str | None = None
    dropout: float | None = None
    # The standard deviation of the queries, and so of the scores.
    spread: float = 1
    # Which of the sizes "bqk" are dynamic.
    dynamic: str = ""
    # Maps some operands to "interleaved", "padded", "ragged" or "transposed".
    layouts: dict = field(default_factory=dict)
    # Maps some operands to their misalignment, in elements.
    offsets: dict = field(default_factory=dict)
    tensors: bool = False
    schedule: str = ""
    chip: str = "sm_90a"
    options: dict = field(default_factory=dict)
    seed: int = 0

    def operands(self):
        """Returns each operand's axes and type, in the order of the arguments."""
        found = {"query": "bhqd", "key": "bgkd", "value": "bgke"}
        found = {name: (axes, self.dtype) for name, axes in found.items()}
        if self.bias:
            dtype, varying = self.bias
            found["bias"] = [x if x in varying else "1" for x in "bhqk"], dtype
        for name in ("query_lengths", "key_lengths"):
            if getattr(self, name) is not None:
                found[name] = "b", "i32"
        if self.edit == "alibi":
            found["slopes"] = "h", "f32"
        if self.dropout is not None:
            found["seed"] = "", "i64"
        found["output"] = "bhqe", self.result or self.dtype
        return found | ({"lse": ("bhq", "f32")} if self.lse else {})

    def sizes(self):
        sizes = self.batch, self.heads, self.key_heads, self.queries, self.keys
        sizes += self.size, self.value_size or self.size, 1
        return dict(zip("bhgqkde1", sizes, strict=True))

    def shape(self, name):
        return tuple(map(self.sizes().get, self.operands()[name][0]))

    def _strides(self, name):
        shape, layout = list(self.shape(name)), self.layouts.get(name)
        order = list(range(len(shape)))
        if layout == "interleaved":
            order[1:3] = 2, 1
        if layout == "transposed":
            order[-2:] = order[:-3:-1]
        if layout:
            shape[-1] += {"padded": 8, "ragged": 3}.get(layout, 0)
        stored = dense_strides([shape[dim] for dim in order])
        return tuple(stored[order.index(dim)] for dim in range(len(shape)))

    def _type(self, name):
        axes, dtype = self.operands()[name]
        pairs = zip(axes, self.shape(name), strict=True)
        shape = tuple(None if axis in self.dynamic else size for axis, size in pairs)
        strides = self._strides(name)
        if None in shape:
            strides = (*[None] * (len(shape) - 1), 1 if strides[-1] == 1 else None)
        return ShapedType(shape, dtype, None if self.tensors else strides)

    def _main_clauses(self):
        return {"outs": ("output",)}

    def _op(self, types):
        op = f"tensorcore.{self.name}"
        op += f" causal {self.corner}" if self.corner else ""
        op += f" window {self.window}" if self.window else ""
        if self.schedule:
            op += f" {{schedule = #tensorcore.schedule<{self.schedule}>}}"
        names = "query", "key", "value" if "value" in types else "key"
        inputs = ", ".join(str(types[name]) for name in names)
        lines = [op, f"ins(%{', %'.join(names)} : {inputs})"]
        arrays = self._main_clauses()
        for keyword, own in arrays.items():
            listed = ", ".join(str(types[name]) for name in own)
            lines.append(f"{keyword}(%{', %'.join(own)} : {listed})")
        for name, kind in types.items():
            if name not in sum(arrays.values(), (*HEADS, "slopes", "seed")):
                lines.append(f"{name}(%{name} : {kind})")
        lines += ["scale(%scale)"] * (self.scale is not None)
        if "seed" in types:
            lines.append(f"dropout(%rate, %seed : {types['seed']})")
        block = "%score: f32, %b: index, %h: index, %i: index, %j: index"
        if self.edit == "alibi":
            block += ", %slope: f32"
            lines.append(f"extras(%slopes : {types['slopes']})")
            lines.append("maps [affine_map<(b, h, q, k) -> (h)>]")
        if self.edit:
            body = _ALIBI if self.edit == "alibi" else _SOFT_CAP
            lines.append(f"scores {{ ^bb0({block}):{body}")
            lines.append("  tensorcore.yield %edited : f32 }")
        return "\n    ".join(lines)

    def source(self):
        types = {name: self._type(name) for name in self.operands()}
        results = [name for name in ("output", "lse") if self.tensors and name in types]
        arguments = [f"%{x}: {kind}" for x, kind in types.items() if x not in results]
        lines = []
        if self.scale is not None and self.passes_scale:
            arguments.append("%scale: f32")
        elif self.scale is not None:
            lines.append(f"%scale = arith.constant {self.scale:.17e} : f32")
        if self.dropout is not None:
            lines.append(f"%rate = arith.constant {self.dropout:.17e} : f32")
        returned = ", ".join(str(types[name]) for name in results)
        if results:
            dims = [dim for dim, n in enumerate(types["query"].shape) if n is None]
            for dim in dims:
                lines.append(f"%c{dim} = arith.constant {dim} : index")
                lines.append(f"%n{dim} = tensor.dim %query, %c{dim} : {types['query']}")
            sizes = ", ".join(f"%n{dim}" for dim in dims)
            lines += [f"%{x} = tensor.empty({sizes}) : {types[x]}" for x in results]
            names = ", ".join(f"%new_{name}" for name in results)
            lines.append(f"{names} = {self._op(types)} -> {returned}")
            lines.append(f"return {names} : {returned}")
        else:
            lines += [self._op(types), "return"]
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @f({', '.join(arguments)}) -> ({returned}) {{\n{body}}}\n"

    def compile(self):
        return tensorcore.compile(self.source(), chip=self.chip, **self.options)

    def values(self):
        rng, found = numpy.random.default_rng(self.seed), {}
        for name, (_, dtype) in self.operands().items():
            shape = self.shape(name)
            if dtype == "i32":
                found[name] = numpy.array(getattr(self, name), "int32")
            elif dtype == "i64":
                found[name] = rng.integers(-(2**63), 2**63, shape)
            elif dtype == "i1":
                found[name] = rng.random(shape) < 0.7
            elif name == "slopes":
                found[name] = (2.0 ** -rng.uniform(1, 8, shape)).astype("float32")
            elif name not in ("output", "lse"):
                spread = self.spread if name == "query" else 1
                found[name] = normal(rng, shape, DTYPES[dtype], spread)
        if self.bias and self.bias[0] != "i1":
            found["bias"][rng.random(self.shape("bias")) < 0.1] = -math.inf
        return found

    def kept(self, values):
        if self.dropout is None:
            return 1
        shape = self.batch, self.heads, self.queries, self.keys
        return dropout(shape, self.dropout, values["seed"])

    def expect(self, values):
        kept = self.kept(values)
        values = {name: x for name, x in values.items() if name != "seed"}
        slopes = values.pop("slopes", None)
        edits = {"alibi": lambda scores: alibi(slopes, scores), "soft-cap": soft_cap}
        return attend(
            **values,
            result=DTYPES[self.result or self.dtype],
            scale=self.scale,
            corner=self.corner,
            window=self.window,
            edit=edits.get(self.edit),
            kept=kept,
        )[: 1 + self.lse]

    def call(self, **given):
        """Returns the call. Operands that `given` names get its values, not noise."""
        values = self.values()
        for name, value in given.items():
            values[name][...] = value
        exact, bounds = map(list, zip(*self.expect(values), strict=True))
        # Keys past their length are never read.
        for batch, length in enumerate(self.key_lengths or ()):
            for name in ("key", "value"):
                values[name][batch, :, length:] = math.nan
        return self.call_on(values, exact, bounds)

    def call_on(self, values, exact, bounds):
        inputs = [storable(values[name]) for name in self.operands() if name in values]
        inputs += [self.scale] * (self.scale is not None and self.passes_scale)
        places = {}
        for index, name in enumerate(() if self.tensors else self.operands()):
            layout = self.shape(name), self._strides(name)
            if None not in self._type(name).shape:
                layout = None, None
            places[index] = Place(*layout, self.offsets.get(name, 0))
        source = self.source()
        return BoundedCall(
            source, inputs, exact, self.options, self.chip, places, bounds
        )


def tile(queries, keys, size):
    """Returns the pin of a tile, whose last size is the padded head size."""
    unit = 32 if size > 128 else 16
    return f"tile = [{queries}, {keys}, {-(-size // unit) * unit}]"


def _draw_lengths(rng, batch, maximum):
    usual = [rng.randint(0, maximum) for _ in range(4)]
    return tuple(rng.choices([*usual, maximum, 0, 0, maximum, maximum, 0], k=batch))


def _draw_schedule(rng, a):
    pins = [f"split_k = {rng.choice([2, 3, 5])}"] if rng.random() < 0.3 else []
    # Larger heads leave no room for a choice.
    if max(a.size, a.value_size) > 72 or rng.random() < 0.5:
        return ", ".join(pins)
    if a.chip == "sm_90a" and rng.random() < 0.75:
        groups = rng.choice([1, 2, 3])
        roles = rng.choice(["cooperative", "ping_pong"][:groups])
        keys = rng.choice([16, 32, 48] if groups == 3 else [32, 48, 64, 80])
        pins += [tile(64 * groups, keys, a.size), f"warps = [{4 * groups}, 1]"]
        pins += [f"roles = {roles}", f"stages = {rng.randint(1, 4)}"]
    else:
        warps = rng.choice([1, 2, 4, 8])
        pins += ["instruction = mma_sync"] * (a.chip == "sm_90a")
        pins += [tile(16 * warps, rng.choice([16, 32]), a.size)]
        pins += [f"warps = [{warps}, 1]"]
    return ", ".join(pins)


def draw(seed, chip):
    rng = random.Random(f"{chip} {seed}")

    def maybe(chance, value):
        return value if rng.random() < chance else None

    def some(letters, chance=0.5):
        return "".join(letter for letter in letters if rng.random() < chance)

    sizes = [8, 40, 64, 64, 72, 128, 256]
    size, batch, key_heads = rng.choice(sizes), rng.randint(1, 3), rng.randint(1, 2)
    heads = key_heads * rng.choice([1, 1, 2, 3, 4])
    # The simulator's time grows with the number of tiles.
    longest = 200 if batch * heads * size <= 512 else 40
    queries = rng.choice([1, rng.randint(2, 32), *rng.sample(range(33, longest), 3)])
    keys = rng.choice([queries, 64, 128, rng.randint(1, 20), rng.randint(20, 260)])
    dtype = rng.choice(["f16", "bf16"])
    corner = maybe(0.6, rng.choice(["upper_left", "lower_right"]))
    a = Attention(
        *(batch, heads, key_heads, queries, keys, size),
        value_size=maybe(0.3, rng.choice(sizes)) or size,
        dtype=dtype,
        result=maybe(0.3, rng.choice(["f16", "bf16", "f32", "f32"])),
        lse=rng.random() < 0.5,
        corner=corner,
        window=maybe(0.4 * bool(corner), rng.choice([1, 7, 64, 100])),
        scale=maybe(0.3, rng.choice([0.0, 0.0625, -0.125, 0.25])),
        passes_scale=rng.random() < 0.4,
        bias=maybe(0.35, (rng.choice(["i1", "i1", dtype, "f32"]), some("bhqk", 0.7))),
        query_lengths=maybe(0.25, _draw_lengths(rng, batch, queries)),
        key_lengths=maybe(0.35, _draw_lengths(rng, batch, keys)),
        edit=maybe(0.25, rng.choice(["alibi", "soft-cap"])),
        spread=rng.choice([1, 1, 4]),
        dynamic=maybe(0.4, some("bqk", 0.7)) or "",
        tensors=rng.random() < 0.2,
        chip=chip,
        options={"sm_count": rng.choice([1, 2, 3, 16])}
        | (maybe(0.15, {"preset": "hpc"}) or {}),
        seed=seed,
    )
    names = [name for name, (axes, _) in a.operands().items() if len(axes) > 2]
    kinds = ["interleaved"] * 3 + ["padded", "ragged", "transposed"]
    a = replace(
        a,
        layouts={name: rng.choice(kinds) for name in names if rng.random() < 0.35},
        offsets={name: rng.choice([1, 4, 8]) for name in names if rng.random() < 0.12},
    )
    while True:
        candidate = replace(a, schedule=_draw_schedule(rng, a))
        # With no tile pinned, a refusal is a bug, which the test should report.
        if "tile" not in candidate.schedule or fits(candidate):
            return candidate


ONE_SM = {"sm_count": 1}


def awkward():
    """Yields named attentions that each take a different path through the compiler."""
    yield (
        "many-tiles",
        Attention(2, 3, 3, 130, 130, corner="upper_left", options=ONE_SM),
    )
    yield (
        "decode",
        Attention(3, 8, 2, 1, 300, 128, dynamic="k", key_lengths=(300, 1, 77)),
    )
    yield "decode-split", Attention(1, 4, 1, 1, 600, dynamic="k", lse=True)
    yield "drafts", Attention(2, 6, 2, 5, 90, corner="lower_right", edit="alibi")
    yield "more-queries", Attention(1, 1, 1, 150, 20, corner="lower_right", lse=True)
    yield "window", Attention(1, 1, 1, 260, 260, 16, corner="upper_left", window=40)
    for reducer in ("kernel", "last_block"):
        pins = f"split_k = 8, reducer = {reducer}"
        yield f"empty-parts-{reducer}", Attention(keys=40, lse=True, schedule=pins)
    yield "widest", Attention(1, 1, 1, size=256, dtype="bf16", result="f32")
    yield "interleaved", Attention(2, layouts=dict.fromkeys(HEADS, "interleaved"))
    yield "misaligned", Attention(offsets=dict.fromkeys(HEADS, 1))
    yield "fma", Attention(1, 1, 1, 20, 40, 24, schedule="instruction = fma")
    for dynamic in ("", "bqk"):
        for axis in ("batch", "queries", "keys"):
            empty = Attention(lse=True, dynamic=dynamic, **{axis: 0})
            yield f"{axis}-0{'-dynamic' * bool(dynamic)}", empty


def pinned():
    """Yields the large tiles that real sizes get, with several tiles for each block."""
    for queries, keys, size, roles in (
        (128, 128, 128, "ping_pong"),
        (128, 176, 64, "cooperative"),
        (192, 96, 64, "ping_pong"),
        (64, 256, 16, "cooperative"),
    ):
        schedule = f"{tile(queries, keys, size)}, roles = {roles}"
        a = Attention(1, 2, 1, 200, 370, size, schedule=schedule, options=ONE_SM)
        yield f"{queries}x{keys}-{roles}", replace(a, corner="lower_right", lse=True)
    # Only the first k-tile is masked, unless the tile has more queries than keys.
    a = Attention(1, 2, 1, 330, 300, 16, corner="upper_left", options=ONE_SM)
    for queries, keys in ((128, 128), (64, 128), (128, 64)):
        diagonal = replace(a, schedule=tile(queries, keys, 16), key_lengths=(290,))
        yield f"{queries}x{keys}-diagonal", diagonal
    # A thread's part of a row takes two words of mask bits.
    yield "wide-window", replace(a, window=150, schedule=tile(128, 208, 16))
    schedule = f"{tile(128, 64, 16)}, roles = ping_pong, stages = 1"
    yield "one-stage", replace(a, schedule=schedule)
    # The blocks of a cluster take two heads of a group, or else two tiles of queries.
    schedule = f"{tile(64, 48, 40)}, cluster = [2, 1]"
    a = Attention(2, 4, 2, 150, 170, 40, schedule=schedule, options={"sm_count": 4})
    yield "cluster-of-heads", replace(a, corner="upper_left", bias=("f16", "hqk"))
    yield "cluster-of-queries", replace(a, heads=2, corner="lower_right", window=90)
    yield "stream-k", replace(a, schedule="stream_k = 5", corner="upper_left", lse=True)


def chain(a, *, spelled_out=False):
    """Spells `a` in linalg, as two GEMMs and a softmax. One head gets no dimension."""
    graph, values = LinalgGraph(), a.values()
    loops = "abqk" if a.heads > 1 else "aqk"
    batch = loops[:-2]
    values = {x: y if a.heads > 1 else y[:, 0] for x, y in values.items()}

    def argument(name, dtype):
        shape = values[name].shape
        return graph.argument((None, *shape[1:]) if a.dynamic else shape, dtype)

    def multiply(x, y, indices, columns):
        zeros = graph.full((*x.shape[:-1], columns), "f32")
        indices = [batch + own for own in indices.split()]
        return graph.generic(
            [x, y], zeros, indices, lambda p, q, r: r + p.to("f32") * q.to("f32")
        )

    query, key, value = (argument(name, a.dtype) for name in HEADS[:3])
    scores = multiply(query, key, "mx nx mn", a.keys)
    scores = graph.map(lambda s: s * a.size**-0.5, "f32", scores)
    if a.bias:
        scores = graph.map(lambda s, b: s + b, "f32", scores, argument("bias", "f32"))
    if spelled_out:
        maximum = graph.reduce("arith.maximumf", scores, float(numpy.finfo("f4").min))
        exponentials = graph.map(
            lambda s, m: (s - m).apply("math.exp"), "f32", scores, maximum
        )
        total = graph.reduce("arith.addf", exponentials, 0)
        probabilities = graph.map(lambda p, t: p / t, a.dtype, exponentials, total)
    else:
        probabilities = graph.map(lambda w: w, a.dtype, graph.softmax(scores))
    output = multiply(probabilities, value, "mx xn mn", value.shape[-1])
    source = graph.source(graph.map(lambda s: s, a.dtype, output))
    (exact, bound), _ = attend(**values)
    inputs = [*map(storable, values.values())]
    return BoundedCall(source, inputs, [exact], a.options, a.chip, bounds=[bound])


CHAINS = {
    "plain": Attention(2, 1, 1),
    "heads": Attention(2, 3, 3, 40, 50, 40, 72, "bf16"),
    "bias": Attention(2, 2, 2, 40, 50, bias=("f32", "bqk")),
    "dynamic": Attention(3, 1, 1, 40, 50, dynamic="b", chip="sm_80"),
}
