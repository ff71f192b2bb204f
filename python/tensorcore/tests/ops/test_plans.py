"""The ops reuse a compiled function between calls, and release it when trimmed."""

import gc
import weakref

import numpy
import pytest

import tensorcore
from tensorcore import matmul
from tensorcore._runtime import plans
from tensorcore.tests.support.generators.layers import attention as attention_case
from tensorcore.tests.support.generators.layers import integers as n
from tensorcore.tests.support.generators.layers import noise, wide

X, W = n(4, 32), n(8, 32)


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


@pytest.mark.parametrize("preallocated", [True, False])
def test_a_growing_cache_of_keys_compiles_once(preallocated):
    query, cache, counts = noise(2, 4, 1, 16), noise(2, 2, 2, 300, 16), set()
    for length in (1, 2, 3, 64, 256, 257):
        key, value = (
            cache[..., :length, :] if preallocated else noise(2, 2, 2, length, 16)
        )
        mask = noise(2, 1, 1, length) > -1
        case = attention_case(query, key, value, mask, enable_gqa=True)
        case.check(case.run())
        counts.add(obtained())
    assert len(counts) == 1


def test_a_range_of_batches_and_of_prompts_shares_one_attention():
    counts = set()
    for batch, length in ((5, 33), (7, 63), (6, 40)):
        case = attention_case(*noise(3, batch, 1, length, 8), is_causal=True)
        case.check(case.run())
        counts.add(obtained())
    assert len(counts) == 1


def test_options_reach_the_compiler():
    x = numpy.full((8, 8), 1 + 2**-12, "float32")
    identity = numpy.eye(8, dtype="float32")
    assert (matmul(x, identity) == x).all()
    assert (matmul(x, identity, precision="fast") == 1).all()


def test_a_function_that_never_met_a_gpu_goes_with_its_plan():
    known = set(plans._functions)
    matmul(X, W[:3].T)
    (key,) = set(plans._functions) - known
    function = weakref.ref(plans._functions[key])
    tensorcore.trim()
    gc.collect()
    assert function() is None
