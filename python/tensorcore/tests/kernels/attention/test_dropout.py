"""Attention with dropout, compared with NumPy in float64 and with its own Philox."""

import math
from dataclasses import replace
from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.attention_oracle import dropout, philox
from tensorcore.tests.support.generators.attentions import ONE_SM, tile
from tensorcore.tests.support.generators.serving import Serving
from tensorcore.tests.support.parallel import each_case, each_device, require

CHIPS = ("sm_80", "sm_90a")
each_chip = pytest.mark.parametrize("chip", CHIPS)

SMALL = Serving(2, 2, 2, 37, 83, 16, dropout=0.3, lse=True)
_RAGGED = replace(SMALL, batch=3, query_lengths=(37, 0, 9), key_lengths=(83, 5, 21))

CASES = {
    "odd-lengths": SMALL,
    "causal": replace(
        SMALL,
        batch=1,
        queries=141,
        keys=141,
        corner="upper_left",
        schedule=tile(64, 48, 16),
        options=ONE_SM,
    ),
    # The heads of a group share a tile, so its rows are not those of one head.
    "grouped": replace(SMALL, heads=6, queries=11, corner="lower_right", dtype="bf16"),
    "decode": replace(SMALL, heads=8, queries=1, keys=300, schedule="split_k = 3"),
    "lengths": replace(_RAGGED, dynamic="bqk", bias=("f16", "hk"), sinks="f32"),
    "packed": replace(_RAGGED, heads=4, packs="qk", corner="lower_right"),
    "paged": replace(_RAGGED, keys=96, page_size=16),
    "rate-0": replace(SMALL, dropout=0.0),
    "rate-1": replace(SMALL, dropout=1.0),
}

test_the_result_is_within_its_bound = each_case(
    pytest.param(chip, partial(replace, a, chip=chip), id=f"{chip}-{name}")
    for chip in CHIPS
    for name, a in CASES.items()
)


def test_the_expected_bits_are_those_of_philox():
    """This is the known answer of Philox-2x32 with 10 rounds."""
    zero = numpy.uint64(0)
    assert philox(zero, zero, zero, 10) == (0xFF1DAE59, 0x6CD10DF2)


def assert_share(events, chance):
    """Allows five standard deviations of independent draws."""
    deviation = math.sqrt(chance * (1 - chance) / events.size)
    assert abs(events.mean() - chance) <= 5 * deviation


@pytest.mark.parametrize("rate", [0, 0.01, 0.1, 0.5, 0.9, 1])
def test_the_expected_weights_are_kept_independently(rate):
    kept = dropout((2, 2, 256, 256), rate, 7) != 0
    assert_share(kept, 1 - rate)
    # Weights that are 8 rows or columns apart share a draw.
    pairs = [(kept, dropout(kept.shape, rate, 8) != 0)]
    pairs += [
        numpy.moveaxis(kept.reshape(-1, 2, distance), 1, 0)
        for distance in (1, 8, 256, 8 * 256, 256**2, 2 * 256**2)
    ]
    for first, second in pairs:
        assert_share(first & second, (1 - rate) ** 2)


@pytest.mark.parametrize("rate", [0.1, 0.75])
@each_chip
@each_device
def test_the_kept_share_is_one_less_the_rate(device, chip, rate):
    require(device, chip)
    a = Serving(1, 2, 2, 128, 64, 64, result="f32", dropout=rate, chip=chip).plain()
    # All weights are equal, and each channel of the result shows one of them.
    (weights,), _ = a.call(query=0, value=numpy.eye(64)).run(device, check=False)
    assert_share(weights != 0, 1 - rate)
    numpy.testing.assert_allclose(weights, a.kept(a.values()) / 64, rtol=2**-10)


@each_device
def test_a_rate_outside_its_range_is_refused(device):
    require(device, "sm_90a")
    source = """!x = tensor<1x1x4x8xf16>
    func.func @f(%x: !x, %rate: f32, %seed: tensor<i64>) -> !x {
      %r = tensorcore.attention ins(%x, %x, %x : !x, !x, !x) outs(%x : !x)
        dropout(%rate, %seed : tensor<i64>) -> !x
      return %r : !x
    }"""
    function = tensorcore.compile(source, device=device, chip="sm_90a")
    x, seed = numpy.ones((1, 1, 4, 8), "float16"), numpy.array(3, "int64")
    for bad in -0.25, 1.5, math.nan:
        with pytest.raises(tensorcore.Error, match="dropout must be from 0 to 1"):
            function(x, bad, seed)
    assert (function(x, 0.0, seed) == 1).all()
