"""Programs that MLIR's own folds get wrong, and random programs like them."""

from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.random_programs import MODES, random_program
from tensorcore.tests.support.launches import Place
from tensorcore.tests.support.parallel import each_case

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")


def count(*shape):
    return numpy.arange(numpy.prod(shape), dtype="float32").reshape(shape)


def select_with_a_batch_of_one():
    x = count(1, 2, 3, 2)
    source = """func.func @f(%x: tensor<1x2x3x?xf32>, %n: index) -> tensor<1x2x?xf32> {
      %s = tensor.extract_slice %x[0, 0, 1, 0] [1, 2, 1, %n] [1, 1, 1, 1]
        : tensor<1x2x3x?xf32> to tensor<1x2x?xf32>
      %r = arith.negf %s : tensor<1x2x?xf32>
      return %r : tensor<1x2x?xf32>
    }"""
    return Call(source, [x, 2], [-x[:, :, 1]])


def select_of_a_memref():
    x = count(1, 2, 3, 2)
    source = """!view = memref<1x2x?xf32, strided<[?, ?, 1], offset: ?>>
    func.func @f(%x: memref<1x2x3x?xf32>, %n: index, %y: memref<1x2x?xf32>) {
      %s = memref.subview %x[0, 0, 1, 0] [1, 2, 1, %n] [1, 1, 1, 1]
        : memref<1x2x3x?xf32> to !view
      linalg.copy ins(%s : !view) outs(%y : memref<1x2x?xf32>)
      return
    }"""
    return Call(source, [x, 2], [x[:, :, 1]], places={2: Place(shape=(1, 2, 2))})


def select_whose_batch_folds_to_one():
    x = count(1, 4, 3)
    source = """!in = tensor<?x?x3xf32>
    func.func private @first(%x: !in) -> tensor<?x?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %b = tensor.dim %x, %c0 : !in
      %n = tensor.dim %x, %c1 : !in
      %s = tensor.extract_slice %x[0, 0, 0] [%b, %n, 1] [1, 1, 1]
        : !in to tensor<?x?xf32>
      return %s : tensor<?x?xf32>
    }
    func.func @f(%x: tensor<1x?x3xf32>) -> tensor<?x?xf32> {
      %any = tensor.cast %x : tensor<1x?x3xf32> to !in
      %r = call @first(%any) : (!in) -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }"""
    return Call(source, [x], [x[:, :, 0]])


def insert_with_a_step_on_a_dropped_dimension():
    x, y = count(1) + 50, count(4, 4)
    source = """!y = tensor<4x4xf32>
    func.func @f(%x: tensor<1xf32>, %y: !y) -> !y {
      %r = tensor.insert_slice %x into %y[0, 3] [1, 1] [2, 1] : tensor<1xf32> into !y
      return %r : !y
    }"""
    return Call(source, [x, y], [numpy.where(y == 3, x, y)])


def returned_columns():
    x = count(2, 8)
    source = """func.func @f(%x: tensor<2x8xf32>, %n: index) -> tensor<2x?xf32> {
      %r = tensor.extract_slice %x[0, 0] [2, %n] [1, 1]
        : tensor<2x8xf32> to tensor<2x?xf32>
      return %r : tensor<2x?xf32>
    }"""
    return Call(source, [x, 3], [x[:, :3]])


def row_of_a_gemm():
    a, b = integers((8, 16)), integers((16, 8), 1)
    source = """!c = tensor<8x8xf16>
    func.func @f(%a: tensor<8x16xf16>, %b: tensor<16x8xf16>, %i: index)
        -> tensor<1x8xf16> {
      %z = arith.constant dense<0.0> : !c
      %c = linalg.matmul ins(%a, %b : tensor<8x16xf16>, tensor<16x8xf16>)
        outs(%z : !c) -> !c
      %r = tensor.extract_slice %c[%i, 0] [1, 8] [1, 1] : !c to tensor<1x8xf16>
      return %r : tensor<1x8xf16>
    }"""
    return Call(source, [a, b, 5], [(a @ b)[5:6]])


def _padded(size, low, high, expected):
    source = f"""!y = tensor<{len(expected)}xf32>
    func.func @f(%x: tensor<{size}xf32>) -> !y {{
      %nine = arith.constant 9.0 : f32
      %r = tensor.pad %x low[{low}] high[{high}] {{
        ^bb0(%i: index): tensor.yield %nine : f32
      }} : tensor<{size}xf32> to !y
      return %r : !y
    }}"""
    return Call(source, [count(size)], [numpy.float32(expected)])


def pad_that_shifts():
    return _padded(4, -1, 1, [1, 2, 3, 9])


def pad_that_crops():
    return _padded(4, 0, -1, [0, 1, 2])


def pad_that_crops_everything():
    return _padded(4, -5, 3, [9, 9])


def pad_of_nothing():
    return _padded(0, 2, 0, [9, 9])


