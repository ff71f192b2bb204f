"""GEMMs of small integers, which accumulate exactly in f32 in any order."""

from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy

import tensorcore
from tensorcore._ir import DTYPES, ShapedType
from tensorcore._testing.sources import Fusion, gemm_source, stored_shapes
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.launches import Place

LAYOUTS = ("NN", "NT", "TN", "TT")
RAGGED = ((17, 9, 33), (1, 128, 1), (129, 257, 65), (1, 1, 1), (300, 1, 70))
# Each pair is N and the gap after a row. Some rows end, or also start, off a 16-byte
# boundary, and some do not.
GAPS = ((16, 8), (9, 15), (136, 1), (12, 12), (130, 2), (136, 24))


def align(elements, dtype="f16"):
    unit = 16 // numpy.dtype(DTYPES[dtype]).itemsize
    return -(-elements // unit) * unit


def integers(shape, seed=0, dtype="f16"):
    """Returns small integers. Bytes get their whole range, so that signs matter."""
    low, high = {"i8": (-128, 127), "ui8": (0, 255)}.get(dtype, (-3, 3))
    values = numpy.random.default_rng(seed).integers(low, high + 1, shape)
    return values.astype("float32")


def rounded(values, dtype):
    """Rounds to nearest even, and widens again. An 8-bit float saturates."""
    narrow = numpy.dtype(DTYPES[dtype])
    if dtype.startswith("f8"):
        largest = float(ml_dtypes.finfo(narrow).max)
        values = values.clip(-largest, largest)
    wide = "float64" if dtype in ("f64", "i32") else "float32"
    return values.astype(wide).astype(narrow).astype(wide)


def accumulator_type(dtype):
    return {"f64": "f64", "i8": "i32", "ui8": "i32"}.get(dtype, "f32")


_BIAS_AND_RELU = """extras(%bias : {bias}) maps [affine_map<({dims}) -> (n)>]
      epilogue {{
      ^bb0(%sum: f32, %shift: f32, %old: {result}):
        %zero = arith.constant 0.0 : f32
        %shifted = arith.addf %sum, %shift : f32
        %relu = arith.maximumf %shifted, %zero : f32
        {rounding}
    }}"""


@dataclass(frozen=True)
class Gemm:
    m: int
    n: int
    k: int
    layout: str = "NT"
    dtype: str = "f16"
    result: str = "f32"
    schedule: str = ""
    # The elements between the rows of A and B, beyond the padding that aligns them.
    operand_gap: int = 0
    result_gap: int = 0
    runs: int = 1
    chip: str = "sm_90a"
    # The batch dimensions of A and of B.
    batches: tuple = ((), ())
    groups: tuple | None = None
    # Which of "mnk", the batch ("b") and the strides of rows ("s") are dynamic.
    dynamic: str = ""
    # For A, B and C, the stride along a row and the misalignment, in elements.
    steps: tuple = (1, 1, 1)
    offsets: tuple = (0, 0, 0)
    alpha: float | None = None
    beta: float | None = None
    scalars_at_run_time: bool = False
    bias_and_relu: bool = False
    options: tuple = ()
    # The type of B, if it is not `dtype`.
    other_dtype: str = ""

    def _shapes(self, m, n, k, batch=lambda size: size):
        a, b = self.batches
        c = numpy.broadcast_shapes(a, b)
        if self.groups is not None:
            b = (len(self.groups),)
        return [
            (*(size if size == 1 else batch(size) for size in outer), *matrix)
            for outer, matrix in zip(
                (a, b, c), stored_shapes(m, n, k, self.layout), strict=True
            )
        ]

    def arrays(self):
        """Returns the types of A, B and C, as they lie in memory."""
        found = []
        for index, shape in enumerate(self._shapes(self.m, self.n, self.k)):
            row = shape[-1] * abs(self.steps[index])
            dtype = (self.dtype, self.other_dtype or self.dtype, self.result)[index]
            if index == 2:
                row += self.result_gap
            else:
                row = align(row, dtype) + self.operand_gap
            strides = [max(row, 1), self.steps[index]]
            for size in reversed(shape[1:-1]):
                strides.insert(0, strides[0] * max(size, 1))
            found.append(ShapedType(shape, dtype, tuple(strides)))
        return found

    def _declared(self):
        def size(letter, value):
            return None if letter in self.dynamic else value

        sizes = map(size, "mnk", (self.m, self.n, self.k))
        shapes = self._shapes(*sizes, partial(size, "b"))
        for array, shape in zip(self.arrays(), shapes, strict=True):
            *outer, step = array.strides
            outer = [None if self.dynamic else stride for stride in outer]
            yield ShapedType(shape, array.dtype, (*outer, size("s", step)))

    def _fusion(self, c):
        clauses, constants, arguments = [], [], {}
        kind = accumulator_type(self.dtype)
        for name, value in (("alpha", self.alpha), ("beta", self.beta)):
            if value is None:
                continue
            clauses.append(f"{name}(%{name})")
            if self.scalars_at_run_time:
                arguments[f"%{name}"] = kind
            else:
                value = value if kind == "i32" else float(value)
                constants.append(f"%{name} = arith.constant {value} : {kind}")
        if self.bias_and_relu:
            arguments["%bias"] = bias = ShapedType(c.shape[-1:], "f32", (1,))
            dims = [f"b{dim}" for dim in range(len(c.shape) - 2)] + ["m", "n"]
            rounding = "tensorcore.yield %relu : f32"
            if self.result != "f32":
                rounding = (
                    f"%narrow = arith.truncf %relu : f32 to {self.result}\n"
                    f"        tensorcore.yield %narrow : {self.result}"
                )
            clauses.append(
                _BIAS_AND_RELU.format(
                    bias=bias,
                    dims=", ".join(dims),
                    result=self.result,
                    rounding=rounding,
                )
            )
        return Fusion(clauses, constants, arguments)

    def source(self):
        a, b, c = self._declared()
        groups = None if self.groups is None else ShapedType(b.shape[:1], "i32", (1,))
        return gemm_source(
            a, b, c, self.layout, self.schedule, groups=groups, fusion=self._fusion(c)
        )

    def compile(self):
        return tensorcore.compile(self.source(), chip=self.chip, **dict(self.options))

    def inputs(self):
        """Returns the arguments that precede C."""
        found = [
            integers(array.shape, seed, array.dtype)
            for seed, array in enumerate(self.arrays()[:2])
        ]
        if self.groups is not None:
            found.append(numpy.array(self.groups, "int32"))
        if self.scalars_at_run_time:
            found += [
                scalar for scalar in (self.alpha, self.beta) if scalar is not None
            ]
        return found + [self._bias()] * self.bias_and_relu

    def _bias(self):
        return integers(self.n, 2)

    def old_result(self):
        """Returns the values that C holds before the call."""
        values = integers(self.arrays()[2].shape, 3)
        return values if self.beta else values * numpy.nan

    def operands(self):
        """Returns A as M x K and B as K x N, in float64."""
        return [
            (stored.swapaxes(-1, -2) if letter == "T" else stored).astype("float64")
            for stored, letter in zip(self.inputs(), self.layout, strict=False)
        ]

    def expected(self):
        """Returns the result, rounded to its type and widened again."""
        a, b = self.operands()
        if self.groups is None:
            exact = a @ b
        else:
            exact, start = numpy.zeros((self.m, self.n)), 0
            for weight, size in zip(b, self.groups, strict=True):
                rows = slice(start, start := start + size)
                exact[rows] = a[rows] @ weight
        exact = exact * (1 if self.alpha is None else self.alpha)
        if self.beta:
            exact += self.beta * self.old_result()
        if self.bias_and_relu:
            exact = numpy.maximum(exact + self._bias(), 0)
        return rounded(exact, self.result)

    def call(self):
        inputs = self.inputs()
        indices = (0, 1, len(inputs))
        if self.beta or (self.beta == 0 and self.scalars_at_run_time):
            old = self.old_result()
            inputs.append(numpy.nan_to_num(old, nan=7) if self.result == "i32" else old)
        places = {
            index: Place(array.shape, array.strides, offset)
            for index, array, offset in zip(
                indices, self.arrays(), self.offsets, strict=True
            )
        }
        # With only one or two clusters, every block takes several tiles.
        options = {"sm_count": 4 if "cluster = [4, 1]" in self.schedule else 2}
        options |= dict(self.options)
        return Call(
            self.source(), inputs, [self.expected()], options, self.chip, places
        )


def awkward_calls():
    """Yields the named corner cases that run on every chip."""
    yield "k-0", Gemm(20, 24, 0, beta=2, bias_and_relu=True)
    yield "m-0", Gemm(0, 24, 16, dynamic="m")
    yield "row-stride-65", Gemm(40, 24, 64, operand_gap=1)
    yield "moved-bases", Gemm(40, 24, 64, offsets=(1, 1, 1))
    yield "beta-0", Gemm(40, 24, 64, beta=0)
    yield "beta-0-at-run-time", Gemm(40, 24, 64, beta=0, scalars_at_run_time=True)
    yield (
        "relu-split-k",
        Gemm(9, 40, 512, schedule="split_k = 2", bias_and_relu=True),
    )
    yield "broadcast", Gemm(17, 9, 33, batches=((2, 1), (3,)))
    yield "groups", Gemm(150, 40, 72, groups=(0, 70, 1, 0, 66, 0))


def rarer_calls():
    yield "k-0-at-run-time", Gemm(20, 24, 0, dynamic="k")
    yield "n-0", Gemm(20, 0, 16)
    yield "batch-0", Gemm(20, 24, 16, batches=((0,), ()), dynamic="b")
    yield "no-groups", Gemm(20, 24, 16, groups=())
    yield "merged-batch", Gemm(5, 72, 64, batches=((3, 7), ()), dynamic="")
    yield "rank-5", Gemm(9, 8, 16, batches=((2, 1, 3), (2, 1)))
    yield "reversed-rows", Gemm(40, 24, 72, steps=(-1, 2, -1), dynamic="s")
    yield (
        "gathered",
        Gemm(70, 24, 72, operand_gap=1, options=(("workspace_limit", 0),)),
    )
    yield (
        "gathered-at-run-time",
        Gemm(70, 24, 72, offsets=(0, 1, 0), options=(("workspace_limit", 0),)),
    )
