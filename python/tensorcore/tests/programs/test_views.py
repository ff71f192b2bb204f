"""Views of one memref, whose overlap can be checked only at run time."""

import numpy
import pytest

import tensorcore

SLICES = """
!all = memref<4x6x16xf32>
!part = memref<4x3x?xf32, strided<[96, 16, ?], offset: ?>>
func.func @f(%a: !all, %row: index, %column: index, %count: index, %step: index) {
  %zero = arith.constant 0 : index
  %x = memref.subview %a[0, %zero, 0] [4, 3, %count] [1, 1, %step] : !all to !part
  %y = memref.subview %a[0, %row, %column] [4, 3, %count] [1, 1, %step] : !all to !part
  linalg.add ins(%x, %y : !part, !part) outs(%y : !part)
  return
}"""

CAST = """
!all = memref<16x16xf32>
!view = memref<4x4xf32, strided<[?, 1], offset: ?>>
func.func @f(%a: !all, %from: index, %to: index, %stride: index) {
  %x = memref.reinterpret_cast %a to offset: [%from], sizes: [4, 4], strides: [16, 1]
    : !all to memref<4x4xf32, strided<[16, 1], offset: ?>>
  %y = memref.reinterpret_cast %a to offset: [%to], sizes: [4, 4], strides: [%stride, 1]
    : !all to !view
  memref.copy %x, %y : memref<4x4xf32, strided<[16, 1], offset: ?>> to !view
  return
}"""

CHOICE = """
!x = memref<16x16xf16>
func.func @f(%a: !x, %b: !x, %c: !x, %which: i32) {
  %zero = arith.constant 0 : i32
  %first = arith.cmpi eq, %which, %zero : i32
  %x = arith.select %first, %a, %c : !x
  tensorcore.gemm ins(%x, %b : !x, !x) outs(%c : !x)
  return
}"""


def numbered(*shape):
    return numpy.arange(numpy.prod(shape), dtype="float32").reshape(shape)


@pytest.mark.parametrize(
    ("row", "column", "count", "step"),
    [(0, 0, 16, 1), (3, 0, 16, 1), (1, 8, 8, 1), (1, 1, 8, 2), (1, 0, 0, 1)],
    ids=["in-place", "rows", "columns", "even-and-odd", "empty"],
)
def test_slices_may_interleave(row, column, count, step):
    a, expected = numbered(4, 6, 16), numbered(4, 6, 16)
    x = expected[:, :3, ::step][..., :count]
    expected[:, row : row + 3, column::step][..., :count] += x
    tensorcore.compile(SLICES)(a, row, column, count, step)
    numpy.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize(
    ("source", "shape", "numbers", "message"),
    [
        (SLICES, (4, 6, 16), (2, 0, 16, 1), "overlaps an operand"),
        (SLICES, (4, 6, 16), (0, 7, 8, 1), "overlaps an operand"),
        (SLICES, (4, 6, 16), (0, 2, 7, 2), "overlaps an operand"),
        (SLICES, (4, 6, 16), (3, 0, 2, 0), "overlap itself"),
        (CAST, (16, 16), (0, 3, 16), "overlaps an operand"),
        (CAST, (16, 16), (0, 128, 3), "overlap itself"),
        (CAST, (16, 16), (205, 0, 4), "outside its buffer"),
        (CAST, (16, 16), (128, 11, -4), "outside its buffer"),
        (CAST, (16, 16), (128, 0, (2**64 + 14) // 3), "outside its buffer"),
    ],
    ids=lambda value: str(value)[:20].strip(),
)
def test_a_bad_view_is_refused(source, shape, numbers, message):
    a = numbered(*shape)
    with pytest.raises(tensorcore.Error, match=message):
        tensorcore.compile(source)(a, *numbers)
    numpy.testing.assert_array_equal(a, numbered(*shape))


def test_a_cast_may_reach_both_ends():
    a, expected = numbered(16, 16), numbered(16, 16)
    expected[0] = expected[12:, 12:][::-1].ravel()
    tensorcore.compile(CAST)(a, 204, 12, -4)
    numpy.testing.assert_array_equal(a, expected)


def test_a_choice_between_buffers_is_followed():
    function = tensorcore.compile(CHOICE)
    a, b, c = (numpy.ones((16, 16), "float16") for _ in range(3))
    function(a, b, c, 0)
    assert (c == 16).all()
    with pytest.raises(tensorcore.Error, match="overlaps an operand"):
        function(a, b, c, 1)


def test_an_index_that_overflows_is_refused():
    function = tensorcore.compile("""
func.func @f(%a: memref<?xf32>, %c: memref<?xf32>) {
  linalg.generic {iterator_types = ["parallel"], indexing_maps = [
      affine_map<(i) -> (i * 4611686018427387904)>, affine_map<(i) -> (i)>]}
      ins(%a : memref<?xf32>) outs(%c : memref<?xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  }
  return
}""")
    with pytest.raises(tensorcore.Error, match="its index overflows"):
        function(numbered(8), numbered(5))


COPY = """
!from = memref<4x8xf32, strided<[{}]>>
func.func @f(%a: !from, %c: memref<4x8xf32, strided<[{}]>>) {{
  memref.copy %a, %c : !from to memref<4x8xf32, strided<[{}]>>
  return
}}"""


def test_a_host_array_is_not_squeezed_into_a_broadcast():
    function = tensorcore.compile(COPY.format("0, 1", "8, 1", "8, 1"))
    rows, c = numpy.broadcast_to(numbered(8), (4, 8)), numbered(4, 8)
    function(rows, c)
    numpy.testing.assert_array_equal(c, rows)
    with pytest.raises(tensorcore.Error, match="must have the function's strides"):
        function(numbered(4, 8), c)


def test_a_host_array_that_overlaps_itself_is_not_written():
    function = tensorcore.compile(COPY.format("8, 1", "1, ?", "1, ?"))
    assert function.workspace_size(numbered(4, 8), numbered(4, 8)) == 0
    windows = numpy.lib.stride_tricks.as_strided(numbered(11), (4, 8), (4, 4))
    with pytest.raises(tensorcore.Error, match="overlaps itself"):
        function(numbered(4, 8), windows)
