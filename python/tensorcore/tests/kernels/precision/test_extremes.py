"""Extreme values, on which a fast path could differ from the op's definition."""

import math
from dataclasses import replace

import ml_dtypes
import numpy
import pytest

import tensorcore
from tensorcore._ir import Geometry
from tensorcore._testing.linalg import LinalgGraph
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.convolutions import ROLES, Convolution, square
from tensorcore.tests.support.generators.gemms import Gemm
from tensorcore.tests.support.generators.typed_gemms import E5M2
from tensorcore.tests.support.parallel import each_device, require

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def _spoiled(conv, role, seed=0):
    """Returns the call of `conv`, with infinities and a NaN in one operand."""
    values = conv.values()
    array = values[role]
    at = numpy.random.default_rng(seed).choice(array.size, 3, replace=False)
    array.flat[at] = math.inf, -math.inf, math.nan
    # The first filter element meets the padding.
    array.flat[0] = math.inf
    a, b, c = (conv._order(each) for each in ROLES[conv.op])
    call = conv.call()
    change = (conv.accumulators(**{role: array}) - conv.accumulators()).transpose(c)
    first, second = (values[each] for each in ROLES[conv.op][:2])
    inputs = [first.transpose(a), second.transpose(b), *call.inputs[2:]]
    expected = (call.expected[0] + change).astype(call.expected[0].dtype)
    assert numpy.isfinite(expected).any()
    return replace(call, inputs=inputs, expected=[expected])


# Each path has a shape, further fields, and the text that `--explain` must give it.
_PIXELS, _GROUPS = "two at a time", "block-diagonal"
PATHS = {
    "groups": ((2, 6, 4, 8, 3, 1, 1), {"groups": 24}, _GROUPS),
    "strided-groups": ((2, 7, 8, 4, 3, 2, 1), {"groups": 8}, _GROUPS),
    "split-groups": (
        (2, 6, 4, 4, 3, 1, 1),
        {"groups": 16, "schedule": "split_k = 3, swap = true"},
        _GROUPS,
    ),
    "groups-on-sm_80": ((2, 6, 4, 8, 3, 1, 1), {"groups": 8, "chip": "sm_80"}, _GROUPS),
    "groups-of-f32": ((2, 5, 4, 4, 3, 1, 1), {"groups": 4, "dtype": "f32"}, _GROUPS),
    "groups-of-fp8": ((2, 5, 4, 4, 3, 1, 1), {"groups": 8, "dtype": E5M2}, _GROUPS),
    "groups-of-f64": (
        (2, 5, 4, 4, 3, 1, 1),
        {"groups": 4, "dtype": "f64", "result": "f64"},
        _GROUPS,
    ),
    "pixels": ((2, 8, 32, 24, 3, 1, 1), {"dynamic": "n"}, _PIXELS),
    "pixels-with-epilogue": (
        (2, 10, 20, 24, 5, 1, 2),
        {"dynamic": "n", "adds_extra": True, "beta": 2},
        _PIXELS,
    ),
    "strided-pixels": ((2, 8, 64, 32, 3, 2, 1), {"dynamic": "n"}, ""),
    "few-channels": ((2, 12, 3, 16, 5, 2, 2), {}, ""),
    "ragged-channels": ((2, 5, 20, 72, 3, 1, 1), {"data": "channels_first"}, ""),
    "wide-groups": ((2, 5, 48, 32, 3, 2, 1), {"groups": 2}, ""),
    "depthwise": ((2, 7, 1, 1, 3, 2, 1), {"groups": 16}, ""),
}


@pytest.mark.parametrize("operand", [0, 1], ids=["a", "b"])
@pytest.mark.parametrize("op", ROLES)
@pytest.mark.parametrize("path", PATHS)
@each_device
def test_an_infinity_reaches_only_the_results_that_depend_on_it(
    device, path, op, operand
):
    shape, fields, said = PATHS[path]
    conv = square(op, *shape, **fields)
    require(device, conv.chip)
    if (path, op) == ("strided-pixels", "conv_data_grad"):
        said = _PIXELS
    assert said in _spoiled(conv, ROLES[op][operand]).execute(device)


