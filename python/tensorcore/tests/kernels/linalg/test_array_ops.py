"""Scans, scatters, sorts and top-k give what NumPy gives, in every kind of kernel."""

from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore._testing import frontend
from tensorcore._testing.frontend import IREE, TORCH
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.parallel import each_case


def draw(shape, dtype, limit=4):
    values = numpy.random.default_rng(len(shape)).integers(-limit, limit + 1, shape)
    return values.astype(f"{dtype[0]}{int(dtype[1:]) // 8}")


def spell(shape, dynamic):
    return [None] * len(shape) if dynamic else shape


def scan(shape, dtype, dim, dynamic=False, start=None, dialect=TORCH):
    x = draw(shape, dtype, limit=1 if dtype == "f16" else 4)
    totals = numpy.cumsum(x, dim, dtype=x.dtype)
    if start is not None:
        totals += start - x
    source = frontend.scan(
        spell(shape, dynamic), dtype, dim, start=start, dialect=dialect
    )
    return Call(source, [x], [totals])


def scan_with(op, accumulate):
    x = draw((3, 70, 5), "i32", limit=999)
    source = frontend.scan(x.shape, "i32", 1, body=f"%r = arith.{op} %a, %b : i32")
    return Call(source, [x], [accumulate(x, 1, dtype=x.dtype)])


def scatter(shape, count, dtype, combine="", dynamic=False, dialect=TORCH, lie=False):
    """The updates are applied in order, and many have the same index."""
    x, updates = draw(shape, dtype), draw((count, *shape[1:]), dtype, limit=9)
    at = numpy.random.default_rng(1).integers(0, shape[0], (count, 1))
    expected = x.copy()
    for (row,), update in zip(at, updates, strict=True):
        expected[row] = update - expected[row] if combine else update
    source = frontend.scatter(
        spell(shape, dynamic),
        None if dynamic else count,
        dtype,
        body=combine and f"%r = arith.{combine} %a, %b : {dtype}",
        unique=lie,
        dialect=dialect,
    )
    return Call(
        source, [x, at, updates[:, None] if dialect == TORCH else updates], [expected]
    )


def permute_rows():
    x, updates = draw((40, 260), "f16"), draw((33, 260), "f16", limit=99)
    at = numpy.random.default_rng(1).permutation(40)[:33]
    expected = x.copy()
    expected[at] = updates
    source = frontend.scatter(x.shape, 33, "f16", unique=True, dialect=IREE)
    return Call(source, [x, at[:, None], updates], [expected])


def sort(shape, dtype, dim, dynamic=False, descending=False, keep=None, body=""):
    """Ties keep their order, and a NaN is greater than every number."""
    x = draw(shape, dtype, limit=100)
    if x.dtype.kind == "f":
        x /= 8
        x.flat[:: x.size // 5 + 1] = [numpy.nan, -0.0, numpy.inf, -numpy.inf, numpy.nan]
    elif x.itemsize > 1:
        x *= numpy.iinfo(x.dtype).max // 101
    keys = numpy.unique(abs(x) if body else x, return_inverse=True)[1].reshape(shape)
    order = numpy.argsort(-keys if descending else keys, dim, kind="stable")
    order = order.take(range(keep or shape[dim]), dim)
    source = frontend.sort(
        spell(shape, dynamic), dtype, dim, descending=descending, keep=keep, body=body
    )
    return Call(source, [x], [numpy.take_along_axis(x, order, dim), order])


# The first order compares one key, and the second is the same order with no key.
BY_MAGNITUDE = """%p = math.absi %a : i32
%q = math.absi %b : i32
%r = arith.cmpi slt, %p, %q : i32"""
BY_DIFFERENCE = """%p = math.absi %a : i32
%q = math.absi %b : i32
%d = arith.subi %p, %q : i32
%zero = arith.constant 0 : i32
%r = arith.cmpi slt, %d, %zero : i32"""

CASES = {
    "scan-short-rows": partial(scan, (37, 11), "f16", 1),
    "scan-rows": partial(scan, (3, 1001), "i64", 1),
    "scan-tiles": partial(scan, (2, 20011), "f32", 1),
    "scan-tiles-f64-exclusive": partial(scan, (9001,), "f64", 0, start=3, dialect=IREE),
    "scan-columns": partial(scan, (2, 700, 37), "f32", 1),
    "scan-columns-two-levels": partial(scan, (13000, 32), "i32", 0),
    "scan-columns-exclusive": partial(scan, (300, 18), "i8", 0, start=5, dialect=IREE),
    "scan-dynamic-rows": partial(scan, (2, 13000), "i32", 1, dynamic=True),
    "scan-dynamic-columns": partial(scan, (2, 600, 9), "f32", 1, dynamic=True),
    "scan-dynamic-empty": partial(scan, (0, 5), "f32", 1, dynamic=True),
    "scan-many-blocks": partial(scan, (600, 2052), "f32", 1),
    "scan-many-blocks-misaligned": partial(scan, (140, 250, 34), "f16", 1),
    "scan-max": partial(scan_with, "maxsi", numpy.maximum.accumulate),
    "scan-in-order": partial(scan_with, "subi", numpy.subtract.accumulate),
    "scatter-last-wins": partial(scatter, (20, 300), 50, "f16"),
    "scatter-in-order": partial(scatter, (20, 37), 50, "f32", "subf", dialect=IREE),
    "scatter-elements": partial(scatter, (700,), 9000, "i32", "subi"),
    "scatter-dynamic": partial(scatter, (9, 3, 50), 30, "i64", "subi", dynamic=True),
    "scatter-claimed-unique": partial(scatter, (3, 70), 40, "f32", lie=True),
    "scatter-many-blocks": partial(scatter, (300, 1028), 600, "f32", "subf"),
    "scatter-unique": permute_rows,
    "sort-short-rows": partial(sort, (70, 5), "f32", 1),
    "sort-columns": partial(sort, (2, 100, 3), "f16", 1, descending=True),
    "sort-block": partial(sort, (2, 1500), "f64", 1),
    "sort-radix": partial(sort, (2, 8300), "f32", 1, descending=True),
    "sort-radix-bytes": partial(sort, (8200,), "i8", 0),
    "sort-radix-i64": partial(sort, (8200,), "i64", 0),
    "sort-dynamic-short": partial(sort, (3, 90), "i16", 1, dynamic=True),
    "sort-dynamic-long": partial(sort, (1, 8200), "f16", 1, dynamic=True),
    "sort-by-key": partial(sort, (3, 90), "i32", 1, body=BY_MAGNITUDE),
    "sort-by-comparator": partial(sort, (3, 90), "i32", 1, body=BY_DIFFERENCE),
    "sort-merge": partial(sort, (1, 17000), "i32", 1, body=BY_DIFFERENCE),
    "top-k-short-rows": partial(sort, (33, 8), "f32", 1, descending=True, keep=2),
    "top-k-groups": partial(sort, (2, 9001), "f32", 1, descending=True, keep=7),
    "top-k-groups-ties": partial(sort, (1, 20000), "i8", 1, keep=150),
}

test_array_op = each_case(
    pytest.param("sm_90a", make, id=name) for name, make in CASES.items()
)


@pytest.mark.parametrize("row", [-1, 4, 2**32])
def test_an_index_out_of_range_is_reported(row):
    function = tensorcore.compile(frontend.scatter((4, 8), 2, "f32"), device="sim")
    x, updates = draw((4, 8), "f32"), draw((2, 1, 8), "f32")
    with pytest.raises(tensorcore.Error, match=r":3:8: .* index is out of range"):
        function(x, numpy.array([[0], [row]]), updates)
