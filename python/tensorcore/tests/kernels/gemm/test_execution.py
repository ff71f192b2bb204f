"""GEMMs on every chip, compared exactly with NumPy.

The simulator and a GPU get the same cases. Select them by device, chip or name: `-k
sim`, `-k "cuda and sm_80"`, `-k "random and ping_pong"`.
"""

import os
from dataclasses import replace
from functools import partial

import numpy
import pytest

from tensorcore.tests.support.generators.gemms import (
    GAPS,
    LAYOUTS,
    RAGGED,
    Gemm,
    awkward_calls,
    rarer_calls,
)
from tensorcore.tests.support.generators.random_gemms import draw_legal, kinds
from tensorcore.tests.support.parallel import (
    CHIPS,
    LEADING_CHIPS,
    each_case,
    each_device,
    require,
)


def known_faults(chip):
    """Yields named GEMMs of the kinds that often break kernel compilers."""
    leading = chip in LEADING_CHIPS
    rotation = CHIPS.index(chip)
    for index, shape in enumerate(RAGGED if leading else RAGGED[:1]):
        layout = LAYOUTS[(index + rotation) % len(LAYOUTS)]
        yield "ragged-{}x{}x{}".format(*shape), Gemm(*shape, layout)
    # K is long enough for results that bf16 has to round.
    yield "rounding", Gemm(72, 40, 2056, LAYOUTS[rotation % 4], "bf16", "bf16")
    yield from awkward_calls()
    if not leading:
        return

    yield from rarer_calls()

    for n, gap in GAPS[:3]:
        yield f"gaps-{n}+{gap}", Gemm(16, n, 16, operand_gap=24, result_gap=gap)

    # Six tiles run on two SMs, so some tiles start at a later stage of the pipeline.
    stages = 2 if chip == "sm_75" else 3
    for k in (32 * stages + step for step in (-32, -1, 0, 1, 33)):
        roles = "unified"
        if chip == "sm_90a":
            roles = "ping_pong" if k % 2 else "cooperative"
        schedule = f"tile = [64, 64, 32], stages = {stages}, roles = {roles}"
        yield f"pipeline-{k}", Gemm(136, 72, k, schedule=schedule)

    if chip == "sm_90a":
        for n in (8, 24, 136):
            for layout, result in [("NT", "f16"), ("NN", "f32")]:
                gemm = Gemm(150, 300, 136, layout, "f16", result)
                schedule = f"tile = [128, {n}, 64]"
                yield f"tile-n-{n}-{layout}", replace(gemm, schedule=schedule)


def cases():
    """Yields chips with functions that make the calls, since drawing a GEMM is slow."""
    for chip in CHIPS:
        for name, gemm in known_faults(chip):
            make = partial(replace, gemm, chip=chip)
            yield pytest.param(chip, make, id=f"{chip}-{name}")
        for kind in kinds(chip):
            name = "-".join(str(pin).replace(" ", "") for pin in kind.values())
            for seed in range(4 if chip in ("sm_75", "sm_80") else 1):
                make = partial(draw_legal, seed, chip, kind, tiles=(1, 2, 3, 3, 5))
                yield pytest.param(chip, make, id=f"{chip}-random-{name}-{seed}")
                if chip in LEADING_CHIPS:
                    make = partial(
                        draw_legal, seed, chip, kind, (1, 2, 3), general=True
                    )
                    yield pytest.param(chip, make, id=f"{chip}-general-{name}-{seed}")


test_the_result_is_exact = each_case(cases())


@each_device
def test_bf16_on_sm_75_is_a_stated_fallback(device):
    require(device, "sm_75")
    printed = Gemm(70, 40, 50, dtype="bf16", chip="sm_75").call().execute(device)
    assert "falling back to fma" in printed


@each_device
def test_misaligned_operands_keep_the_fast_instruction(device):
    require(device, "sm_90a")
    printed = Gemm(70, 40, 64, operand_gap=1).call().execute(device)
    assert "wgmma, the fastest" in printed
    assert "repacked first, as its rows are not" in printed


@each_device
def test_relu_sees_the_total_of_the_split_k_partials(device):
    require(device, "sm_90a")
    call = Gemm(8, 8, 256, schedule="split_k = 2", bias_and_relu=True).call()
    ones = numpy.ones((8, 256), "float32")
    cancelling = ones * numpy.repeat([1, -1], 128)
    inputs = [cancelling, ones, ones[0, :8]]
    replace(call, inputs=inputs, expected=[ones[:, :8]]).execute(device)


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@each_device
def test_a_batch_past_the_grid_limit(device, chip):
    require(device, chip)
    # A simulated tile takes milliseconds, and the simulator's grid has no limit.
    batch = (700 if device == "sim" else 65536,)
    Gemm(1, 1, 1, batches=(batch, batch), chip=chip).call().execute(device)


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("dtype", ["f16", "f32", "f8E4M3FN"])
@each_device
def test_batch_invariant_rows_have_the_same_bits_for_any_m(device, dtype, chip):
    require(device, chip)
    n, k = (40, 1024) if device == "sim" else (1024, 4096)
    rng = numpy.random.default_rng(0)
    a, b = (rng.normal(size=(rows, k)).astype("float32") for rows in (300, n))
    options = (("batch_invariant", True), ("sm_count", 132))
    rows = []
    for m, dynamic in [(1, ""), (300, ""), (9, "m"), (300, "m")]:
        gemm = Gemm(m, n, k, dtype=dtype, dynamic=dynamic, chip=chip)
        call = replace(gemm, options=options).call()
        rows.append(replace(call, inputs=[a[:m], b]).run(device)[0][0][0])
    assert all(numpy.array_equal(row, rows[0]) for row in rows)


@each_device
def test_dynamic_m_takes_few_variants(device):
    require(device, "sm_90a")
    for m in (1, 8, 9, 64, 65, 200):
        gemm = Gemm(m, 264, 520, dynamic="m", options=(("sm_count", 132),))
        printed = gemm.call().execute(device)
        assert 1 <= printed.count("\n  tile ") <= 8


def test_a_laptop_of_24_sms():
    card = {"sm_count": 24, "l2_kib": 32768, "clock_mhz": 2100, "memory_gbps": 256}
    gemm = Gemm(8, 256, 4096, chip="sm_89", options=tuple(card.items()))
    printed = gemm.call().execute("sim")
    assert "on 24 SMs" in printed
    assert "\n  split " in printed


@pytest.mark.parametrize("far", ["operand_gap", "result_gap"])
@each_device
def test_offsets_past_2_to_the_31(device, far):
    # sm_80 has no TMA, so the kernel computes every address itself.
    chip = "sm_80"
    require(device, chip)
    # One matrix spans 4 GiB, on the host and again on the device.
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 14 << 30:
        pytest.skip("the host has less than 14 GiB of memory")
    gemm = Gemm(3, 1, 64, result="f16", chip=chip, **{far: 2**30})
    gemm.call().execute(device, check=False)
