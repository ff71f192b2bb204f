"""Arithmetic on scalars, which the host does."""

import math

import ml_dtypes
import numpy
import pytest

import tensorcore


@pytest.mark.parametrize(
    ("element", "dtype"), [("f16", numpy.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_a_double_is_rounded_to_16_bits_once(element, dtype):
    function = tensorcore.compile(f"""
func.func @f(%x: f64, %c: memref<1x{element}>) {{
  %y = arith.truncf %x : f64 to {element}
  linalg.fill ins(%y : {element}) outs(%c : memref<1x{element}>)
  return
}}""")
    # As an f32, `tie + tiny` would be a tie too.
    step, tiny = float(ml_dtypes.finfo(dtype).eps), 2.0**-40
    tie = 1 + step / 2
    rounded = {tie: 1, tie + tiny: 1 + step, tie + step - tiny: 1 + step}
    rounded |= {1e300: math.inf, 1e-300: 0, math.inf: math.inf, math.nan: math.nan}
    c = numpy.zeros(1, dtype)
    for x, expected in rounded.items():
        for sign in (1, -1):
            function(sign * x, c)
            numpy.testing.assert_equal(float(c[0]), math.copysign(expected, sign))
