"""Fusion through views, and attention from its spellings, compared with NumPy."""

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.generators.graphs import Node
from tensorcore.tests.support.generators.rearrangements import (
    Rearranger,
    random_rearrangement,
)
from tensorcore.tests.support.generators.spellings import Spelling, random_spelling
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [
    each_device,
    pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:.*remark"),
]


@pytest.mark.parametrize("seed", range(24))
def test_random_rearrangement(device, seed):
    call = random_rearrangement(seed)
    require(device, call.chip)
    call.execute(device, check=False)


def _check(device, spelling):
    call = spelling.call()
    require(device, call.chip)
    (got,), printed = call.run(device, check=False)
    numpy.testing.assert_allclose(got, call.expected[0], 0, 2**-8, err_msg=printed)
    assert "into an attention, which" in printed, printed
    return printed


@pytest.mark.parametrize("seed", range(14))
def test_random_spelling(device, seed):
    _check(device, random_spelling(seed))


@pytest.mark.parametrize(
    "masks", [("causal",), ("causal", "window"), ("prefix",), ("prefix", "padding")]
)
@pytest.mark.parametrize("queries", [24, 40])
def test_masks_that_become_clauses(device, masks, queries):
    _check(device, Spelling(key_heads=2, queries=queries, guarded=True, masks=masks))


def test_heads_are_neither_copied_nor_transposed(device):
    printed = _check(device, Spelling(key_heads=2, transposed=True, widened=True))
    assert "SIMT" not in printed


@pytest.mark.parametrize("flags", ["", "reassoc,contract"])
def test_a_batch_norm_is_reassociated_only_if_it_may_be(device, flags):
    """The mean is so large that a scale and a shift lose what the subtraction keeps."""
    require(device, "sm_90a")
    model = Rearranger()
    x = model.input((32, 8), "f32", numpy.arange(256.0).reshape(32, 8) + 2**23)
    for op, value in ("sub", 2.0**23), ("mul", 3.0), ("mul", 7.0), ("add", 1.0):
        vector = model.input((8,), "f32", numpy.full(8, value))
        tensor = model.graph.map(
            lambda a, b, op=op: a.apply(op, b, fastmath=flags),
            *("f32", x.tensor, vector.tensor),
        )
        x = Node(tensor, numpy.arange(256.0).reshape(32, 8) * 21 + 1)
    call = model.call(x)
    (got,), _ = call.run(device, check=False)
    numpy.testing.assert_allclose(got, x.values, 0, 16 if flags else 0)
    assert ("fma.rn" in tensorcore.compile(call.source).ptx) == bool(flags)


def test_large_constant_weights_are_scaled_and_rounded_once(device):
    require(device, "sm_90a")
    rng = numpy.random.default_rng(0)
    weights, scales = rng.standard_normal((1500, 1000), "f4"), rng.random(1500, "f4")
    weights[0, :3] = 1e-7, 1e30, -0.0
    model = Rearranger()
    w, s = (
        model.graph.op(
            f'arith.constant dense<"0x{x.tobytes().hex()}"> :', x.shape, "f32"
        )
        for x in (weights, scales)
    )
    w = model.graph.map(lambda a, b: a * b, "f16", model.graph.transpose(w, (1, 0)), s)
    x = model.input((1000, 1500), "f16", numpy.zeros((1000, 1500)))
    y = model.graph.map(lambda a, b: a + b, "f16", x.tensor, w)
    call = model.call(Node(y, (weights.T * scales).astype("float16")))
    call.execute(device, check=False)
    assert "mul.rn.f32" not in call.compile().ptx


def test_a_row_is_appended_to_a_cache_by_its_gemm(device):
    require(device, "sm_90a")
    model = Rearranger()
    cache, x, w = (model.input(shape) for shape in ((2, 5, 64), (1, 64), (128, 64)))
    row = model.view(model.linear(x, w, "f16"), (2, 1, 64))
    printed = model.call(model.join(1, cache, row)).execute(device)
    assert printed.count("  kernel ") == 1, printed
