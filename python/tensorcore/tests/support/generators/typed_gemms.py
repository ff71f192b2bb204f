"""GEMMs of every type, with scales or a sparse operand, and random draws of them."""

import random
from dataclasses import dataclass, replace

import numpy

from tensorcore._ir import ShapedType
from tensorcore._testing.sources import Fusion, metadata_shape
from tensorcore.tests.support.calls import capability
from tensorcore.tests.support.generators.gemms import (
    LAYOUTS,
    Gemm,
    accumulator_type,
    integers,
)
from tensorcore.tests.support.generators.random_gemms import complicate, fits

E4M3, E5M2 = "f8E4M3FN", "f8E5M2"

# Maps each kind of arithmetic to its operand types and its precision mode.
KINDS = {
    "f64": (["f64"], "high"),
    "split": (["f32"], "high"),
    "tf32": (["f32"], "medium"),
    "rounded": (["f32"], "fast"),
    "int": (["i8", "ui8"], "high"),
    "fp8": ([E4M3, E5M2], "high"),
    "fp8-fast": ([E4M3, E5M2], "fast"),
    "half": (["f16"], "high"),
    "brain": (["bf16"], "high"),
}
DENSE = ("f64", "split", "tf32", "rounded", "int", "fp8", "fp8-fast")


def forms(chip):
    """Returns the pairs of a form and a kind that the PTX manual gives `chip`."""
    sparse = ["half", "brain", "int"] * (capability(chip) >= 80)
    sparse += ["fp8"] * (capability(chip) >= 89) + ["fp8-fast"] * (chip == "sm_90a")
    kinds = {"plain": DENSE, "scaled": ("fp8", "fp8-fast", "int"), "sparse": sparse}
    return [(form, kind) for form in kinds for kind in kinds[form]]


