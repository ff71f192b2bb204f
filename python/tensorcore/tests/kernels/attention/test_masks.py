"""A kernel skips the tiles that a mask hides, and gives the same results."""

import math
from dataclasses import replace
from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.attention_oracle import (
    assert_within,
    attend,
    normal,
    wide,
)
from tensorcore.tests.support.generators.attentions import tile
from tensorcore.tests.support.generators.masks import Masked, draw
from tensorcore.tests.support.parallel import each_case, each_device, require

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")

SEEDS = {"sm_90a": 20, "sm_80": 8, "sm_75": 2, "sm_70": 1}
SCHEDULE = f"{tile(64, 32, 16)}, classify = true"
SMALL = Masked(2, 2, 1, 150, 150, 16, bias=("f32", "bhqk"), schedule=SCHEDULE)

each_chip = pytest.mark.parametrize("chip", ["sm_90a", "sm_80"])


def cases():
    for chip, seeds in SEEDS.items():
        for seed in range(seeds):
            yield pytest.param(chip, partial(draw, seed, chip), id=f"{chip}-{seed}")


test_the_result_is_within_its_bound = each_case(cases())


@each_chip
@pytest.mark.parametrize("faint", [False, True])
@each_device
def test_hidden_tiles_are_never_loaded(device, chip, faint):
    require(device, chip)
    a = replace(SMALL, chip=chip, pattern="padding", faint=faint)
    call = a.call()
    # Adding the mask to the score of such a key would give NaN.
    call.inputs[1][0, :, 64:] = call.inputs[1][1, :, 128:] = math.nan
    call.execute(device, check=False)


@each_chip
@pytest.mark.parametrize("corner", [None, "upper_left"])
@pytest.mark.parametrize("kind", ["bf16", "f32"])
@each_device
def test_a_query_with_only_faint_keys_takes_their_mean(device, chip, kind, corner):
    require(device, chip)
    a = replace(SMALL, chip=chip, pattern="left-padding", faint=True, corner=corner)
    a = replace(a, bias=(kind, "bqk"))
    values = a.values()
    # The mask absorbs these scores in f32, so they are all equal.
    is_blind = ~a.visible().any(-1, keepdims=True)
    assert 0 < is_blind.mean() < 1
    values["query"] = values["query"] * ~is_blind
    values["bias"] = numpy.where(is_blind, 0, wide(values["bias"]))
    (exact, bound), _ = attend(**values, corner=corner)
    assert_within(a.call().run(device, check=False)[0][0], exact, bound)


@each_chip
@pytest.mark.parametrize("hidden", [-65504, -1e9])
@each_device
def test_a_score_may_outweigh_a_moderate_mask(device, chip, hidden):
    require(device, chip)
    a = replace(SMALL, chip=chip, dtype="bf16", scale=1.0)
    key = numpy.zeros(a.shape("key"))
    key[:, :, 140] = 2**20
    bias = numpy.where(numpy.arange(a.keys) < 10, 0, hidden)
    (got,), _ = a.call(query=1024, key=key, bias=bias).run(device, check=False)
    assert (got == wide(a.values()["value"])[:, :, [140]]).all()


def computed(chip, device, body, layers=1, queries="150", between=""):
    """Compiles layers whose scores `body` edits, with a float %m of (q, k)."""
    x, mask = f"memref<2x2x{queries}x16xf16>", f"memref<{queries}x150xf32>"
    layer = f"""tensorcore.attention {{schedule = #tensorcore.schedule<{SCHEDULE}>}}
      ins(%q, %k, %v : {x}, !kv, !kv) outs(%out{{0}} : {x})
      extras(%mask : {mask}) maps [affine_map<(b, h, q, k) -> (q, k)>] scores {{
      ^bb0(%s: f32, %b: index, %h: index, %i: index, %j: index, %m: f32):
        %never = arith.constant 0xFF800000 : f32
        {body}
        tensorcore.yield %y : f32 }}"""
    outs = "".join(f", %out{index}: {x}" for index in range(layers))
    ops = between.join(layer.replace("{0}", str(index)) for index in range(layers))
    source = f"""!kv = memref<2x2x150x16xf16>
    func.func @f(%q: {x}, %k: !kv, %v: !kv, %mask: {mask}{outs}) {{
      {ops}
      return
    }}"""
    require(device, chip)
    return tensorcore.compile(source, chip=chip, device=device)


