"""Every op of the math dialect, against the C library in a wider type."""

import math
import re

import numpy
import pytest

from tensorcore._testing.linalg import LinalgGraph
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.parallel import each_device, require

pytestmark = each_device

_TYPES = {"f16": "float16", "f32": "float32", "f64": "float64"}


def _by_element(function):
    return lambda x: numpy.array([function(float(each)) for each in x], x.dtype)


UNARY = {
    name: getattr(numpy, name)
    for name in (
        *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos"),
        *("cosh", "exp", "exp2", "expm1", "floor", "log", "log10", "log1p", "log2"),
        *("sin", "sinh", "sqrt", "tan", "tanh", "trunc"),
    )
} | {
    "absf": numpy.abs,
    "erf": _by_element(math.erf),
    "erfc": _by_element(math.erfc),
    "round": lambda x: numpy.copysign(numpy.floor(abs(x) + 0.5), x),
    "roundeven": numpy.rint,
    "rsqrt": lambda x: 1 / numpy.sqrt(x),
}
BINARY = {"atan2": numpy.atan2, "copysign": numpy.copysign, "powf": numpy.power}


def _samples(dtype, seed):
    """Returns special values, and then values of every scale, most of them near 1."""
    info, random = numpy.finfo(dtype), numpy.random.default_rng(seed)
    special = numpy.array(
        [0, 0.5, 1, 2, 3, math.inf, info.max, info.smallest_subnormal]
    )
    special = numpy.concatenate([special, -special, [math.nan]])
    grid = numpy.meshgrid(special, special)[seed].ravel()
    exponents = [
        random.uniform(info.minexp - info.nmant, info.maxexp, 1000),
        random.uniform(-6, 10, 3000),
    ]
    spread = 2 ** numpy.concatenate(exponents) * random.choice([-1, 1], 4000)
    near = [1 + random.normal(0, 1e-3, 200), numpy.arange(200) * math.pi / 2]
    return numpy.concatenate([grid, spread, *near]).astype(dtype)


def _with_flags(source, flags):
    """Adds `flags` to every math op in `source`."""
    source, count = re.subn(r"(math\.\w+ [^:]*):", rf"\1{flags} :", source)
    assert count
    return source


def _run(device, dtype, ops, inputs, flags="", chip="sm_90a"):
    require(device, chip)
    graph = LinalgGraph()
    given = [graph.argument(x.shape, dtype) for x in inputs]
    results = [
        graph.map(lambda *x, op=op: x[0].apply(f"math.{op}", *x[1:]), dtype, *given)
        for op in ops
    ]
    source = _with_flags(graph.source(*results), flags)
    # This preset adds no flags of its own.
    call = Call(source, inputs, [inputs[0]] * len(ops), {"preset": "hpc"}, chip)
    return call.run(device)[0]


def _errors(got, function, inputs):
    """Checks special results exactly, and returns the others' errors in ulps."""
    exact = function(*(x.astype(numpy.longdouble) for x in inputs))
    nearest = exact.astype(inputs[0].dtype)
    got = got.astype(nearest.dtype)
    special = ~numpy.isfinite(nearest) | (exact == 0)
    numpy.testing.assert_array_equal(got[special], nearest[special])
    zeros = exact == 0
    numpy.testing.assert_array_equal(*(numpy.signbit(x[zeros]) for x in (got, exact)))
    unit = abs(nearest) - numpy.nextafter(abs(nearest), nearest.dtype.type(-1))
    return (abs(got - exact) / unit)[~special]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", _TYPES)
