"""An Inf or a NaN in `value` reaches only the queries that see its key."""

import math
from dataclasses import replace

import numpy
import pytest

from tensorcore.tests.support.attention_oracle import assert_within, visible, wide
from tensorcore.tests.support.generators.attentions import Attention
from tensorcore.tests.support.parallel import each_device, require

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")

SMALL = Attention(1, 1, 1, 20, 40, 8)

CASES = {
    "causal": replace(SMALL, heads=2, queries=40, corner="upper_left"),
    "window": replace(SMALL, corner="lower_right", window=7, dtype="bf16"),
    "bools": replace(SMALL, size=16, value_size=24, bias=("i1", "qk")),
    "floats": replace(SMALL, bias=("f32", "qk"), edit="alibi", result="f32"),
    "packed": replace(SMALL, heads=4, key_heads=2, queries=3, bias=("i1", "hqk")),
    "split": replace(
        SMALL, queries=4, keys=300, bias=("i1", "qk"), schedule="split_k = 3"
    ),
    "lengths": replace(
        SMALL,
        batch=2,
        corner="lower_right",
        query_lengths=(20, 9),
        key_lengths=(40, 25),
        dynamic="bqk",
        layouts={"key": "transposed", "value": "ragged"},
    ),
}


def find_seen(a, values):
    """Returns, for each batch, head, query and key, whether the query sees the key."""
    seen = visible(
        a.queries, a.keys, a.corner, a.window, a.query_lengths, a.key_lengths
    )
    if a.bias:
        bias = values["bias"]
        seen = seen & (bias if bias.dtype == bool else bias > -math.inf)
    return numpy.broadcast_to(seen, (a.batch, a.heads, a.queries, a.keys))


@pytest.mark.parametrize("chip", ["sm_90a", "sm_80", "sm_70"])
@pytest.mark.parametrize("name", CASES)
@each_device
def test_a_value_reaches_the_queries_that_see_it(device, chip, name):
    require(device, chip)
    a = replace(CASES[name], chip=chip)
    call, seen = a.call(), find_seen(a, a.values())
    (exact,), (bound,) = call.expected, call.bounds
    # Each channel but the first has one bad key.
    for channel in range(1, exact.shape[-1]):
        key, bad = a.keys - 1 - 5 * channel % 38, (math.nan, math.inf)[channel % 2]
        call.inputs[2][:, :, key, channel] = bad
        exact[..., channel][seen[..., key]] = bad

    (got,), printed = call.run(device)
    numpy.testing.assert_array_equal(numpy.isnan(got), numpy.isnan(exact))
    got, exact = (numpy.where(numpy.isnan(x), 0, x) for x in (wide(got), exact))
    assert_within(got, exact, bound, printed)


@pytest.mark.parametrize("chip", ["sm_90a", "sm_80"])
@pytest.mark.parametrize("schedule", ["split_k = 1", "split_k = 3"])
@pytest.mark.parametrize("hidden", [-math.inf, -1e9])
@each_device
def test_the_unused_slots_of_a_cache_may_hold_nan(device, chip, schedule, hidden):
    require(device, chip)
    a = Attention(1, 2, 1, 1, 600, 8, bias=("f32", "k"), schedule=schedule, chip=chip)
    unused = (numpy.arange(a.keys) < 5) | (numpy.arange(a.keys) >= 70)
    call = a.call(bias=numpy.where(unused, hidden, 0))
    call.inputs[2][:, :, unused] = math.nan
    call.execute(device)