def operands():
    rng = numpy.random.default_rng(0)
    return [normal(rng, (2, 2, 150, 16), "float16") for _ in range(3)]


Q, K = numpy.ogrid[:150, :150]
CAUSAL = numpy.where(K <= Q, 0, -math.inf).astype("float32")
ADDS = "%y = arith.addf %s, %m : f32"
SEES = "%sees = arith.cmpi ule, %j, %i : index\n"
BODIES = {
    "select": (
        f"{SEES}%y = arith.select %sees, %s, %never : f32",
        lambda s: s + CAUSAL,
    ),
    "inverted": (
        f"{SEES}%y = arith.select %sees, %never, %s : f32",
        lambda s: numpy.where(K <= Q, -math.inf, s),
    ),
    "capped": (
        "%t = math.tanh %s : f32 %y = arith.addf %m, %t : f32",
        lambda s: numpy.tanh(s) + CAUSAL,
    ),
    "scaled": (
        "%two = arith.constant 2.0 : f32 %t = arith.addf %s, %m : f32\n"
        "%y = arith.divf %t, %two : f32",
        lambda s: (s + CAUSAL) / 2,
    ),
    "subtracted": (
        "%t = arith.negf %m : f32 %y = arith.subf %s, %t : f32",
        lambda s: s + CAUSAL,
    ),
    "replaced": (
        f"{SEES}%c = arith.constant 1.0 : f32 %y = arith.select %sees, %s, %c : f32",
        lambda s: numpy.where(K <= Q, s, 1),
    ),
    # The tanh brings back what the first mask hid.
    "revived": (
        f"{SEES}%t = arith.addf %s, %m : f32 %u = math.tanh %t : f32\n"
        "%y = arith.select %sees, %never, %u : f32",
        lambda s: numpy.where(K <= Q, -math.inf, -1.0) + 0 * s,
    ),
}


@each_chip
@pytest.mark.parametrize("name", BODIES)
@each_device
def test_a_mask_in_the_scores_region(device, chip, name):
    body, edit = BODIES[name]
    query, key, value = operands()
    computed(chip, device, body)(query, key, value, CAUSAL, out := query * 0)
    (exact, bound), _ = attend(query, key, value, edit=lambda s: (edit(s), 2.0**-15))
    assert_within(out, exact, bound)


@each_chip
@pytest.mark.parametrize("queries", ["150", "?"])
@each_device
def test_layers_share_the_classes_of_their_mask(device, chip, queries):
    function, given = computed(chip, device, ADDS, 3, queries), operands()
    outs = [given[0] * 0 for _ in range(3)]
    function(*given, CAUSAL, *outs)
    (exact, bound), _ = attend(*given, bias=CAUSAL)
    for out in outs:
        assert_within(out, exact, bound)


@each_device
def test_a_mask_that_changes_is_classified_again(device):
    clear = """%zero = arith.constant 0.0 : f32
      linalg.fill ins(%zero : f32) outs(%mask : memref<150x150xf32>)\n"""
    function, given = computed("sm_90a", device, ADDS, 2, between=clear), operands()
    outs = [given[0] * 0 for _ in range(2)]
    function(*given, CAUSAL.copy(), *outs)
    for out, bias in zip(outs, (CAUSAL, None), strict=True):
        assert_within(out, *attend(*given, bias=bias)[0])


@pytest.mark.parametrize("kind", ["i1", "bf16", "f32"])
def test_a_long_attention_classifies_unasked(kind):
    a = Masked(1, 8, 8, 4096, 4096, 128, bias=(kind, "qk"))
    assert "its tiles are classified" in a.compile().explanation
