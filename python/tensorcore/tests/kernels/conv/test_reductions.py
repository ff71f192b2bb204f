"""`tensorcore.reduce` over blocks of 16 pixels, in the epilogue of a convolution."""

import numpy
import pytest

from tensorcore._ir import Geometry
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.convolutions import ROLES, Convolution, square
from tensorcore.tests.support.generators.wide_epilogues import reduce_blocks
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

# The shift makes the terms of pixels beyond the result differ from zero.
_SOURCE = """
func.func @f(%a: {a}, %b: {b}, %c: {c}, %blocks: {blocks}) {{
  tensorcore.{op} {{geometry = {geometry}}} ins(%a, %b : {a}, {b})
    outs(%c : {c}) also(%blocks : {blocks}) epilogue {{
  ^bb0(%sum: f32, %old: f32):
    %shift = arith.constant {shift} : f32
    %term = arith.addf %sum, %shift : f32
    %total = tensorcore.reduce {kind} %term over [16, 1]
    %gap = arith.subf %sum, %total : f32
    tensorcore.yield {yielded}, %total : f32, f32
  }}
  return
}}"""


def _memref(array, dtype):
    return f"memref<{'x'.join(map(str, array.shape))}x{dtype}>"


def reducing(conv, kind, is_used, chip):
    """Stores each block's total, and subtracts it from the result if `is_used`."""
    values, order = conv.values(), conv.geometry.stored_order
    a, b = (values[role].transpose(order(role == "w")) for role in ROLES[conv.op][:2])
    c = conv.accumulators().transpose(order(False))
    shift = -200.0 if kind == "max" else 200.0
    totals, spread = reduce_blocks(c.reshape(-1, c.shape[-1]) + shift, kind, 16, 1)
    blocks = totals.reshape(*[1] * (c.ndim - 2), *totals.shape)
    source = _SOURCE.format(
        a=_memref(a, "f16"),
        b=_memref(b, "f16"),
        c=_memref(c, "f32"),
        blocks=_memref(blocks, "f32"),
        op=conv.op,
        geometry=conv.geometry,
        shift=shift,
        kind=kind,
        yielded="%gap" if is_used else "%sum",
    )
    inputs = [numpy.ascontiguousarray(x) for x in (a, b)]
    expected = [c - is_used * spread.reshape(c.shape), blocks]
    return Call(source, inputs, expected, {"sm_count": 2}, chip)


def _padded(op, image, inputs, outputs):
    ones = (1,) * len(image)
    taps = (3,) * len(image)
    return Convolution(op, 2, image, inputs, outputs, taps, Geometry(*[ones] * 4))


FUSED = {
    "ragged": ("sum", lambda op: square(op, 3, 7, 24, 40, 3, 1, 1)),
    "pointwise": ("min", lambda op: square(op, 2, 9, 32, 24, 1)),
    "groups": ("sum", lambda op: square(op, 2, 5, 32, 48, 3, 1, 1, groups=2)),
    "narrow-groups": ("max", lambda op: square(op, 1, 5, 4, 8, 3, 1, 1, groups=6)),
    "1-d": ("max", lambda op: _padded(op, (37,), 16, 21)),
    "3-d": ("sum", lambda op: _padded(op, (2, 3, 5), 16, 8)),
}
APART = {
    "channels-first": square("conv", 2, 5, 16, 8, 3, 1, 1, data="channels_first"),
    "depthwise": square("conv", 2, 5, 1, 1, 3, 1, 1, groups=24),
    "strided-gradient": square("conv_data_grad", 2, 7, 16, 24, 3, 2, 1),
}
USES = pytest.mark.parametrize("is_used", [False, True], ids=["stored", "used"])


@USES
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("op", ["conv", "conv_data_grad"])
@pytest.mark.parametrize("name", FUSED)
def test_the_convolution_s_kernel_reduces(device, name, op, chip, is_used):
    require(device, chip)
    kind, make = FUSED[name]
    assert "reduction over" not in reducing(make(op), kind, is_used, chip).execute(
        device
    )


def test_a_strided_stem_reduces_its_own_pixels(device):
    """Without the reduction, the compiler would merge adjacent pixels."""
    require(device, "sm_90a")
    call = reducing(square("conv", 2, 20, 3, 16, 7, 2, 3), "sum", False, "sm_90a")
    assert "reduction over" not in call.execute(device)


@USES
@pytest.mark.parametrize("name", APART)
def test_other_orders_of_pixels_reduce_apart(device, name, is_used):
    require(device, "sm_90a")
    assert "reduction over" in reducing(APART[name], "sum", is_used, "sm_90a").execute(
        device
    )
