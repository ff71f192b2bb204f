"""The guarantees of each precision mode, on values other than small integers."""

from dataclasses import replace

import ml_dtypes
import numpy
import pytest

from tensorcore._ir import DTYPES, Geometry
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.convolutions import ROLES, Convolution
from tensorcore.tests.support.generators.gemms import Gemm, integers, rounded
from tensorcore.tests.support.generators.typed_gemms import (
    E4M3,
    E5M2,
    F32_MLP,
    QUANTIZED,
)
from tensorcore.tests.support.parallel import each_device, require

each_chip = pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90a"])


def multiply(device, a, b, dtype="f32", **fields):
    """Returns `a @ b.T`, and the compiler's output."""
    gemm = Gemm(len(a), len(b), a.shape[1], dtype=dtype, **fields)
    require(device, gemm.chip)
    (got,), printed = replace(gemm.call(), inputs=[a, b]).run(device)
    return got, printed


def mode(name):
    return {"options": (("precision", name),)}


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90", "sm_90a"])
@each_device
def test_tf32_rounds_to_nearest_even(device, chip):
    unit = 2.0**-10
    a = 1 + unit * numpy.array([[0.75], [0.25], [0.5], [1.5], [numpy.inf], [0]], "f4")
    a.view("uint32")[-1] = 0x7FFFFFFF
    got, _ = multiply(device, a, numpy.ones((1, 1)), chip=chip, **mode("medium"))
    expected = [1 + unit, 1, 1, 1 + 2 * unit, numpy.inf, numpy.nan]
    numpy.testing.assert_array_equal(got[:, 0], expected)


@each_chip
@each_device
def test_f32_keeps_every_bit_by_default(device, chip):
    rng = numpy.random.default_rng(0)
    wide = (
        rng.normal(size=(40, 40)) * 2.0 ** rng.integers(-100, 120, (40, 40))
    ).astype("f4")
    wide[0, :3] = 2049, numpy.finfo("f4").max, -numpy.finfo("f4").max
    eye = numpy.eye(40)
    got, printed = multiply(device, wide, eye, chip=chip)
    assert ("falling back to fma" in printed) == (chip == "sm_75")
    numpy.testing.assert_array_equal(got, wide)
    numpy.testing.assert_array_equal(multiply(device, eye, wide, chip=chip)[0], wide.T)
    # Each value has 12 bits, so the product of the second bf16 terms matters.
    a = rng.integers(2048, 4096, (40, 1)).astype("f4")
    numpy.testing.assert_array_equal(multiply(device, a, a, chip=chip)[0], a @ a.T)


@each_chip
@each_device
def test_f32_has_infinities_and_nans_where_a_naive_gemm_does(device, chip):
    special = [0, 1, -1, 1.001, -0.9999, 1e-44, 1e30, -7e33]
    special += [numpy.inf, -numpy.inf, numpy.nan]
    a = numpy.array([[x, y] for x in special for y in (0, -numpy.inf)], "f4")
    b = numpy.array([[x, 2] for x in special], "f4")
    with numpy.errstate(all="ignore"):
        expected = (a[:, None] * b).sum(2)
    gemm = Gemm(len(a), len(b), 2, dtype="f32", chip=chip)
    require(device, chip)
    (got,), _ = replace(gemm.call(), inputs=[a, b]).run(device, check=False)
    finite = numpy.isfinite(expected)
    numpy.testing.assert_array_equal(numpy.isfinite(got), finite)
    numpy.testing.assert_array_equal(got[~finite], expected[~finite])


@pytest.mark.parametrize(("chip", "preferred"), [("sm_90a", "bf16"), ("sm_75", "f16")])
@each_device
def test_fast_rounds_f32_to_the_preferred_type(device, chip, preferred):
    a = numpy.random.default_rng(0).normal(size=(16, 16)).astype("f4")
    got, _ = multiply(device, a, numpy.eye(16), chip=chip, **mode("fast"))
    numpy.testing.assert_array_equal(got, rounded(a, preferred))


