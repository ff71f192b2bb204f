"""Sums over the rows of a GEMM or a convolution start in its epilogue."""

import math

import numpy
import pytest

from tensorcore.tests.support.generators.convolutions import square
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model, Node
from tensorcore.tests.support.generators.groups import total
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

# Saved traffic counts for much on a card with slow memory.
OPTIONS = {"memory_gbps": 20, "sm_count": 2}
CHANNELS = 40
# These channels have a mean of 1000 deviations, one value, and a NaN.
SHIFTED, CONSTANT, SPOILED = 3, 10, 17


def column_sums(model, x):
    return total(model, x, range(x.values.ndim - 1))


def count_fused(printed, call):
    """Returns how many of the source's reductions are in an epilogue."""
    lines = call.source.splitlines()
    fused = "".join(x for x in printed.splitlines() if "in the epilogue" in x)
    return sum(
        f":{number}:" in fused
        for number, line in enumerate(lines, 1)
        if '"reduction"' in line
    )


def _weights(model, shape):
    """Adds weights with the channels first, whose results have a deviation near 1."""
    values = integers(shape, 1) / 2 ** round(math.log2(4 * math.prod(shape[1:]) ** 0.5))
    values[CONSTANT] = 0
    return model.input(shape, "f16", values)


def _conv(model, side):
    x, w = model.input((3, side + 2, side + 2, 8)), _weights(model, (CHANNELS, 3, 3, 8))
    return model.conv("conv_2d_nhwc_fhwc", "nxyc,frsc->nxyf", x, w)


def _gemm(model, rows):
    return model.linear(model.input((rows, 24)), _weights(model, (CHANNELS, 24)))


def _batched(model, rows):
    x, w = model.input((3, rows, 24)), _weights(model, (CHANNELS, 24))
    w = model.input((3, CHANNELS, 24), "f16", numpy.stack([w.values] * 3))
    return model.einsum("bmk,bnk->bmn", x, w)


CONTRACTIONS = {
    "conv": lambda model: _conv(model, 8),
    "ragged-conv": lambda model: _conv(model, 7),
    "gemm": lambda model: _gemm(model, 160),
    "ragged-gemm": lambda model: _gemm(model, 145),
    "ragged-batches": lambda model: _batched(model, 53),
}


@pytest.mark.parametrize(
    ("dtype", "chip"), [("f16", "sm_90a"), ("bf16", "sm_80"), ("f32", "sm_90a")]
)
@pytest.mark.parametrize("name", CONTRACTIONS)
def test_mean_and_variance(device, name, dtype, chip):
    require(device, chip)
    model, bias = Model(), numpy.zeros(CHANNELS, "float32")
    bias[[SHIFTED, CONSTANT, SPOILED]] = 1000, 77.7, math.nan
    y = CONTRACTIONS[name](model)
    y = model.map(lambda a, b: a + b, dtype, y, model.input(bias.shape, "f32", bias))
    share = CHANNELS / y.values.size
    mean = model.map(lambda s: s * share, "f32", column_sums(model, y))
    gaps = model.map(lambda a, m: a.to("f32") - m, "f32", y, mean)
    squares = column_sums(model, model.map(lambda a: a * a, "f32", gaps))
    variance = model.map(lambda s: s * share, "f32", squares)
    call = model.call(y, mean, variance, options=OPTIONS, chip=chip)

    results, printed = call.run(device, check=False)
    stored, mean, variance = (
        x.astype("float64").reshape(-1, CHANNELS) for x in results
    )
    numpy.testing.assert_array_equal(stored, y.values.reshape(stored.shape))
    assert numpy.flatnonzero(numpy.isnan(variance)).tolist() == [SPOILED]
    numpy.testing.assert_allclose(mean[0], stored.mean(0), 1e-6, 1e-6)
    bound = 1e-4 * stored.var(0) + mean[0] ** 2 * 2.0**-40
    errors = numpy.abs(variance[0] - stored.var(0))
    assert not (errors > bound).any(), (errors, bound)
    assert not (variance < 0).any()
    assert count_fused(printed, call) == 2, printed


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_a_batch_norm_s_gradient_sums_follow_a_data_gradient(device, chip):
    require(device, chip)
    # With fewer pixels, reading `x` in the epilogue would not pay on sm_90a.
    model, conv = Model(), square("conv_data_grad", 5, 21, 64, 16, 3, 1, 1)
    operands = [model.input(x.shape, "f16", x) for x in map(conv.values().get, "yw")]
    values = conv.accumulators()
    x, mean = model.input(values.shape), model.input((64,), "f32")
    op = f"tensorcore.conv_data_grad {{geometry = {conv.geometry}}}"
    empty = model.graph.empty(values.shape, "f16")
    dy = Node(model.graph.named(op, [y.tensor for y in operands], empty), values)
    terms = model.map(
        lambda d, a, m: d.to("f32") * (a.to("f32") - m), "f32", dy, x, mean
    )
    sums = [column_sums(model, y) for y in (dy, terms)]
    call = model.call(dy, *sums, options=OPTIONS, chip=chip)
    assert count_fused(printed := call.execute(device), call) == 2, printed


def test_a_bias_s_gradient_follows_a_gemm_with_two_results(device):
    require(device, "sm_90a")
    model = Model()
    y = model.linear(model.input((150, 24)), model.input((CHANNELS, 24)), "f16")
    z = model.map(lambda a, b: a * b, "f16", y, model.input(y.values.shape))
    call = model.call(y, z, column_sums(model, z), options=OPTIONS)
    assert count_fused(printed := call.execute(device), call) == 1, printed


def test_a_sum_whose_other_input_comes_later_stays_apart(device):
    require(device, "sm_90a")
    model = Model()
    y = model.linear(model.input((150, 24)), model.input((CHANNELS, 24)), "f16")
    signs = model.map(lambda a: a.apply("max", -1).apply("min", 1), "f16", y)
    later = model.linear(signs, model.input((CHANNELS, CHANNELS)), "f16")
    later = total(model, later, [1], "max")
    terms = model.map(lambda a, b: a.to("f32") * b, "f32", y, later)
    sums = column_sums(model, y), column_sums(model, terms)
    call = model.call(y, *sums, options=OPTIONS)
    printed = call.execute(device)
    assert count_fused(printed, call) == 1, printed