def test_a_relu_gets_the_repaired_accumulator():
    x = numpy.ones((1, 8, 1, 3), "float16")
    x[0, 0] = -math.inf
    weight = numpy.ones((8, 4, 1, 3), "float16")
    got = tensorcore.conv(x, weight, groups=2, activation="relu")
    assert got.ravel().tolist() == [0] * 4 + [12] * 4


def _spread(shape, low, high, seed):
    """Returns f32s with full mantissas, and exponents from `low` to `high`."""
    rng = numpy.random.default_rng(seed)
    signs = rng.choice([-1, 1], shape)
    return (signs * 2.0 ** rng.uniform(low, high, shape)).astype("float32")


def _assert_as_good_as_fma(got, exact, magnitudes, terms):
    # Each FMA may lose half an ulp, or half of the smallest subnormal f32.
    bound = terms * (2.0**-24 * magnitudes + 2.0**-150)
    assert (abs(got - exact) <= bound).all()


RANGES = {
    "subnormal-by-huge": ((-149, -126), (90, 100)),
    "huge-by-subnormal": ((115, 127), (-149, -130)),
    "tiny-by-one": ((-126, -110), (-1, 1)),
    "subnormal-sums": ((-75, -70), (-70, -65)),
    "huge-sums": ((55, 60), (55, 60)),
}


@pytest.mark.parametrize("exponents", RANGES.values(), ids=RANGES)
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"chip": "sm_80"},
        {"schedule": "split_k = 2, swap = true"},
        {"groups": (15, 0, 25)},
    ],
    ids=str,
)
@each_device
def test_f32_gemms_are_right_at_the_ends_of_the_range(device, fields, exponents):
    gemm = Gemm(40, 24, 40, dtype="f32", **fields)
    require(device, gemm.chip)
    call = gemm.call()
    a, b = (
        _spread(x.shape, *own, seed)
        for seed, (x, own) in enumerate(zip(call.inputs, exponents, strict=False))
    )
    (got,), _ = replace(call, inputs=[a, b, *call.inputs[2:]]).run(device, check=False)
    b = b.repeat(gemm.groups, 0) if gemm.groups else b
    terms = a[:, None].astype("float64") * b
    _assert_as_good_as_fma(got, terms.sum(2), abs(terms).sum(2), 40)


@pytest.mark.parametrize("exponents", RANGES.values(), ids=RANGES)
@pytest.mark.parametrize("op", ROLES)
@each_device
def test_f32_convolutions_are_right_at_the_ends_of_the_range(device, op, exponents):
    require(device, "sm_90a")
    conv = square(op, 1, 4, 8, 8, 3, 1, 1, dtype="f32")
    given = {
        role: _spread(conv.values()[role].shape, *own, seed)
        for seed, (role, own) in enumerate(zip(ROLES[op], exponents, strict=False))
    }
    (got,), _ = replace(conv.call(), inputs=[*given.values()]).run(device, check=False)
    magnitudes = conv.accumulators(**{role: abs(x) for role, x in given.items()})
    _assert_as_good_as_fma(got, conv.accumulators(**given), magnitudes, 72)


def _bytes(shape, seed):
    """Returns bytes so large that a sum of 35,000 products overflows an i32."""
    return numpy.random.default_rng(seed).integers(250, 256, shape).astype("float32")


_WHOLE = "split_k = 1, stream_k = 0"


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"schedule": _WHOLE},
        {"schedule": f"{_WHOLE}, roles = ping_pong"},
        {"schedule": "split_k = 2"},
        {"schedule": _WHOLE, "chip": "sm_80"},
        {"schedule": _WHOLE, "chip": "sm_75"},
        {"schedule": _WHOLE, "dynamic": "k"},
        {"schedule": _WHOLE, "dynamic": "k", "k": 48},
        {"groups": (1, 2)},
    ],
    ids=str,
)
@each_device
def test_integer_gemms_are_exact_in_a_float(device, fields):
    gemm = replace(Gemm(3, 5, 70000, dtype="ui8", result="f64"), **fields)
    require(device, gemm.chip)
    call = gemm.call()
    a, b = (_bytes(x.shape, seed) for seed, x in enumerate(call.inputs[:2]))
    right = b.repeat(gemm.groups, 0) if gemm.groups else b
    exact = (a[:, None].astype("float64") * right).sum(2)
    replace(call, inputs=[a, b, *call.inputs[2:]], expected=[exact]).execute(device)


