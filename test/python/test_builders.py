"""What `matmul`, `linear` and `conv` refuse, and what they keep between calls."""

import gc
import weakref

import numpy
import pytest

import tensorcore
from tensorcore import _plans, conv, linear, matmul, pack_int4
from tensorcore.tests.layers import E4M3, scales, wide
from tensorcore.tests.layers import integers as n

X, W, CODES = n(4, 32), n(8, 32), n(8, 32, dtype="int8")
IMAGE, FILTER = n(1, 4, 5, 5), n(6, 4, 3, 3)
X8, W8 = n(4, 256, dtype=E4M3), n(384, 256, dtype=E4M3)

MISTAKES = {
    r"\(4, 32\) and \(8, 32\) cannot be multiplied": lambda: matmul(X, W),
    r"\(2, 4, 4\) and \(3, 4, 4\) cannot": lambda: matmul(n(2, 4, 4), n(3, 4, 4)),
    "input holds float16, but other holds int8": lambda: matmul(X, CODES.T),
    "input holds int64, but must be one of": lambda: matmul(
        *[numpy.eye(4, 4, 0, int)] * 2
    ),
    "other has shape .., but needs a dimension": lambda: matmul(X, numpy.float16(2)),
    "input: a list is not a DLPack array": lambda: matmul([[1.0]], X),
    "weight: a NoneType is not": lambda: linear(X, None),
    r"out has shape \(4, 32\), but the result has": lambda: matmul(X, W.T, out=X),
    "out holds float16, but the result holds float32": lambda: matmul(
        X, W.T, out_dtype=numpy.float32, out=n(4, 8)
    ),
    "the result cannot hold int32": lambda: matmul(X, W.T, out_dtype="int32"),
    "4 dimensions that cannot be merged": lambda: matmul(
        n(2, 1, 2, 1, 4, 4), n(1, 2, 1, 2, 4, 4)
    ),
    "colour": lambda: matmul(X, W.T, colour="red"),
    r"but weight has \(8, 16\)": lambda: linear(X, W[:, :16]),
    "which packs 256 columns": lambda: linear(X, W.astype("int32")),
    r"bias has shape \(7,\), which does not broadcast": lambda: linear(X, W, n(7)),
    "residual has shape": lambda: linear(X, W, residual=n(2, 4, 8)),
    "there is no activation 'swish'": lambda: linear(X, W, activation="swish"),
    "a gate needs an activation": lambda: linear(X, W, gated=True),
    "an even number of rows": lambda: linear(X, W[:7], activation="silu", gated=True),
    "a block lies in both halves": lambda: linear(
        X8, W8, weight_scale=scales(3, 2), activation="silu", gated=True
    ),
    r"input_scale .* \(4, 1\)$": lambda: linear(X, W, input_scale=scales(4)),
    r"\(8, a divisor of 32\)": lambda: linear(X, CODES, weight_scale=scales(8, 5)),
    r"\(384 or 3, 2\)": lambda: linear(X8, W8, weight_scale=scales(384, 4)),
    "groups need quantised weights": lambda: linear(X, W, weight_scale=scales(8, 2)),
    "needs integer weights": lambda: linear(CODES, CODES, weight_zero_point=n(8)),
    "codes must be from 0 to 15": lambda: pack_int4(CODES),
    "a multiple of 32 long": lambda: pack_int4(CODES[:, :24]),
    "1 to 3 axes of taps": lambda: conv(X, W),
    "weight has 2 spatial axes": lambda: conv(X, FILTER),
    "with groups=2": lambda: conv(IMAGE, FILTER, groups=2),
    "smaller than the filter": lambda: conv(IMAGE, FILTER, dilation=3),
    r"bias has shape \(4,\)": lambda: conv(IMAGE, FILTER, n(4)),
    "stride is 0": lambda: conv(IMAGE, FILTER, stride=0),
    r"dilation is \(1, 1, 1\)": lambda: conv(IMAGE, FILTER, dilation=[1, 1, 1]),
    "padding is '1], x'": lambda: conv(IMAGE, FILTER, padding="1], x"),
    '"same" needs a stride of 1': lambda: conv(IMAGE, FILTER, None, 2, "same"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(tensorcore.Error, match=message):
        MISTAKES[message]()


def obtained():
    totals = tensorcore.totals()
    return totals["compiles"] + totals["memory_hits"] + totals["disk_hits"]


def test_a_range_of_rows_shares_one_function():
    matmul(n(9, 32), W.T)
    before = obtained()
    for rows in (9, 10, 15):
        x = n(rows, 32)
        numpy.testing.assert_array_equal(matmul(x, W.T), wide(x) @ wide(W).T)
    assert obtained() == before


def test_options_reach_the_compiler():
    x = numpy.full((8, 8), 1 + 2**-12, "float32")
    identity = numpy.eye(8, dtype="float32")
    assert (matmul(x, identity) == x).all()
    assert (matmul(x, identity, precision="fast") == 1).all()


def test_a_function_that_never_met_a_gpu_goes_with_its_plan():
    known = set(_plans._functions)
    matmul(X, W[:3].T)
    (key,) = set(_plans._functions) - known
    function = weakref.ref(_plans._functions[key])
    tensorcore.trim()
    gc.collect()
    assert function() is None