@pytest.mark.parametrize("chip", ["sm_80", "sm_89", "sm_90a"])
@each_device
def test_fp8_accumulators_are_promoted_to_f32(device, chip):
    a = numpy.array([[256, *[0] * 127, *[1] * 4096]], "f4")
    whole = {"schedule": "split_k = 1, stream_k = 0", "chip": chip}
    got, printed = multiply(device, a, a, E4M3, **whole)
    assert got == 69632
    assert ("widening e4m3 to f16" in printed) == (chip == "sm_80")
    if chip == "sm_90a":
        assert multiply(device, a, a, E4M3, **whole, **mode("fast"))[0] < 69632


@each_device
def test_fp8_with_n_major_b_says_what_it_costs(device):
    require(device, "sm_90a")
    printed = Gemm(70, 48, 160, "NN", E4M3).call().execute(device)
    assert "transposing b on each call, as wgmma takes e4m3 only with K" in printed


@pytest.mark.parametrize(
    ("layout", "swap"),
    [("TT", "false"), ("NN", "true"), ("TN", "false"), ("TN", "true")],
)
@pytest.mark.parametrize("tile", ["64, 48, 8", "128, 128, 32", "192, 64, 64"])
@each_device
def test_one_tf32_operand_needs_no_transposing(device, layout, swap, tile):
    require(device, "sm_90a")
    warps = int(tile.split(",")[0]) // 16
    pins = f"swap = {swap}, tile = [{tile}], warps = [{warps}, 1]"
    gemm = Gemm(200, 140, 300, layout, "f32", schedule=pins, **mode("medium"))
    printed = gemm.call().execute(device)
    other = "a" if swap == "true" else "b"
    transposed = [name for name in "ab" if f"transposing {name}" in printed]
    assert transposed == [other] * (layout == "TN")


@each_device
def test_integer_accumulators_wrap_around(device):
    a = numpy.full((1, 40000), 255, "f4")
    got, _ = multiply(device, a, a, "ui8", result="i32")
    assert got == 255 * 255 * 40000 - 2**32


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
@pytest.mark.parametrize("wide", ["f32", "f64"])
@each_device
def test_every_8_bit_float_converts_both_ways(device, dtype, wide):
    require(device, "sm_75")
    narrow = numpy.dtype(DTYPES[dtype])
    every = numpy.arange(256, dtype="uint8").view(narrow).astype("f4")
    steps = numpy.sort(every[numpy.isfinite(every)])
    top = 1.5 * steps[-1] - steps[-2] / 2
    ties = numpy.array([*(steps[1:] + steps[:-1]) / 2, top, -top, 1e30], "f4")
    x = numpy.concatenate(
        [every, ties, *(numpy.nextafter(ties, v) for v in (-1e38, 1e38))]
    )
    x = x.astype("f4")
    source = f"""func.func @f(%x: tensor<?x{wide}>)
        -> (tensor<?x{dtype}>, tensor<?x{wide}>) {{
      %q = arith.truncf %x : tensor<?x{wide}> to tensor<?x{dtype}>
      %y = arith.extf %q : tensor<?x{dtype}> to tensor<?x{wide}>
      return %q, %y : tensor<?x{dtype}>, tensor<?x{wide}>
    }}"""
    expected = x.astype(narrow).astype("f4")
    Call(source, [x], [expected, expected], chip="sm_75").execute(device)


@pytest.mark.parametrize("m", [0, 70])
@each_device
def test_an_fp8_result_saturates_and_has_its_largest_magnitude(device, m):
    require(device, "sm_90a")
    a, b, bias = integers((m, 64)), integers((40, 64), 1), 50 + integers(40, 2)
    wide = a @ b.T - bias
    expected = [rounded(wide * 8, E4M3), numpy.array(abs(wide).max(initial=0))]
    assert m == 0 or (expected[0] == -448).any()
    Call(QUANTIZED, [a, b, bias, numpy.array(8.0)], expected).execute(device)


def quantized(x, amax):
    scale = numpy.float32(float(ml_dtypes.finfo(DTYPES[E4M3]).max) / amax)
    return rounded(x * scale, E4M3).astype("f8") / scale