LONG_CONVOLUTIONS = {
    "conv": ("conv", 1, 2, 17600, 4, 2, 1),
    "data-gradient": ("conv_data_grad", 1, 3, 4, 17600, 2, 1),
    "filter-gradient": ("conv_filter_grad", 1, 35200, 32, 4, 1, 1),
    "merged-filter-gradient": ("conv_filter_grad", 1, 35200, 2, 2, 1, 2),
    "depthwise": ("conv", 1, 35200, 1, 1, 35200, 2),
}


@pytest.mark.parametrize("name", LONG_CONVOLUTIONS)
@each_device
def test_integer_convolutions_are_exact_in_a_float(device, name):
    require(device, "sm_90a")
    op, batch, length, inputs, outputs, taps, groups = LONG_CONVOLUTIONS[name]
    geometry = Geometry((1,), (1,), (0,), (0,), groups)
    conv = Convolution(
        op, batch, (length,), inputs, outputs, (taps,), geometry, "ui8", "f64"
    )
    given = {
        role: _bytes(conv.values()[role].shape, seed)
        for seed, role in enumerate(ROLES[op][:2])
    }
    exact = conv.accumulators(**given)
    assert exact.max() > 2**31
    Call(conv.source(), [*given.values()], [exact]).execute(device)


@pytest.mark.parametrize(
    ("dtype", "value", "k"), [("uint8", 255, 33100), ("int8", -128, 131072)]
)
def test_a_scaled_layer_of_integers_does_not_wrap(dtype, value, k):
    x, scale = numpy.full((1, k), value, dtype), numpy.full(1, 0.5, "float32")
    got = tensorcore.linear(x, x, input_scale=scale)
    assert got == numpy.float32(k * value**2 / 2)


@pytest.mark.parametrize(("accumulators", "wraps"), [("i32", True), ("f32", False)])
@each_device
def test_fusion_keeps_the_accumulator_type(device, accumulators, wraps):
    require(device, "sm_90a")
    graph, x = LinalgGraph(), numpy.full((1, 33100), 255, "uint8")
    a = graph.argument(x.shape, "ui8")
    y = graph.named(
        "tensorcore.gemm {transpose_b}", [a, a], graph.empty((1, 1), accumulators)
    )
    source = graph.source(graph.map(lambda s: s.to("f32") * 2, "f32", y))
    expected = numpy.full((1, 1), 2 * (33100 * 255**2 - wraps * 2**32), "float32")
    assert "in the epilogue" in Call(source, [x], [expected]).execute(device)


def _erfc(x):
    return numpy.array([math.erfc(each) for each in x])


# Each case has a body in f32, its exact function, and a range in which a sum cancels.
CANCELLATIONS = {
    "x-tanh": (
        lambda x: x - x.apply("math.tanh"),
        lambda x: x - numpy.tanh(x),
        (0.02, 0.5),
    ),
    "exp-1": (lambda x: x.apply("math.exp") - 1, numpy.expm1, (2e-4, 0.1)),
    "1-erf": (lambda x: x.constant(1) - x.apply("math.erf"), _erfc, (0, 2.7)),
    "gelu": (
        lambda x: x * (x.apply("math.erf") + 1),
        lambda x: x * _erfc(-x),
        (-9, 9),
    ),
    "gelu-tanh": (
        lambda x: x * (x.apply("math.tanh") + 1),
        lambda x: 2 * x / (1 + numpy.exp(-2 * x)),
        (-40, 9),
    ),
}


@pytest.mark.parametrize("name", CANCELLATIONS)
@each_device
def test_approximations_stay_within_the_final_rounding(device, name):
    require(device, "sm_90a")
    body, function, ends = CANCELLATIONS[name]
    graph, x = LinalgGraph(), numpy.linspace(*ends, 4000, dtype="float32")
    source = graph.source(graph.map(body, "bf16", graph.argument(x.shape, "f32")))
    (got,), _ = Call(source, [x], [x]).run(device)
    unit = float(ml_dtypes.finfo("bfloat16").eps)
    numpy.testing.assert_allclose(got, function(x.astype("float64")), 0.7 * unit)