def pad_into_every_other_zero():
    source = """func.func @f(%x: tensor<2xf32>) -> tensor<8xf32> {
      %z = arith.constant 0.0 : f32
      %e = tensor.empty() : tensor<8xf32>
      %zeros = linalg.fill ins(%z : f32) outs(%e : tensor<8xf32>) -> tensor<8xf32>
      %p = tensor.pad %x low[1] high[1] { ^bb0(%i: index): tensor.yield %z : f32 }
        : tensor<2xf32> to tensor<4xf32>
      %r = tensor.insert_slice %p into %zeros[0] [4] [2]
        : tensor<4xf32> into tensor<8xf32>
      return %r : tensor<8xf32>
    }"""
    return Call(source, [count(2) + 1], [numpy.float32([0, 0, 1, 0, 2, 0, 0, 0])])


def concat_that_ends_in_nothing():
    source = """!x = tensor<2x1xf32>
    func.func @f(%x: !x, %y: tensor<2x0xf32>, %z: tensor<2x?xf32>) -> !x {
      %r = tensor.concat dim(1) %x, %y, %z
        : (!x, tensor<2x0xf32>, tensor<2x?xf32>) -> !x
      return %r : !x
    }"""
    return Call(source, [count(2, 1), count(2, 0), count(2, 0)], [count(2, 1)])


def _written(kind, read, write, expected):
    """Copies ones into a matrix of counted numbers, from `read` to `write` indices."""
    returns = kind == "tensor"
    source = f"""!t = {kind}<3x3xf32>
    func.func @f(%x: !t, %y: !t) {"-> !t" * returns} {{
      {"%r =" * returns} linalg.generic {{
          indexing_maps = [affine_map<(i) -> ({read})>, affine_map<(i) -> ({write})>],
          iterator_types = ["parallel"]}} ins(%x : !t) outs(%y : !t) {{
        ^bb0(%a: f32, %old: f32): linalg.yield %a : f32
      }} {"-> !t" * returns}
      return {"%r : !t" * returns}
    }}"""
    inputs = [numpy.ones((3, 3)), count(3, 3)]
    return Call(source, inputs, [numpy.where(expected, 1, count(3, 3))])


def copy_of_one_row():
    return _written("tensor", "0, i", "0, i", count(3, 3) < 3)


def copy_onto_the_diagonal():
    return _written("tensor", "0, i", "i, i", numpy.eye(3))


def copy_onto_the_diagonal_of_a_memref():
    return _written("memref", "0, i", "i, i", numpy.eye(3))


def last_of_no_elements():
    source = """func.func @f(%x: tensor<3x?xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
      %r = linalg.reduce ins(%x : tensor<3x?xf32>) outs(%y : tensor<3xf32>)
        dimensions = [1] (%a: f32, %old: f32) { linalg.yield %a : f32 }
      return %r : tensor<3xf32>
    }"""
    return Call(source, [count(3, 0), count(3)], [count(3)])


def index_through_a_byte():
    source = """!t = tensor<2xi64>
    func.func @f(%x: !t) -> !t {
      %r = linalg.map ins(%x : !t) outs(%x : !t) (%a: i64, %old: i64) {
        %i = arith.index_cast %a : i64 to index
        %b = arith.index_cast %i : index to i8
        %j = arith.index_cast %b : i8 to index
        %y = arith.index_cast %j : index to i64
        linalg.yield %y : i64
      }
      return %r : !t
    }"""
    return Call(source, [numpy.array([5, 300])], [numpy.array([5, 44])])