@pytest.mark.parametrize("layout", ["NT", "TN"])
@each_device
def test_fp8_scales_by_the_current_largest_magnitudes(device, layout):
    require(device, "sm_90a")
    gemm = Gemm(40, 24, 72, layout, options=(("fp8", True),))
    a, b = gemm.operands()
    (got,), printed = gemm.call().run(device)
    assert "wgmma, the fastest that sm_90a has for e4m3" in printed
    # Thirds of the range are not exact in e4m3.
    assert abs(got - a @ b).max() > 0.5
    numpy.testing.assert_allclose(got, quantized(a, 3) @ quantized(b, 3), atol=0.1)


@each_device
def test_fp8_leaves_an_empty_gemm_alone(device):
    require(device, "sm_90a")
    Gemm(40, 24, 0, options=(("fp8", True),)).call().execute(device)


@each_device
def test_fp8_scales_by_a_history_and_moves_it_on(device):
    require(device, "sm_90a")
    source = """func.func @f(%a: tensor<40x72xf16>, %b: tensor<72x24xf16>)
        -> tensor<40x24xf32> {
      %c = tensor.empty() : tensor<40x24xf32>
      %y = tensorcore.gemm ins(%a, %b : tensor<40x72xf16>, tensor<72x24xf16>)
        outs(%c : tensor<40x24xf32>) -> tensor<40x24xf32>
      return %y : tensor<40x24xf32>
    }"""
    a, b = integers((40, 72)), integers((72, 24), 1)
    # A's values have outgrown its history, and B has none yet.
    history = numpy.array([[1, 2, 1.5], [0, 0, 0]], "f4")
    expected = quantized(a, 2) @ quantized(b, 3)
    call = Call(source, [history, a, b], [history, expected], {"fp8_history": 3})
    (after, got), _ = call.run(device)
    numpy.testing.assert_array_equal(after, [[3, 1, 2], [3, 0, 0]])
    numpy.testing.assert_allclose(got, expected, atol=0.1)


@pytest.mark.parametrize("op", ROLES)
@each_device
def test_fp8_takes_convolutions(device, op):
    require(device, "sm_90a")
    geometry = Geometry((2, 2), (1, 1), (1, 1), (1, 1), groups=4)
    conv = Convolution(op, 2, (7, 7), 8, 16, (3, 3), geometry, options=(("fp8", True),))
    # Both formats hold -1, 0 and 1 at any scale, so only the scales round.
    call = conv.call()
    signs = {role: numpy.sign(values) for role, values in conv.values().items()}
    (got,), printed = replace(call, inputs=[*map(numpy.sign, call.inputs)]).run(device)
    assert ("f8E5M2 operands" in printed) == (op != "conv")
    numpy.testing.assert_allclose(got, conv.accumulators(**signs), atol=0.02)


@pytest.mark.parametrize("data", ["channels_last", "channels_first"])
@each_device
def test_a_convolution_has_a_scale_for_each_output_channel(device, data):
    require(device, "sm_90a")
    geometry = Geometry((1, 1), (1, 1), (1, 1), (1, 1), groups=2, data=data)
    conv = Convolution("conv", 2, (5, 5), 32, 24, (3, 3), geometry, dtype="i8")
    call, scales = conv.call(), 2 ** integers(48)
    source = call.source.replace(") {", ", %s: memref<48xf32>) {", 1).replace(
        "\n  return", " scale_b(%s : memref<48xf32>)\n  return"
    )
    expected = (conv.accumulators() * scales).transpose(
        geometry.stored_order(is_filter=False)
    )
    call = replace(call, source=source, inputs=[*call.inputs, scales])
    replace(call, expected=[expected.astype("f4")]).execute(device)


@pytest.mark.parametrize(
    ("options", "between"),
    [
        ({"preset": "ai"}, "bf16"),
        ({"auto_mixed_precision": True, "preferred_type": "f16"}, "f16"),
        ({"preset": "ai", "auto_mixed_precision": False, "precision": "high"}, "f32"),
        ({"preset": "hpc"}, "f32"),
    ],
)
@each_device
def test_mixed_precision_rounds_between_gemms_alone(device, options, between):
    require(device, "sm_90a")
    x, w = integers((24, 32)), integers((32, 32), 1)
    y = rounded(rounded(x @ w, between) ** 2, between) @ w
    Call(F32_MLP, [x, w], [y, y.sum(1)], options).execute(device)
