"""Gradients where pairs or whole rows are masked, and where offsets are wrong."""

import math
import re
from dataclasses import replace

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.attention_oracle import assert_within
from tensorcore.tests.support.generators.attention_grads import AttentionGrad
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

SMALL = AttentionGrad(1, 2, 1, 20, 40, 16)


@pytest.fixture(params=["sm_90a", "sm_80"])
def chip(request, device):
    require(device, request.param)
    return request.param


def hide_rows(a):
    """Returns a bias under which some queries see no key, and no query sees some."""
    seen = numpy.ones((a.queries, a.keys), bool)
    seen[[0, 9, -1]] = seen[:, [0, 17, 18, -1]] = False
    bias = a.values()["bias"]
    return numpy.where(seen, bias, False if bias.dtype == bool else -math.inf)


UNUSED_ROWS = {
    "unseen-keys": replace(SMALL, corner="upper_left"),
    "blind-queries": replace(SMALL, queries=50, corner="lower_right", dtype="bf16"),
    "bools": replace(SMALL, bias=("i1", "qk"), dropout=0.25, value_size=24),
    "floats": replace(
        SMALL, bias=("f32", "qk"), edit="alibi", bias_grad=True, result="f32"
    ),
    "split": replace(SMALL, queries=70, bias=("i1", "qk"), schedule="split_k = 2"),
    "packed": replace(
        SMALL,
        batch=2,
        corner="upper_left",
        query_lengths=(20, 7),
        key_lengths=(33, 40),
        packs=("query", "key"),
    ),
}


@pytest.mark.parametrize("name", UNUSED_ROWS)
def test_rows_that_are_in_no_visible_pair_may_hold_anything(device, chip, name):
    a = replace(UNUSED_ROWS[name], chip=chip)
    given = {"bias": hide_rows(a)} if a.bias else {}
    seen = a.seen(a.values() | given)
    blind, unseen = ~seen.any(3), ~seen.any((1, 2))[:, None]
    assert blind.any() or unseen.any()

    spoiled = {"output_grad": blind, "value": unseen}
    # A NaN plus a bias of minus infinity is a NaN, which masks nothing.
    if name != "floats":
        spoiled |= {"query": blind, "key": unseen}

    def spoil(arrays):
        for operand, rows in spoiled.items():
            bad = [math.nan, math.inf, -math.inf]
            arrays[operand][rows] = numpy.resize(bad, arrays[operand].shape[-1])

    a.call(spoil, **given).execute(device)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("key", math.nan),
        ("key", math.inf),
        ("value", math.nan),
        ("value", -math.inf),
        ("query", math.nan),
        ("output_grad", math.inf),
    ],
)
def test_a_bad_row_reaches_only_the_gradients_that_depend_on_it(
    device, chip, name, bad
):
    a = replace(SMALL, heads=1, queries=40, corner="upper_left", window=6, chip=chip)
    seen, row = a.seen({})[0, 0], 19
    queries = seen[:, row] if name in ("key", "value") else numpy.arange(40) == row
    keys = seen[queries].any(0)

    def spoil(arrays):
        arrays[name][0, 0, row] = bad
        # These are the results that the forward pass would have given.
        if name != "output_grad":
            arrays["output"][0, 0, queries] = bad if name == "value" else math.nan
        if name in ("query", "key"):
            arrays["lse"][0, 0, queries] = math.nan

    call = a.call(spoil)
    results, printed = call.run(device, check=False)
    # dV does not depend on the values.
    reached = queries, keys, keys & (name != "value")
    for *arrays, rows in zip(results, call.expected, call.bounds, reached, strict=True):
        assert not numpy.isfinite(arrays[0][0, 0, rows]).any(), printed
        assert_within(*(x[0, 0, ~rows] for x in arrays), printed)


@pytest.mark.parametrize("dtype", ["i1", "f16"])
def test_a_query_that_sees_no_key_has_a_gradient_of_zero(device, chip, dtype):
    a = replace(SMALL, bias=(dtype, "qk"), lse_grad=True, chip=chip)
    call = a.call(bias=hide_rows(a))
    # A bound of zero demands exact zeros.
    for arrays in call.expected, call.bounds:
        assert not arrays[0][:, :, [0, 9, -1]].any()
    call.execute(device)


ABSORBING = {
    "plain": replace(SMALL, bias=("f32", "qk"), bias_grad=True),
    "causal": replace(SMALL, bias=("bf16", "qk"), corner="lower_right", dtype="bf16"),
    "sinks": replace(SMALL, bias=("f32", "qk"), sinks=True, dropout=0.25),
}


@pytest.mark.parametrize("name", ABSORBING)
def test_a_bias_that_absorbs_a_row_s_scores_weighs_its_keys_equally(device, chip, name):
    """Such a row's `lse` equals its bias, so exp(score - lse) is 1 for every key."""
    a = replace(ABSORBING[name], chip=chip)
    bias = a.values()["bias"]
    for row, huge in ((0, -1e9), (7, 1e9), (8, -3e38), (19, -1e9)):
        bias[:, :, row] = huge
    bias[:, :, 19, ::3] = -math.inf
    # The first head's sink counts as one more key of the rows at -1e9.
    given = {"sinks": [-1e9, 0]} if a.sinks else {}
    a.call(bias=bias, **given).execute(device)


@pytest.mark.parametrize("side", ["query", "key"])
def test_bad_offsets_are_reported(device, chip, side):
    lengths = {f"{side}_lengths": (9, 4, 7)}
    a = replace(SMALL, batch=3, packs=(side,), chip=chip, **lengths)
    call, name = a.call(), f"{side}_offsets"
    function = tensorcore.compile(call.source, device=device, chip=chip)
    outs = ["query_grad", "key_grad", "value_grad"]
    read = [x for x in a.operands() if x not in outs]
    arrays = dict(zip(read, call.inputs, strict=True))
    arrays |= {x: numpy.zeros(a.shape(x), "float16") for x in outs}

    def differentiate(offsets):
        given = arrays | {name: numpy.array(offsets, "int32")}
        function(*(numpy.ascontiguousarray(given[x]) for x in a.operands()))

    for offsets, index in (
        ((1, 9, 13, 20), 0),
        ((0, 9, 3, 20), 2),
        ((0, 9, 13, -1), 3),
        ((0, 9, 13, 26), 3),
        ((0, 9, 13, 2**31 - 1), 3),
    ):
        message = f"{name}[{index}] is {offsets[index]}, and must be from"
        with pytest.raises(tensorcore.Error, match=re.escape(message)):
            differentiate(offsets)
    differentiate(arrays[name])
    for out, exact, bound in zip(outs, call.expected, call.bounds, strict=True):
        assert_within(arrays[out], exact, bound)


def test_a_query_whose_lse_is_minus_infinity_adds_nothing_to_bias_grad(device, chip):
    a = AttentionGrad(1, 1, 1, 1, 2, 8, bias=("f32", "qk"), bias_grad=True, chip=chip)

    def spoil(arrays):
        arrays["query"][...] = math.nan

    a.call(spoil, bias=-math.inf).execute(device)
