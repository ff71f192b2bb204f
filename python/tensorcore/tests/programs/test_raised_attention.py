"""Attention that is raised from linalg, compared with its source's steps in NumPy."""

import math

import numpy
import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [
    each_device,
    pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:.*remark"),
]

FUSED = "into an attention"

# `edit` computes %t from the scores %s and the mask %m. `guard` computes %w from the
# probabilities %p.
CHAIN = """
!s = tensor<4x{keys}xf16>
!b = tensor<4x{keys}xi1>
!q = tensor<4x16xf16>
!k = tensor<16x{keys}xf16>
!v = tensor<{keys}x16xf16>
func.func @f(%q: !q, %k: !k, %v: !v, %m: !s) -> !q {{
  %zeros = arith.constant dense<0.0> : !s
  %never = arith.constant dense<0xFC00> : !s
  %s = linalg.matmul ins(%q, %k : !q, !k) outs(%zeros : !s) -> !s
  {edit}
  %p = linalg.softmax dimension(1) ins(%t : !s) outs(%zeros : !s) -> !s
  {guard}
  %start = arith.constant dense<0.0> : !q
  %y = linalg.matmul ins(%w, %v : !s, !v) outs(%start : !q) -> !q
  return %y : !q
}}"""
UNGUARDED = "%w = linalg.copy ins(%p : !s) outs(%zeros : !s) -> !s"
# This is how PyTorch spells its safe softmax.
SAFE = """%hidden = arith.cmpf oeq, %t, %never : !s
  %true = arith.constant dense<true> : tensor<4xi1>
  %blind = linalg.reduce {arith.andi} ins(%hidden : !b) outs(%true : tensor<4xi1>)
    dimensions = [1]
  %rows = linalg.broadcast ins(%blind : tensor<4xi1>) outs(%hidden : !b)
    dimensions = [1]
  %w = arith.select %rows, %zeros, %p : !b, !s"""
ADD = "%t = arith.addf %s, %m : !s"
THRESHOLD = """%c = arith.cmpf oge, %s, %m : !s
  %t = arith.select %c, %s, %never : !b, !s"""


def _check(device, edit, steps, mask, *, keys=32, safe=False, **fields):
    """Checks a chain. `steps` is `edit` in NumPy, and `mask` maps scores to a mask."""
    require(device, fields.get("chip", "sm_90a"))
    # The scores are exact in f32, but not in f16.
    rng = numpy.random.default_rng(0)
    q, k = (rng.integers(-200, 200, shape) / 128 for shape in ((4, 16), (16, keys)))
    v = integers((keys, 16))
    scores = (q @ k).astype("float16")
    m = numpy.broadcast_to(mask(scores), scores.shape).astype("float16")
    edited = steps(scores, m).astype("float64")
    exponentials = numpy.exp(edited - edited.max(1, keepdims=True))
    probabilities = exponentials / exponentials.sum(1, keepdims=True)
    if safe:
        probabilities[(edited == -math.inf).all(1)] = 0
    source = CHAIN.format(keys=keys, edit=edit, guard=SAFE if safe else UNGUARDED)
    (got,), printed = Call(source, [q, k, v, m], [q], **fields).run(device)
    numpy.testing.assert_allclose(got, probabilities @ v, 0, 2**-7, err_msg=printed)
    return printed


def _hide_two_rows(scores):
    mask = numpy.zeros_like(scores)
    mask[1::2] = mask[0, : scores.shape[1] // 2] = -math.inf
    return mask


@pytest.mark.parametrize("keys", [32, 2048])
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_a_hidden_row_is_nan(device, chip, keys):
    printed = _check(device, ADD, numpy.add, _hide_two_rows, keys=keys, chip=chip)
    assert FUSED in printed
    assert ("second kernel" in printed) == (keys > 32)


def test_a_hidden_row_of_a_safe_softmax_is_zero(device):
    _check(device, ADD, numpy.add, _hide_two_rows, safe=True)


SINKS = """
!s = tensor<5x4x{keys}xf16>
!row = tensor<5x4x{length}xf16>
!sinks = tensor<5x4x1xf16>
!q = tensor<5x4x16xf16>
!k = tensor<5x16x{keys}xf16>
!v = tensor<5x{keys}x16xf16>
func.func @f(%q: !q, %k: !k, %v: !v, %m: !s, %sinks: tensor<5xf16>) -> !q {{
  %zeros = arith.constant dense<0.0> : !s
  %s = linalg.batch_matmul ins(%q, %k : !q, !k) outs(%zeros : !s) -> !s
  %t = arith.addf %s, %m : !s
  %room = tensor.empty() : !sinks
  %column = linalg.broadcast ins(%sinks : tensor<5xf16>) outs(%room : !sinks)
    dimensions = [1, 2]
  %row = tensor.concat dim(2) %t, %column : (!s, !sinks) -> !row
  %p = linalg.softmax dimension(2) ins(%row : !row) outs(%row : !row) -> !row
  %w = tensor.extract_slice %p[0, 0, 0] [5, 4, {keys}] [1, 1, 1] : !row to !s
  %start = arith.constant dense<0.0> : !q
  %y = linalg.batch_matmul ins(%w, %v : !s, !v) outs(%start : !q) -> !q
  return %y : !q
}}"""


@pytest.mark.parametrize("keys", [32, 2048])
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_a_hidden_row_is_nan_only_if_its_sink_is_not_finite(device, chip, keys):
    require(device, chip)
    q, k, v = integers((5, 4, 16)) / 8, integers((5, 16, keys)), integers((5, keys, 16))
    sinks = numpy.array([0, 7, -math.inf, math.inf, math.nan])
    mask = numpy.stack([_hide_two_rows(numpy.zeros((4, keys)))] * 5)
    row = numpy.dstack([q @ k + mask, numpy.tile(sinks[:, None], 4)])
    exponentials = numpy.exp(row - row.max(2, keepdims=True))
    expected = (exponentials / exponentials.sum(2, keepdims=True))[..., :-1] @ v
    source = SINKS.format(keys=keys, length=keys + 1)
    (got,), printed = Call(source, [q, k, v, mask, sinks], [q], chip=chip).run(device)
    numpy.testing.assert_allclose(got, expected, 0, 2**-7, err_msg=printed)
    assert FUSED in printed
    assert ("second kernel" in printed) == (keys > 32)


@pytest.mark.parametrize("lowest", [-65504, -10000])
def test_a_mask_absorbs_its_scores(device, lowest):
    assert FUSED in _check(device, ADD, numpy.add, lambda _: lowest)


def test_a_comparison_sees_the_rounded_score(device):
    def steps(scores, mask):
        return numpy.where(scores >= mask, scores, -math.inf)

    assert FUSED in _check(device, THRESHOLD, steps, lambda s: s.max(1, keepdims=True))


def test_keys_are_transposed_under_any_workspace_limit(device):
    options = {"workspace_limit": 0}
    assert FUSED in _check(device, ADD, numpy.add, lambda _: 0, options=options)


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("keys", [32, 1024])
def test_the_largest_values_do_not_overflow(device, chip, keys):
    """Equal scores give the mean of the values, although their sum overflows f32."""
    require(device, chip)
    source = CHAIN.replace("f16", "bf16").replace("0xFC00", "0xFF80")
    source = source.format(
        keys=keys, edit="%t = arith.addf %s, %m : !s", guard=UNGUARDED
    )
    v = numpy.full((keys, 16), 2.0**127)
    inputs = [numpy.zeros((4, 16)), integers((16, keys)), v, numpy.zeros((4, keys))]
    assert FUSED in Call(source, inputs, [v[:4]], chip=chip).execute(device)
