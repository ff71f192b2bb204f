"""Convolutions on every chip, compared exactly with NumPy.

The simulator and a GPU get the same cases.
"""

from dataclasses import replace
from functools import partial

import numpy
import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.convolutions import (
    ROLES,
    awkward,
    draw_legal,
    square,
)
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import (
    CHIPS,
    LEADING_CHIPS,
    each_case,
    each_device,
    require,
)


def cases():
    for chip in CHIPS:
        for op in ROLES:
            for name, conv in awkward(op) if chip in ("sm_80", "sm_90a") else ():
                make = partial(replace, conv, chip=chip)
                yield pytest.param(chip, make, id=f"{chip}-{op}-{name}")
            seeds = 24 if chip == "sm_90a" else 5 if chip in LEADING_CHIPS else 1
            for seed in range(seeds):
                make = partial(draw_legal, seed, op, chip)
                yield pytest.param(chip, make, id=f"{chip}-{op}-random-{seed}")
            for seed in range(seeds // 3):
                make = partial(draw_legal, seed, op, chip, depthwise=True)
                yield pytest.param(chip, make, id=f"{chip}-{op}-depthwise-{seed}")
            for seed in range(16 * (chip == "sm_90a")):
                make = partial(draw_legal, seed, op, chip, narrow=True)
                yield pytest.param(chip, make, id=f"{chip}-{op}-narrow-{seed}")


test_the_result_is_exact = each_case(cases())


@each_device
def test_padding_adds_nothing(device):
    require(device, "sm_90a")
    call = square("conv", 1, 5, 3, 1, 3, 2, 1).call()
    counts = numpy.array([[12, 18, 12], [18, 27, 18], [12, 18, 12]], "float32")
    inputs = [numpy.ones_like(array) for array in call.inputs]
    replace(call, inputs=inputs, expected=[counts[None, ..., None]]).execute(device)


@pytest.mark.parametrize(
    ("channels", "schedule"), [(48, ""), (40, "repack = none"), (8, "repack = none")]
)
@each_device
def test_an_infinity_stays_in_a_group_that_is_not_merged(device, channels, schedule):
    require(device, "sm_90a")
    call = square("conv", 1, 6, channels, 32, 3, groups=2, schedule=schedule).call()
    image, weights = call.inputs
    image[..., channels:] = numpy.inf
    [got], _ = replace(call, inputs=[image, weights]).run(device, check=False)
    numpy.testing.assert_array_equal(got[..., :32], call.expected[0][..., :32])


@pytest.mark.parametrize(
    "conv",
    [
        square("conv", 2, 8, 64, 64, 3, 1, 1, adds_extra=True, broadcast=(0, 1, 2)),
        square("conv", 2, 8, 64, 32, 3, 1, 1, adds_extra=True, constant_filter=True),
        square("conv", 2, 10, 20, 64, 5, 1, 2, constant_filter=True),
        square("conv_data_grad", 2, 8, 64, 48, 3, 1, 1, beta=2),
        square("conv_data_grad", 2, 8, 128, 32, 3, 2, 1, result="f16"),
        square("conv_filter_grad", 2, 8, 64, 64, 3, 1, 1, result="f16"),
        square("conv_filter_grad", 2, 10, 20, 24, 5, 1, 2, beta=2),
    ],
)
@each_device
def test_merged_pixels_give_the_same_results(device, conv):
    require(device, "sm_90a")
    assert "two at a time" in replace(conv, dynamic="n").call().execute(device)


@each_device
def test_an_infinity_stays_in_its_channel_of_a_depthwise_filter(device):
    require(device, "sm_90a")
    call = square("conv", 1, 6, 1, 1, 3, groups=16).call()
    image, weights = call.inputs
    image[..., 0] = numpy.inf
    [got], _ = replace(call, inputs=[image, weights]).run(device, check=False)
    numpy.testing.assert_array_equal(got[..., 1:], call.expected[0][..., 1:])


@each_device
def test_a_filter_gradient_has_the_same_bits_on_every_run(device):
    require(device, "sm_90a")
    conv = square("conv_filter_grad", 4, 16, 64, 16, 3, schedule="split_k = 5")
    call = conv.call()
    rng = numpy.random.default_rng(0)
    inputs = [rng.normal(size=x.shape).astype("float16") for x in call.inputs]
    # The simulator's seed, and so its order of warps, is a hash of the source.
    runs = [
        replace(call, source=call.source + "\n" * newlines, inputs=inputs).run(device)
        for newlines in range(3)
    ]
    assert "\n  split " in runs[0][1]
    assert all(numpy.array_equal(got[0], runs[0][0][0]) for got, _ in runs)


CHAIN = """
#g = #tensorcore.geometry<padding = [1, 1], data = channels_first, filter = oihw>
#id = affine_map<(n, c, h, w) -> (n, c, h, w)>
!x = tensor<?x20x?x?xf16>
!y = tensor<?x20x?x?xf32>
!w = tensor<20x20x3x3xf16>
func.func @chain(%x: !x, %w: !w) -> !y {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : !x
  %p = tensor.dim %x, %c2 : !x
  %q = tensor.dim %x, %c3 : !x
  %e = tensor.empty(%n, %p, %q) : !x
  %h = tensorcore.conv {geometry = #g} ins(%x, %w : !x, !w) outs(%e : !x) -> !x
  %f = tensor.empty(%n, %p, %q) : !x
  %clipped = linalg.generic {indexing_maps = [#id, #id],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%h : !x) outs(%f : !x) {
    ^bb0(%a: f16, %old: f16):
      %top = arith.constant 5.0 : f16
      %min = arith.minimumf %a, %top : f16
      linalg.yield %min : f16
  } -> !x
  %o = tensor.empty(%n, %p, %q) : !y
  %y = tensorcore.conv {geometry = #g} ins(%clipped, %w : !x, !w) outs(%o : !y) -> !y
  return %y : !y
}
"""


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@each_device
def test_a_chain_keeps_its_channels_last(device, chip):
    require(device, chip)
    conv = square("conv", 2, 7, 20, 20, 3, 1, 1)
    x, w = integers((2, 7, 7, 20), 1), integers((20, 3, 3, 20), 2)
    y = conv.accumulators(x=numpy.minimum(conv.accumulators(x=x, w=w), 5), w=w).astype(
        "float32"
    )
    *inputs, y = (array.transpose(0, 3, 1, 2) for array in (x, w, y))
    printed = Call(CHAIN, inputs, [y], {"sm_count": 2}, chip).execute(device)
    assert "kept with its channels last" in printed


@pytest.mark.parametrize("op", ROLES)
def test_the_expected_results_are_those_of_pytorch_in_float64(op):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for seed in range(24):
        conv = draw_legal(seed, op, "sm_90a")
        g = conv.geometry
        arrays = {
            role: torch.tensor(values, dtype=torch.float64, requires_grad=True)
            for role, values in conv.values().items()
        }
        x, w, y = (arrays[role].movedim(-1, 1) for role in "xwy")
        ends = zip(g.padding[::-1], g.after[::-1], strict=True)
        x = torch.nn.functional.pad(x, [end for both in ends for end in both])
        convolve = getattr(torch.nn.functional, f"conv{len(conv.image)}d")
        output = convolve(x, w, None, g.strides, 0, g.dilations, g.groups)
        output.backward(y.detach())
        role = ROLES[op][2]
        expected = output.detach().movedim(1, -1) if role == "y" else arrays[role].grad
        numpy.testing.assert_array_equal(
            conv.accumulators(), expected.numpy(), str(conv)
        )