def compress(dense, bits):
    """Returns the values and the metadata of a 2:4 matrix, as the manual documents."""
    rows, k = dense.shape
    groups = dense.reshape(rows, k // 4, 4)
    # A group with fewer than two nonzero elements keeps its earliest zeros too.
    places = numpy.sort(numpy.argsort(groups == 0, axis=2, kind="stable")[..., :2])
    values = numpy.take_along_axis(groups, places, 2).reshape(rows, k // 2)
    row, group = numpy.indices((rows, k // 4))
    if bits == 16:
        word = group % 16 // 4
        nibble = row // 8 % 2 * 4 + group % 4
    else:
        word = group % 16 // 8 * 2 + row // 8 % 2
        nibble = group % 8
    metadata = numpy.zeros(metadata_shape(rows, k), "uint32")
    numpy.bitwise_or.at(
        metadata,
        (group // 16, row // 16, row % 8 * 4 + word),
        (((places[..., 0] | places[..., 1] << 2) ^ 4) << 4 * nibble).astype("uint32"),
    )
    return values, metadata.view("int32")


def two_of_four(values, seed=0):
    """Zeroes all but a random two of every four elements along the rows of `values`."""
    rows, k = values.shape
    order = numpy.random.default_rng(seed).random((rows, k // 4, 4)).argsort(2)
    return values * (order < 2).reshape(rows, k)


def _extended(fusion, clauses, arguments, attributes=()):
    return Fusion(
        [*clauses, *fusion.clauses],
        fusion.constants,
        {**fusion.arguments, **arguments},
        attributes,
    )


@dataclass(frozen=True)
class Sparse(Gemm):
    # The sparse operand, which is 0 for A and 1 for B, is stored K-major.
    which: int = 0

    def _shapes(self, m, n, k, batch=lambda size: size):
        shapes = super()._shapes(m, n, k, batch)
        shapes[self.which] = ((self.m, self.n)[self.which], self.k // 2)
        return shapes

    def _dense(self):
        array = self.arrays()[self.which]
        return two_of_four(integers((array.shape[0], self.k), 5, array.dtype))

    def _compressed(self):
        return compress(self._dense(), 16 if self.dtype in ("f16", "bf16") else 8)

    def _fusion(self, c):
        shape = self._compressed()[1].shape
        metadata = ShapedType(shape, "i32", (shape[1] * 32, 32, 1))
        clause = f"sparse_{'ab'[self.which]}(%positions : {metadata})"
        return _extended(super()._fusion(c), [clause], {"%positions": metadata})

    def inputs(self):
        found = super().inputs()
        found[self.which], metadata = self._compressed()
        return [*found, metadata]

    def operands(self):
        found = super().operands()
        found[self.which] = self._dense().T if self.which else self._dense()
        return found


@dataclass(frozen=True)
class Scaled(Gemm):
    # The granularity for A and B: None, "tensor", "line", or a block's size in M or N.
    scales: tuple = (None, None)

    def _scales(self):
        """Returns scales, which are powers of two, by the names of their operands."""
        found = {}
        for name, kind, side in zip("ab", self.scales, (self.m, self.n), strict=True):
            if kind is not None:
                shape = {"tensor": (), "line": (side,)}.get(kind)
                if shape is None:
                    shape = (-(-side // kind), -(-self.k // 128))
                found[name] = numpy.asarray(2 ** (integers(shape, ord(name)) // 2))
        return found

    def _fusion(self, c):
        arguments = {}
        for name, values in self._scales().items():
            sizes = [size if not self.dynamic else "?" for size in values.shape]
            arguments[f"%s{name}"] = f"memref<{'x'.join(map(str, [*sizes, 'f32']))}>"
        clauses = [f"scale_{v[-1]}({v} : {kind})" for v, kind in arguments.items()]
        blocks = [kind if isinstance(kind, int) else 1 for kind in self.scales]
        attributes = [f"scale_blocks = array<i64: {blocks[0]}, {blocks[1]}>"]
        attributes *= self.groups is None
        return _extended(super()._fusion(c), clauses, arguments, attributes)

    def inputs(self):
        return [*super().inputs(), *self._scales().values()]

    def operands(self):
        found = super().operands()
        for name, scales in self._scales().items():
            index = "ab".index(name)
            if scales.ndim == 2:
                scales = scales.repeat(self.scales[index], 0).repeat(128, 1)
                scales = scales[: (self.m, self.n)[index], : self.k]
            scales = scales.reshape(-1, 1) if scales.ndim < 2 else scales
            found[index] = found[index] * (scales.T if index else scales)
        return found


def _draw_pins(rng, chip):
    """Draws pins, and often none, so that the compiler's own choices are tested too."""
    families = ["fma"] + ["mma_sync"] * 4 * (capability(chip) >= 75)
    family = rng.choice(families + ["wgmma"] * 12 * (chip == "sm_90a"))
    pins = {"instruction": family} if rng.random() < 0.7 else {}
    if pins and rng.random() < 0.8:
        warps = rng.choice(
            [[4, 1], [8, 1], [4, 2], [12, 1]]
            if family == "wgmma"
            else [[1, 1], [2, 2], [4, 1], [2, 4]]
        )
        columns = [8, 16, 24, 32] + [48, 64, 96, 128, 192] * (family == "wgmma")
        tile = [warps[0] * rng.choice([16, 32]), warps[1] * rng.choice(columns)]
        depths = [8, 16, 32] + [64, 64, 128, 256] * (family != "fma")
        pins |= {"warps": warps, "tile": [*tile, rng.choice(depths)]}
    for name, choices in {
        "load": ["plain", "async", "tma"],
        "store": ["plain", "tma"],
        "cluster": [[2, 1], [1, 2]],
    }.items():
        if rng.random() < 0.25:
            pins[name] = rng.choice(choices)
    return ", ".join(f"{name} = {value}" for name, value in pins.items())


def _draw(rng, chip, kind, form):
    types, mode = KINDS[kind]
    accumulator = accumulator_type(types[0])
    floats = ["f32", "f32", "bf16", "f16", "f64", E4M3, E5M2]
    gemm = Gemm(
        *(rng.choice([rng.randint(1, 40), rng.randint(100, 280)]) for _ in "mn"),
        k=rng.randint(1, 40 if kind in ("f64", "split") else 130) * 4,
        layout=rng.choice(LAYOUTS),
        dtype=rng.choice(types),
        other_dtype=rng.choice(types),
        result=rng.choice(
            ["i32", "i32", "f32"]
            if accumulator == "i32" and form != "scaled"
            else floats
        ),
        schedule=_draw_pins(rng, chip),
        result_gap=rng.choice([0, 0, 3]),
        chip=chip,
        options=(("precision", mode),),
    )
    if form != "sparse":
        gemm = replace(gemm, k=gemm.k - rng.choice([0, 0, 1, 3]))
    if rng.random() < 0.5:
        gemm = complicate(rng, gemm)
    if accumulator != "f32" or gemm.result not in ("f16", "bf16", "f32"):
        gemm = replace(gemm, bias_and_relu=False)
    if accumulator == "i32":
        scaled = gemm.result == "i32"
        alpha, beta = gemm.alpha and -2, gemm.beta and 3
        gemm = replace(
            gemm, alpha=alpha if scaled else None, beta=beta if scaled else None
        )

    if form == "scaled":
        kinds = [None, "tensor", "line"]
        kinds += [1, 128, 128] * (kind.startswith("fp8") and gemm.groups is None)
        scales = (rng.choice(kinds[1:]), rng.choice(kinds))[:: rng.choice([1, -1])]
        return Scaled(**vars(gemm), scales=scales)
    if form == "sparse":
        which, layout, batches = rng.randrange(2), list(gemm.layout), [(), ()]
        layout[which], batches[1 - which] = "NT"[which], gemm.batches[1 - which]
        fixed = {"layout": "".join(layout), "batches": tuple(batches), "groups": None}
        fixed["dynamic"] = "nm"[which] * bool(gemm.dynamic)
        return Sparse(**vars(gemm) | fixed, which=which)
    return gemm


def draw_typed(seed, chip, kind, form="plain"):
    """Draws a GEMM of one of `KINDS`, whose `form` is "plain", "scaled" or "sparse"."""
    rng = random.Random(f"{seed} {chip} {kind} {form}")
    for _ in range(500):
        gemm = _draw(rng, chip, kind, form)
        if fits(gemm):
            return gemm
    raise AssertionError(f"{chip} accepted no {form} GEMM of {kind}")


QUANTIZED = """func.func @f(%a: tensor<?x64xf8E4M3FN>, %b: tensor<40x64xf8E5M2>,
    %bias: tensor<40xf32>, %scale: tensor<f32>)
    -> (tensor<?x40xf8E4M3FN>, tensor<f32>) {
  %zero = arith.constant 0 : index
  %m = tensor.dim %a, %zero : tensor<?x64xf8E4M3FN>
  %c = tensor.empty(%m) : tensor<?x40xf8E4M3FN>
  %largest = tensor.empty() : tensor<f32>
  %y:2 = tensorcore.gemm {transpose_b}
    ins(%a, %b : tensor<?x64xf8E4M3FN>, tensor<40x64xf8E5M2>)
    outs(%c : tensor<?x40xf8E4M3FN>) amax(%largest : tensor<f32>)
    scale_c(%scale : tensor<f32>)
    extras(%bias : tensor<40xf32>) maps [affine_map<(m, n) -> (n)>]
    epilogue {
    ^bb0(%sum: f32, %shift: f32, %old: f8E4M3FN):
      %value = arith.subf %sum, %shift : f32
      tensorcore.yield %value : f32
    } -> tensor<?x40xf8E4M3FN>, tensor<f32>
  return %y#0, %y#1 : tensor<?x40xf8E4M3FN>, tensor<f32>
}"""


F32_MLP = """func.func @f(%x: tensor<24x32xf32>, %w: tensor<32x32xf32>)
    -> (tensor<24x32xf32>, tensor<24xf32>) {
  %empty = tensor.empty() : tensor<24x32xf32>
  %h = tensorcore.gemm ins(%x, %w : tensor<24x32xf32>, tensor<32x32xf32>)
    outs(%empty : tensor<24x32xf32>) -> tensor<24x32xf32>
  %squared = arith.mulf %h, %h : tensor<24x32xf32>
  %y = tensorcore.gemm ins(%squared, %w : tensor<24x32xf32>, tensor<32x32xf32>)
    outs(%empty : tensor<24x32xf32>) -> tensor<24x32xf32>
  %zeros = arith.constant dense<0.0> : tensor<24xf32>
  %sums = linalg.reduce { arith.addf } ins(%y : tensor<24x32xf32>)
    outs(%zeros : tensor<24xf32>) dimensions = [1]
  return %y, %sums : tensor<24x32xf32>, tensor<24xf32>
}"""


def constant_layer(weights, dtype, result):
    """Returns a function that multiplies its argument by constant K x N `weights`."""
    k, n = weights.shape
    x, w = f"tensor<?x{k}x{dtype}>", f"tensor<{k}x{n}x{dtype}>"
    y = f"tensor<?x{n}x{result}>"
    values = weights.astype(int if dtype == "i8" else float).tolist()
    return f"""func.func @f(%x: {x}) -> {y} {{
      %w = arith.constant dense<{values}> : {w}
      %zero = arith.constant 0 : index
      %m = tensor.dim %x, %zero : {x}
      %c = tensor.empty(%m) : {y}
      %y = tensorcore.gemm ins(%x, %w : {x}, {w}) outs(%c : {y}) -> {y}
      return %y : {y}
    }}"""