@pytest.mark.parametrize(
    ("functions", "flags"),
    [
        (UNARY, ""),
        (BINARY, ""),
        ({name: UNARY[name] for name in ("exp", "tanh")}, "fastmath<arcp>"),
    ],
    ids=["unary", "binary", "by-hardware"],
)
def test_error(device, dtype, functions, flags):
    inputs = [
        _samples(_TYPES[dtype], seed) for seed in range(1 + (functions is BINARY))
    ]
    results = _run(device, dtype, functions, inputs, flags)
    worst = {
        name: float(_errors(got, function, inputs).max())
        for got, (name, function) in zip(results, functions.items(), strict=True)
    }
    print(dtype, {name: round(error, 1) for name, error in worst.items()})
    assert max(worst.values()) <= (1 if dtype == "f16" else 8), worst


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_approximations(device):
    ops, x = ["erf", "exp", "exp2", "rsqrt", "tanh"], _samples("float32", 0)
    results = _run(device, "f32", ops, [x], "fastmath<afn>")
    worst = {
        op: float(_errors(got, UNARY[op], [x]).max())
        for op, got in zip(ops, results, strict=True)
    }
    print(worst)
    assert max(worst.values()) <= 2**8, worst


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_tanh_plus_one(device):
    require(device, "sm_90a")
    graph, x = LinalgGraph(), _samples("float32", 0)
    y = graph.map(
        lambda a: a.apply("math.tanh") + 1, "f32", graph.argument(x.shape, "f32")
    )
    source = _with_flags(graph.source(y), "fastmath<afn>")
    (got,), _ = Call(source, [x], [x]).run(device)
    numpy.testing.assert_allclose(got, numpy.tanh(x.astype("float64")) + 1, 0, 2**-21)


@pytest.mark.parametrize("chip", ["sm_61", "sm_75", "sm_90a"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fastest_tanh(device, chip):
    x = _samples("float32", 0)
    x = x[numpy.isfinite(x) & (abs(x) > 1e-30)]
    (got,) = _run(device, "f32", ["tanh"], [x], "fastmath<fast>", chip)
    assert _errors(got, numpy.tanh, [x]).max() <= 2**14


OTHERS = """
!f = tensor<6xf32>
!i = tensor<6xi32>
!b = tensor<6xi1>
func.func @f(%x: !f, %n: !i, %m: !i)
    -> (!f, !f, !f, !f, !f, !b, !b, !b, !b, !i, !i, !i, !i, !i) {
  %two = arith.constant dense<2.0> : !f
  %low = arith.constant dense<-1.0> : !f
  %zeros = arith.subf %two, %two : !f
  %0 = math.fpowi %x, %m : !f, !i
  %1 = math.fma %x, %two, %low : !f
  %2 = math.clampf %x to [%low, %two] : !f
  %3, %4 = math.sincos %zeros : !f
  %5 = math.isfinite %x : !f
  %6 = math.isinf %x : !f
  %7 = math.isnan %x : !f
  %8 = math.isnormal %x : !f
  %9 = math.absi %n : !i
  %10 = math.ctlz %n : !i
  %11 = math.cttz %n : !i
  %12 = math.ctpop %n : !i
  %13 = math.ipowi %n, %m : !i
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13
    : !f, !f, !f, !f, !f, !b, !b, !b, !b, !i, !i, !i, !i, !i
}
"""


@pytest.mark.parametrize("chip", ["sm_61", "sm_90a"])
def test_exact_ops(device, chip):
    require(device, chip)
    x = numpy.array([-2, 0, 4, math.inf, math.nan, 2.0**-130], "float32")
    n, m = numpy.array([-3, 0, 2, -1, 12, 1]), numpy.array([3, 0, -2, -3, 4, 1])
    expected = [
        x ** m.astype("float32"),
        *(2 * x - 1, x.clip(-1, 2), numpy.zeros(6), numpy.ones(6)),
        *(numpy.isfinite(x), numpy.isinf(x), numpy.isnan(x), numpy.isin(x, [-2, 4])),
        abs(n),
        numpy.array([0, 32, 30, 0, 28, 31]),
        numpy.array([0, 32, 1, 0, 2, 0]),
        numpy.array([31, 0, 1, 32, 2, 1]),
        numpy.array([-27, 1, 0, -1, 20736, 1]),
    ]
    Call(OTHERS, [x, n, m], expected, chip=chip).execute(device)