def constants_for_dynamic_sizes():
    x = count(12)
    source = """func.func @f(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %c4 = arith.constant 4 : index
      %v = tensor.expand_shape %x [[0, 1]] output_shape [%n, %c4]
        : tensor<?xf32> into tensor<?x?xf32>
      %w = arith.addf %v, %v : tensor<?x?xf32>
      %s = tensor.extract_slice %w[1, 0] [1, %c4] [1, 1]
        : tensor<?x?xf32> to tensor<?xf32>
      %r = arith.addf %s, %s : tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    return Call(source, [x, 3], [4 * x[4:8]])


def copy_that_rounds_a_fill():
    source = """func.func @f(%s: f32) -> tensor<4xf16> {
      %e = tensor.empty() : tensor<4xf32>
      %g = tensor.empty() : tensor<4xf16>
      %f = linalg.fill ins(%s : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %r = linalg.copy ins(%f : tensor<4xf32>) outs(%g : tensor<4xf16>) -> tensor<4xf16>
      return %r : tensor<4xf16>
    }"""
    return Call(source, [0.1], [numpy.full(4, 0.1, "float16")])


def dynamic_tensor_xor_itself():
    source = """func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {
      %r = arith.xori %x, %x : tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    return Call(source, [count(5)], [numpy.zeros(5)])


def division_by_a_ragged_gemm():
    """The epilogue also runs on the zeros that pad the tile."""
    source = """!c = tensor<5x7xi32>
    func.func @f(%a: tensor<5x16xi8>, %b: tensor<16x7xi8>, %d: !c) -> !c {
      %r = tensorcore.gemm ins(%a, %b : tensor<5x16xi8>, tensor<16x7xi8>) outs(%d : !c)
        epilogue {
        ^bb0(%sum: i32, %old: i32):
          %quotient = arith.divsi %old, %sum : i32
          tensorcore.yield %quotient : i32
        } -> !c
      return %r : !c
    }"""
    d = count(5, 7) * 9
    return Call(source, [numpy.ones((5, 16)), numpy.ones((16, 7)), d], [d // 16])


def short_rows_of_a_batch_that_folds():
    """The store joins the rows, so their stride must stay static."""
    a, b = integers((1, 9, 16)), integers((16, 3), 1)
    source = """!c = memref<1x?x3xf32, strided<[3, 3, 1]>>
    func.func @f(%a: memref<1x?x16xf16>, %b: memref<16x3xf16>, %c: !c) {
      tensorcore.gemm ins(%a, %b : memref<1x?x16xf16>, memref<16x3xf16>) outs(%c : !c)
      return
    }"""
    return Call(source, [a, b], [a @ b])


def long_chain_of_updates():
    """Each row adds the one before it, and two earlier states are returned too."""
    x, rows = count(40, 2) % 5, []
    for i in range(1, 40):
        rows.append(f"""
          %a{i} = tensor.extract_slice %v{i - 1}[{i - 1}, 0] [1, 2] [1, 1] : !t to !r
          %b{i} = tensor.extract_slice %v{i - 1}[{i}, 0] [1, 2] [1, 1] : !t to !r
          %c{i} = arith.addf %b{i}, %a{i} : !r
          %v{i} = tensor.insert_slice %c{i} into %v{i - 1}[{i}, 0] [1, 2] [1, 1]
            : !r into !t""")
    source = f"""!t = tensor<?x2xf32>
    !r = tensor<2xf32>
    func.func @f(%v0: !t) -> (!t, !t, !t) {{ {"".join(rows)}
      return %v39, %v16, %v15 : !t, !t, !t
    }}"""
    after = [numpy.vstack([x[: i + 1].cumsum(0), x[i + 1 :]]) for i in (39, 16, 15)]
    return Call(source, [x], after)


_FIXED = [
    select_with_a_batch_of_one,
    select_of_a_memref,
    select_whose_batch_folds_to_one,
    insert_with_a_step_on_a_dropped_dimension,
    returned_columns,
    row_of_a_gemm,
    pad_that_shifts,
    pad_that_crops,
    pad_that_crops_everything,
    pad_of_nothing,
    pad_into_every_other_zero,
    concat_that_ends_in_nothing,
    copy_of_one_row,
    copy_onto_the_diagonal,
    copy_onto_the_diagonal_of_a_memref,
    last_of_no_elements,
    index_through_a_byte,
    constants_for_dynamic_sizes,
    copy_that_rounds_a_fill,
    dynamic_tensor_xor_itself,
    division_by_a_ragged_gemm,
    short_rows_of_a_batch_that_folds,
    long_chain_of_updates,
]

test_the_result_is_right = each_case(
    [
        *(pytest.param("sm_90a", make, id=make.__name__) for make in _FIXED),
        *(
            pytest.param(
                "sm_90a", partial(random_program, seed, mode), id=f"{mode}-{seed}"
            )
            for mode in MODES
            for seed in range(24)
        ),
    ]
)


@pytest.mark.parametrize(
    ("types", "op", "shapes", "message"),
    [
        (
            ["8x?x?", "?x?x8", "8x8"],
            "linalg.contract indexing_maps = [affine_map<(m, n, k, l) -> (m, k, l)>, "
            "affine_map<(m, n, k, l) -> (k, l, n)>, affine_map<(m, n, k, l) -> (m, n)>]"
            " ins(%x, %y : !x, !y) outs(%e : !r) -> !r",
            [(8, 2, 8), (8, 2, 8)],
            "has size 8, but another operand makes it 2",
        ),
        (
            ["?", "?", "10"],
            "tensor.pad %x low[1] high[1] { ^bb0(%i: index): tensor.yield %z : f16 }"
            " : !x to !r",
            [(6,), (1,)],
            "padding gives a size of 8, not 10",
        ),
        (
            ["?", "?", "10"],
            "tensor.concat dim(0) %x, %y : (!x, !y) -> !r",
            [(6,), (1,)],
            "concatenating gives a size of 7, not 10",
        ),
        (
            ["1x?", "1x?", "2x3"],
            "tensor.concat dim(0) %x, %y : (!x, !y) -> !r",
            [(1, 3), (1, 2)],
            "dimension 1 has sizes 3 and 2",
        ),
    ],
)
def test_sizes_that_disagree_are_refused(types, op, shapes, message):
    names = "".join(
        f"!{n} = tensor<{t}xf16>\n" for n, t in zip("xyr", types, strict=True)
    )
    function = tensorcore.compile(
        f"""{names}func.func @f(%x: !x, %y: !y) -> !r {{
          %z = arith.constant 0.0 : f16
          %e = arith.constant dense<0.0> : !r
          %r = {op}
          return %r : !r
        }}""",
        device="sim",
    )
    with pytest.raises(tensorcore.Error, match=message):
        function(*(numpy.ones(shape, "float16") for shape in shapes))
