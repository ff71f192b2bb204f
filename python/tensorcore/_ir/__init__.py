"""Builds the MLIR text of the functions that the package compiles.

A `FunctionBuilder` holds the arguments and the body of one function. `ops` appends the
ops of the tensorcore dialect to it. The body of a region is a `Block`, and arithmetic
on the block's `Scalar`s appends `arith` and `math` ops. This builds `relu(a @ b)`:

    function = FunctionBuilder("layer")
    matrix = ShapedType((64, 64), "f16", strides=(64, 1))
    a, b, c = (function.argument(matrix) for _ in range(3))

    block = Block()
    accumulator, _old_c = block.argument("f32"), block.argument("f16")
    epilogue = ops.Region(block, [accumulator.apply("max", 0).to("f16")])

    ops.contraction(function, "gemm", [a, b], [c], epilogue=epilogue)
    compiled = tensorcore.compile(function.source())

The builder produces text, so that the wheel needs no MLIR bindings, and it leaves
verification to the compiler. `Block.append` and `Block.define` take any op as text.
Equal programs get equal text, which callers use as a cache key.

Tuning results are keyed by the op with its regions. Adding, removing or reordering the
scalar ops of a region therefore discards what users have tuned for it.
"""

from tensorcore._ir.attributes import Attributes, Geometry, affine_map, i64_array
from tensorcore._ir.block import Block, Scalar, ShapedValue, operand_list
from tensorcore._ir.function import FunctionBuilder
from tensorcore._ir.types import DTYPES, MLIR_TYPES, ShapedType, Sizes, bit_width

__all__ = [
    "DTYPES",
    "MLIR_TYPES",
    "Attributes",
    "Block",
    "FunctionBuilder",
    "Geometry",
    "Scalar",
    "ShapedType",
    "ShapedValue",
    "Sizes",
    "affine_map",
    "bit_width",
    "i64_array",
    "operand_list",
]
