"""The kernels of a decoding step: early loads, reducers and recomputed rows."""

from dataclasses import replace
from functools import partial

import numpy
import pytest

from tensorcore.tests.support.generators import few_rows
from tensorcore.tests.support.generators.gemms import Gemm
from tensorcore.tests.support.generators.graphs import Model
from tensorcore.tests.support.parallel import each_case, each_device, require

CHAIN_CHIPS = ["sm_90a"] * 14 + ["sm_90", "sm_120", "sm_80", "sm_80", "sm_75", "sm_61"]


def cases():
    for seed, chip in enumerate(CHAIN_CHIPS):
        yield pytest.param(
            chip, partial(few_rows.chain, seed, chip), id=f"{chip}-{seed}"
        )
    for name, m, pins in (
        ("swapped", 100, "swap = true, tile = [64, 104, 64], cluster = [4, 1]"),
        ("short", 66, "swap = false, tile = [128, 40, 64], cluster = [1, 2]"),
        ("panels", 20, "swap = false, tile = [64, 24, 128], cluster = [1, 4]"),
    ):
        pins += ", stages = 3"
        gemm = Gemm(m, 500, 700, schedule=pins, options=(("sm_count", 5),))
        yield pytest.param("sm_90a", lambda gemm=gemm: gemm, id=f"uneven-{name}")
    for pins in (
        "split_k = 3, reducer = cluster",
        "split_k = 3, reducer = last_block",
        "stream_k = 4, reducer = last_block",
    ):
        make = partial(few_rows.split_gate, pins, "sm_90a")
        yield pytest.param("sm_90a", make, id=f"gate-{pins.replace(' ', '')}")
    # A warp past the last row must not read the old element that another one stores.
    # In these cases the simulator lets different blocks finish one tile's warps.
    staged = "tile = [64, 32, 64], warps = [4, 1]"
    direct = "instruction = fma, tile = [32, 48, 32], warps = [2, 2]"
    for name, sizes, offset, pins in (
        ("aligned", (161, 320, 400), 0, staged),
        ("offset", (161, 320, 400), 1, staged),
        ("odd", (33, 321, 120), 0, direct),
    ):
        pins += ", split_k = 2, reducer = last_block"
        gemm = Gemm(*sizes, schedule=pins, beta=2, offsets=(0, 0, offset))
        yield pytest.param("sm_80", lambda gemm=gemm: gemm, id=f"in-place-{name}")


pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
test_the_results_are_exact = each_case(cases())


def test_the_chains_reach_every_kind_of_kernel():
    calls = (few_rows.chain(seed, chip) for seed, chip in enumerate(CHAIN_CHIPS))
    printed = "".join(call.compile().explanation for call in calls)
    for phrase in ("each block recomputes", "the last block", "a cluster"):
        assert phrase in printed


@each_device
@pytest.mark.parametrize("chip", ["sm_90a", "sm_90", "sm_80"])
def test_every_reducer_gives_the_same_bits(device, chip):
    require(device, chip)
    rng = numpy.random.default_rng(0)
    a, b = (rng.normal(size=(rows, 1000)).astype("float32") for rows in (19, 70))
    results = []
    for reducer in few_rows.reducers(chip):
        pins = f"tile = [64, 32, 64], split_k = 5, reducer = {reducer}"
        call = Gemm(19, 70, 1000, schedule=pins, chip=chip).call()
        (result,), printed = replace(call, inputs=[a, b]).run(device)
        assert ("second kernel" in printed) == (reducer == "kernel")
        results.append(result)
    exact = a.astype("float16").astype("float64") @ b.astype("float16").T
    numpy.testing.assert_allclose(results[0], exact, atol=1e-3)
    assert all(result.tobytes() == results[0].tobytes() for result in results)


@each_device
@pytest.mark.parametrize("schedule", ["swap = true", "swap = false"])
def test_weights_that_the_function_computes_are_waited_for(device, schedule):
    require(device, "sm_90a")
    model = Model()
    x, w, others = (model.input(shape) for shape in ((1, 64), (64, 64), (64, 64)))
    first = few_rows.multiply(model, x, w, schedule, "f16")
    x = model.map(lambda a: a.to("f32").apply("arith.remf", 3), "f16", first)
    made = few_rows.multiply(model, w, others, dtype="f16")
    model.call(few_rows.multiply(model, x, made, schedule)).execute(device, check=False)


@each_device
@pytest.mark.parametrize("schedule", ["swap = true", "swap = false"])
def test_the_epilogue_may_read_what_the_rows_compute(device, schedule):
    require(device, "sm_90a")
    model = Model()
    x = model.input((2, 256))
    top = model.reduce("max", model.cast(x, "f32"), -9)
    a = model.map(lambda a, t: a.to("f32") - t, "f16", x, top)
    y = few_rows.multiply(model, a, model.input((72, 256)), schedule)
    call = model.call(model.map(lambda s, t: s * t, "f32", y, top))
    assert "each block recomputes" in call.execute(device, check=False)


@each_device
@pytest.mark.parametrize("chip", ["sm_90a", "sm_80"])
@pytest.mark.parametrize("precision", ["medium", "high", "fast"])
def test_a_norm_in_f32_keeps_the_precision_of_its_gemm(device, chip, precision):
    require(device, chip)
    model = Model()
    a = few_rows.normalize(model, model.input((2, 256), "f32"), "f32")
    y = few_rows.multiply(model, a, model.input((72, 256), "f32"))
    model.call(y, chip=chip, options={"precision": precision}).execute(device)


@each_device
@pytest.mark.parametrize("chip", ["sm_90a", "sm_80"])
def test_layers_share_counters_that_are_cleared_once(device, chip):
    require(device, chip)
    model, pins = Model(), "tile = [64, 32, 64], split_k = 3, reducer = last_block"
    x = model.input((3, 192))
    for _ in range(3):
        y = few_rows.multiply(model, x, model.input((192, 192)), pins)
        x = model.map(lambda a: a.apply("arith.remf", 3), "f16", y)
    # The simulator's fresh memory has every bit set, which no count survives.
    model.call(x, chip=chip).execute(device, check=False)
