"""Ops with `arcp` keep their bounds, and are exact where they can be."""

import numpy

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.parallel import each_device, require

_SOURCE = """
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %z = arith.divf %x, %y fastmath<arcp> : tensor<?xf32>
  return %z : tensor<?xf32>
}"""


def _divide(device, x, y):
    require(device, "sm_90a")
    with numpy.errstate(all="ignore"):
        expected = x / y
    return Call(_SOURCE, [x, y], [expected]).run(device, check=False)[0][0], expected


@each_device
def test_exact_quotients_and_special_values_keep_their_bits(device):
    specials = [0, -0.0, numpy.inf, -numpy.inf, numpy.nan, 1, -4, 2.0**127, 2.0**-140]
    x, y = (each.ravel() for each in numpy.meshgrid(specials, specials))
    factors = numpy.random.default_rng(0).integers(1, 4000, (2, 500))
    x, y = numpy.append(x, factors.prod(0)), numpy.append(y, factors[0])
    got, expected = _divide(device, x.astype("float32"), y.astype("float32"))
    numpy.testing.assert_array_equal(got, expected)
    numpy.testing.assert_array_equal(
        *(numpy.signbit(z[z == 0]) for z in (got, expected))
    )


@each_device
def test_any_quotient_is_within_an_ulp(device):
    bits = numpy.random.default_rng(0).integers(1, 0x7F800000, (2, 8000), "int32")
    got, expected = _divide(device, *bits.view("float32"))
    assert numpy.abs(got.view("int32") - expected.view("int32")).max() <= 1


_LOGISTIC = """
func.func @f(%x: tensor<?xf32>, %z: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.map ins(%x, %z : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>)
    (%own: f32, %exponent: f32, %old: f32) {
      %one = arith.constant 1.0 : f32
      %power = math.exp %exponent fastmath<arcp> : f32
      %sum = arith.addf %power, %one : f32
      %quotient = arith.divf %own, %sum fastmath<arcp> : f32
      linalg.yield %quotient : f32
    }
  return %y : tensor<?xf32>
}"""


@each_device
def test_a_logistic_is_as_accurate_as_its_three_ops(device):
    require(device, "sm_90a")
    specials = [0, numpy.inf, -numpy.inf, numpy.nan, 3e38, -3e38, 200, -200]
    z = numpy.append(specials, numpy.linspace(-87, 87, 20000)).astype("float32")
    x = numpy.full_like(z, 3)
    with numpy.errstate(over="ignore"):
        expected = (3 / (numpy.exp(z.astype("float64")) + 1)).astype("float32")
    (got,), _ = Call(_LOGISTIC, [x, z], [expected]).run(device, check=False)
    numpy.testing.assert_array_equal(got[:8], expected[:8])
    assert numpy.abs(got.view("int32") - expected.view("int32"))[8:].max() <= 8


_BESIDE_ONE = """
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>)
    (%own: f32, %old: f32) {
      %one = arith.constant 1.0 : f32
      %t = math.tanh %own : f32
      %difference = arith.subf %one, %t : f32
      linalg.yield %difference : f32
    }
  return %y : tensor<?xf32>
}"""


@each_device
def test_a_tanh_beside_one_keeps_its_absolute_bound(device):
    require(device, "sm_90a")
    specials = [0, numpy.inf, -numpy.inf, numpy.nan, 1e-30, 3e38]
    x = numpy.append(specials, numpy.linspace(-3, 3, 20001) ** 3).astype("float32")
    expected = (1 - numpy.tanh(x.astype("float64"))).astype("float32")
    (got,), _ = Call(_BESIDE_ONE, [x], [expected]).run(device, check=False)
    numpy.testing.assert_array_equal(got[:6], expected[:6])
    numpy.testing.assert_allclose(got, expected, rtol=0, atol=2**-21)


_BESIDE_ONE_AND_ALONE = """
func.func @f(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %t = math.tanh %x : tensor<?xf32>
  %y = linalg.map ins(%t : tensor<?xf32>) outs(%x : tensor<?xf32>)
    (%own: f32, %old: f32) {
      %one = arith.constant 1.0 : f32
      %difference = arith.subf %one, %own : f32
      linalg.yield %difference : f32
    }
  return %t, %y : tensor<?xf32>, tensor<?xf32>
}"""


@each_device
def test_a_tanh_that_is_also_stored_keeps_its_relative_bound(device):
    require(device, "sm_90a")
    x = numpy.logspace(-30, 0, 512).astype("float32")
    t = numpy.tanh(x.astype("float64"))
    (got, _), _ = Call(_BESIDE_ONE_AND_ALONE, [x], [t, 1 - t]).run(device, check=False)
    numpy.testing.assert_allclose(got, t, rtol=1e-6)
