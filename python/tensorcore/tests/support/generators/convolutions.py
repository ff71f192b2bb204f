"""Convolutions of small integers, which accumulate exactly in f32 in any order."""

import itertools
import math
import random
from dataclasses import dataclass, replace
from functools import partial

import numpy

import tensorcore
from tensorcore._ir import Geometry, ShapedType
from tensorcore._testing.sources import Fusion, conv_source
from tensorcore.tests.support.calls import Call, capability
from tensorcore.tests.support.generators.gemms import (
    accumulator_type,
    integers,
    rounded,
)
from tensorcore.tests.support.generators.random_gemms import draw_reducer, fits
from tensorcore.tests.support.generators.typed_gemms import E4M3, KINDS
from tensorcore.tests.support.launches import Place

# Maps each op to the roles of its A, B and C: the image x, the filter w, the output y.
ROLES = {"conv": "xwy", "conv_data_grad": "ywx", "conv_filter_grad": "yxw"}

_ADD_EXTRA = """extras(%extra : {extra}) maps [affine_map<({dims}) -> ({own})>]
      epilogue {{
      ^bb0(%sum: f32, %term: f32, %old: f32):
        %total = arith.addf %sum, %term : f32
        tensorcore.yield %total : f32
    }}"""


@dataclass(frozen=True)
class Convolution:
    op: str
    batch: int
    image: tuple
    # The input and output channels of one group.
    inputs: int
    outputs: int
    taps: tuple
    geometry: Geometry
    dtype: str = "f16"
    result: str = "f32"
    schedule: str = ""
    # Whether the batch ("n"), the image ("i") and all strides ("s") are dynamic.
    dynamic: str = ""
    # For A, B and C, the elements skipped after each dimension and before the first.
    gaps: tuple = (0, 0, 0)
    offsets: tuple = (0, 0, 0)
    beta: float | None = None
    adds_extra: bool = False
    # The dimensions of the stored result along which the extra input is broadcast.
    broadcast: tuple = ()
    constant_filter: bool = False
    options: tuple = ()
    # The type of B, if it is not `dtype`.
    other_dtype: str = ""
    chip: str = "sm_90a"

    def _shapes(self):
        """Returns the shapes of x, w and y, with the channels last."""
        groups = self.geometry.groups
        pixels = self.geometry.output_sizes(self.image, self.taps)
        return {
            "x": (self.batch, *self.image, groups * self.inputs),
            "w": (groups * self.outputs, *self.taps, self.inputs),
            "y": (self.batch, *pixels, groups * self.outputs),
        }

    def _order(self, role):
        return self.geometry.stored_order(is_filter=role == "w")

    def values(self):
        """Returns the values of x, w and y, with the channels last."""
        shapes = self._shapes()
        types = dict(zip(ROLES[self.op], self._types(), strict=True))
        return {
            role: integers(shapes[role], seed, types[role])
            for seed, role in enumerate("xwy")
        }

    def _types(self):
        return self.dtype, self.other_dtype or self.dtype, self.result

    def accumulators(self, **given):
        """Returns the op's accumulators in float64, with the channels last."""
        g, values = self.geometry, self.values() | given
        x, w, y = (values[role].astype("float64") for role in "xwy")
        x = numpy.pad(x, [(0, 0), *zip(g.padding, g.after, strict=True), (0, 0)])
        x = x.reshape(*x.shape[:-1], g.groups, self.inputs)
        y = y.reshape(*y.shape[:-1], g.groups, self.outputs)
        w = w.reshape(g.groups, self.outputs, *w.shape[1:])
        role = ROLES[self.op][2]
        {"x": x, "w": w, "y": y}[role][...] = 0
        for tap in itertools.product(*map(range, self.taps)):
            axes = zip(tap, g.dilations, y.shape[1:], g.strides, strict=False)
            seen = x[:, *(slice(r * d, r * d + p * s, s) for r, d, p, s in axes)]
            weights = w[:, :, *tap]
            if role == "y":
                y += numpy.einsum("...gc,gkc->...gk", seen, weights)
            elif role == "x":
                seen += numpy.einsum("...gk,gkc->...gc", y, weights)
            else:
                axes = list(range(y.ndim - 1))
                weights += numpy.einsum(
                    y, [*axes, 8], seen, [*axes, 9], [axes[-1], 8, 9]
                )
        inside = (slice(a, a + n) for a, n in zip(g.padding, self.image, strict=True))
        accumulators = {"x": x[:, *inside], "w": w, "y": y}[role]
        return accumulators.reshape(self._shapes()[role])

    def _arrays(self):
        operands = zip(ROLES[self.op], self.gaps, self._types(), strict=True)
        for role, gap, dtype in operands:
            shape = tuple(self._shapes()[role][dim] for dim in self._order(role))
            strides = [1]
            for size in reversed(shape[1:]):
                strides.insert(0, strides[0] * max(size, 1) + gap)
            yield role, ShapedType(shape, dtype, tuple(strides))

    def _declared(self, role, array):
        if role == "w" or not self.dynamic:
            return array
        letters = ["n", *"i" * len(self.image), "c"]
        shape = tuple(
            None if letters[dim] in self.dynamic else size
            for dim, size in zip(self._order(role), array.shape, strict=True)
        )
        if self.dynamic == "n":
            return replace(array, shape=shape)
        *outer, step = array.strides
        strides = (*[None] * len(outer), None if "s" in self.dynamic else step)
        return ShapedType(shape, array.dtype, strides)

    def _of_extra(self, dims):
        return [each for dim, each in enumerate(dims) if dim not in self.broadcast]

    def source(self):
        a, b, c = itertools.starmap(self._declared, self._arrays())
        clauses, constants, arguments = [], [], {}
        if self.beta is not None:
            clauses.append("beta(%beta)")
            constants.append(f"%beta = arith.constant {float(self.beta)} : f32")
        if self.adds_extra:
            extra = replace(c, dtype="f32")
            if self.broadcast:
                shape = tuple(self._of_extra(c.shape))
                strides = (math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
                extra = ShapedType(shape, "f32", tuple(strides))
            dims = [f"d{dim}" for dim in range(len(c.shape))]
            maps = {"dims": ", ".join(dims), "own": ", ".join(self._of_extra(dims))}
            clauses.append(_ADD_EXTRA.format(extra=extra, **maps))
            arguments["%extra"] = extra
        fusion = Fusion(clauses, constants, arguments)
        text = conv_source(
            self.op, a, b, c, self.geometry, self.schedule, fusion=fusion
        )
        if not self.constant_filter:
            return text
        weights = self.values()["w"].transpose(self._order("w"))
        weights = weights.astype(int if "i8" in self.dtype else float).tolist()
        dense = str(b).partition(",")[0] + ">"
        text = text.replace(f", %b: {b}", "").replace(
            f"%b : {a}, {b}", f"%b : {a}, {dense}"
        )
        head, _, body = text.partition("\n")
        return (
            f'memref.global "private" constant @w : {dense} = dense<{weights}>\n'
            f"{head}\n  %b = memref.get_global @w : {dense}\n{body}"
        )

    def compile(self):
        return tensorcore.compile(self.source(), chip=self.chip, **dict(self.options))

    def call(self):
        values, result = self.values(), ROLES[self.op][2]
        old, order = values[result], self._order(result)
        repeated = [order[dim] for dim in self.broadcast]
        extra = integers(
            tuple(1 if dim in repeated else n for dim, n in enumerate(old.shape)), 7
        )
        expected = (
            self.accumulators() + (self.beta or 0) * old + self.adds_extra * extra
        )

        a, b, c = zip(self._arrays(), self.offsets, strict=True)
        arrays = [a, *[b] * (not self.constant_filter), *[c] * (1 + self.adds_extra)]
        # With only one or two clusters, every block takes several tiles.
        options = {"sm_count": 2} | dict(self.options)
        places = {
            index: Place(array.shape, array.strides, offset)
            for index, ((_, array), offset) in enumerate(arrays)
        }
        if self.broadcast:
            del places[len(arrays) - 2]

        operands = ROLES[self.op][: 2 - self.constant_filter]
        inputs = [values[role].transpose(self._order(role)) for role in operands]
        *more, expected = (
            array.transpose(self._order(result))
            for array in [extra] * self.adds_extra
            + [old] * bool(self.beta)
            + [expected]
        )
        if self.broadcast:
            more[0] = more[0].squeeze(self.broadcast)
        expected = rounded(numpy.ascontiguousarray(expected), self.result)
        return Call(
            self.source(), inputs + more, [expected], options, self.chip, places
        )


def _draw_axis(rng, longest):
    taps = rng.choice([1, 1, 2, 3, 3, 4, 5][: longest + 2])
    stride = rng.choice([1, 1, 1, 2, 2, 3, 4])
    dilation = rng.choice([1, 1, 1, 2, 3])
    before, after = (rng.choice([0, 0, 1, 1, 2, 4]) for _ in "ba")
    min_size = max(1, (taps - 1) * dilation + 1 - before - after)
    return min_size + rng.randrange(longest), taps, stride, dilation, before, after


def _draw_schedule(rng, chip):
    pins = rng.choice(
        [
            [],
            [],
            [f"split_k = {rng.randint(2, 5)}", draw_reducer(rng, "cluster")],
            [f"stream_k = {rng.randint(2, 5)}", draw_reducer(rng)],
        ]
    )
    pins += rng.choice([[], ["swap = true"], ["swap = false"]])
    kinds = [[], [], ["load = plain"], ["load = gather"], ["instruction = fma"]]
    if chip == "sm_90a":
        kinds += [["roles = ping_pong"], ["cluster = [2, 1]"], ["cluster = [1, 2]"]] * 2
    return ", ".join(pins + rng.choice(kinds))


def _draw(rng, op, chip):
    rank = rng.choice([1, 2, 2, 2, 3])
    axes = [_draw_axis(rng, {1: 60, 2: 12, 3: 3}[rank]) for _ in range(rank)]
    image, taps, *walk = zip(*axes, strict=True)
    groups = rng.choice([1, 1, 1, 2, 3, 8])
    widths = [1, 3, 8, 16, 20, 32, 64, 72][: 6 if groups > 3 else None]
    orders = (
        rng.choice(["channels_last"] * 2 + ["channels_first"]),
        rng.choice(["ohwi", "oihw", "hwio"]),
    )
    conv = Convolution(
        op,
        rng.randint(1, 3),
        image,
        rng.choice(widths),
        rng.choice(widths),
        taps,
        Geometry(*walk, groups, *orders),
        dtype=rng.choice(["f16", "bf16"]) if capability(chip) >= 80 else "f16",
        result=rng.choice(["f16", "bf16", "f32"]),
        schedule=_draw_schedule(rng, chip),
        dynamic=rng.choice(["", "", "", "n", "ni", "nis"]),
        beta=rng.choice([None, None, None, -0.5]),
        options=rng.choice([()] * 5 + [(("workspace_limit", 0),)]),
        chip=chip,
    )
    if rng.random() < 0.25:
        gaps = tuple(rng.choice([0, 8, 3]) for _ in "abc")
        conv = replace(
            conv, gaps=gaps, offsets=tuple(rng.choice([0, 1]) for _ in "abc")
        )
    elif op != "conv_filter_grad" and rng.random() < 0.3:
        conv = replace(conv, constant_filter=True)
    return replace(conv, adds_extra=True, result="f32") if rng.random() < 0.25 else conv


def _narrow(rng, conv):
    """Changes `conv` to have few channels, so that the compiler merges its pixels."""
    g, rank = conv.geometry, len(conv.image)
    taps, stride = rng.choice([3, 3, 4, 5, 7]), 1
    if conv.op == "conv_data_grad" and rng.random() < 0.5:
        taps, stride = rng.choice([2, 3, 3, 5, 6]), 2
    elif conv.op == "conv_data_grad":
        within = [(n - 1) * d for n, d in zip(conv.taps, g.dilations, strict=True)]
        ends = (tuple(map(min, end, within)) for end in (g.padding, g.after))
        g = Geometry((1,) * rank, g.dilations, *ends, filter=g.filter)
    before, after = rng.randrange(taps), rng.randrange(taps)
    width = 2 * stride * rng.randint(2, 6) + taps - stride - before - after
    width += 2 * stride * taps * (width < 1)
    if conv.op == "conv_data_grad":
        width += width % 2
    own = g.strides, g.dilations, g.padding, g.after, conv.taps
    *walk, taps = (
        (*axes[:-1], last)
        for axes, last in zip(own, (stride, 1, before, after, taps), strict=True)
    )
    sizes = zip(conv.image, taps, walk[1], strict=True)
    image = [max(n, (t - 1) * d + 1) for n, t, d in sizes]
    broadcast = rng.choice([(), (0,), range(rank + 1), (rank, rank + 1)])
    return replace(
        conv,
        image=(*image[:-1], width),
        taps=taps,
        inputs=rng.choice([20, 32, 64]),
        outputs=rng.choice([3, 24, 32, 64]),
        geometry=Geometry(*walk, filter=g.filter),
        dynamic="n",
        gaps=(0, 0, 0),
        options=(),
        broadcast=tuple(broadcast) if conv.adds_extra else (),
    )


def _retype(rng, conv, types, mode):
    a, b, accumulators = (
        rng.choice(types),
        rng.choice(types),
        accumulator_type(types[0]),
    )
    if accumulators != "f32":
        conv = replace(
            conv, result=accumulators, beta=None, adds_extra=False, broadcast=()
        )
    elif not conv.adds_extra and not conv.beta and rng.random() < 0.3:
        conv = replace(conv, result=E4M3)
    options = (*conv.options, ("precision", mode))
    return replace(conv, dtype=a, other_dtype=b, options=options)


def draw_legal(seed, op, chip, depthwise=False, kind="", narrow=False):
    """Draws a convolution with random geometry and layouts, and pins that fit it.

    `kind` is a key of `typed_gemms.KINDS`. By default the types have 16 bits.
    """
    rng = random.Random(f"{seed} {op} {chip}{kind}")
    for _ in range(100):
        conv = _draw(rng, op, chip)
        if depthwise:
            geometry = replace(conv.geometry, groups=rng.choice([2, 3, 8, 20, 72]))
            conv = replace(conv, inputs=1, outputs=1, geometry=geometry, schedule="")
        elif narrow:
            conv = _narrow(rng, conv)
        if kind:
            conv = _retype(rng, conv, *KINDS[kind])
        if fits(conv):
            return conv
    raise AssertionError(f"{chip} accepted no schedule for {op}")


def square(op, batch, side, inputs, outputs, taps, stride=1, pad=0, **more):
    fields = {key: more.pop(key) for key in ("groups", "data", "filter") if key in more}
    dilations = (more.pop("dilation", 1),) * 2
    geometry = Geometry((stride,) * 2, dilations, (pad,) * 2, (pad,) * 2, **fields)
    shape = (batch, (side, side), inputs, outputs, (taps, taps))
    return Convolution(op, *shape, geometry, **more)


def awkward(op):
    """Yields named convolutions that each take a different path in the compiler."""
    make = partial(square, op)
    yield "stem", make(2, 20, 3, 16, 7, 2, 3)
    yield "many-tiles", make(3, 13, 64, 72, 3, 1, 1, result="f16")
    yield "pointwise", make(2, 9, 64, 40, 1)
    yield "pointwise-strided", make(2, 9, 32, 24, 1, 2, beta=2)
    yield "long-depthwise", make(1, 9, 1, 1, 9, 1, 3, groups=24)
    yield "narrow-groups", make(2, 7, 4, 8, 3, 1, 1, groups=24)
    yield "wide-groups", make(2, 6, 48, 32, 3, 2, 1, groups=2)
    yield "channels-first", make(2, 8, 24, 16, 3, 1, 1, data="channels_first")
    yield "stride-past-im2col", make(2, 21, 24, 16, 2, 9)
    yield "padding-past-im2col", make(1, 3, 24, 8, 2, 60, 130)
    yield "stride-and-dilation", make(1, 14, 24, 8, 3, 4, 1, dilation=2, beta=2)
    yield "only-padding", make(2, 0, 24, 8, 2, 1, 2, dynamic="ni")
    yield "batch-0", make(0, 5, 24, 8, 3, dynamic="n")
    yield "no-inputs", make(2, 5, 0, 8, 3)
