"""Every chip's kernels, run by tc-run and compared exactly with NumPy.

The simulator and a GPU get the same cases. Select them by device, chip or name:
`-k sim`, `-k "cuda and sm_80"`, `-k "random and ping_pong"`.
"""

import json
import os
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy
import pytest

from tensorcore.tests.processes import tc_run
from tensorcore.tests.products import (
    GAPS,
    LAYOUTS,
    RAGGED,
    Product,
    capability,
    draw_legal,
    kinds,
)

DEVICES = {
    facts["device"]: facts
    for facts in json.loads(tc_run("--info", "--json").stdout)["devices"]
}
CHIPS = DEVICES["sim"]["chips"]
# Each brings a main loop of its own. Other chips differ from one of them in limits.
LEADING_CHIPS = ("sm_75", "sm_80", "sm_90", "sm_90a")

each_device = pytest.mark.parametrize("device", ["sim", "cuda:0"])


def obstacle(device, chip):
    """Why `device` cannot run the kernels for `chip`; empty if it can."""
    if device == "sim":
        return ""
    if "capability" not in DEVICES.get(device, {}):
        return "there is no GPU"
    gpu, needed = DEVICES[device]["capability"], capability(chip)
    runs = gpu == needed if chip.endswith("a") else gpu >= needed
    return "" if runs else f"an sm_{gpu} does not run {chip}"


def execute(product, device, check_gaps=True):
    """Asserts that the result is exact, and returns what tc-run printed."""
    seed = zlib.crc32(str(product).encode())
    flags = ["--device", device, "--chip", product.chip, "--seed", seed, "--explain"]
    # With one or two clusters, every block of the simulator takes several tiles.
    flags += ["--sm-count", 4 if "cluster = [4, 1]" in product.schedule else 2]
    # A .npy file holds no gaps, so only tc-run can see that they are untouched.
    if product.result_gap and check_gaps:
        flags.append("--check")
    with tempfile.TemporaryDirectory() as folder:
        source, a, b, c = (
            Path(folder, name) for name in ("gemm.mlir", "a.npy", "b.npy", "c.npy")
        )
        source.write_text(product.source())
        for path, operand in zip((a, b), product.operands(), strict=True):
            numpy.save(path, operand)
        done = tc_run(source, "--input", a, "--input", b, "--output", c, *flags)
        printed = done.stdout + done.stderr
        report = f"{product.source()}{' '.join(map(str, flags))}\n{printed}"
        assert done.returncode == 0, report
        numpy.testing.assert_array_equal(
            numpy.load(c).astype("float32"), product.expected(), report, strict=True
        )
    return printed


def known_faults(chip):
    """Names and products of the kinds that break kernel compilers."""
    leading = chip in LEADING_CHIPS
    turn = CHIPS.index(chip)
    for index, shape in enumerate(RAGGED if leading else RAGGED[:1]):
        layout = LAYOUTS[(index + turn) % len(LAYOUTS)]
        yield "ragged-{}x{}x{}".format(*shape), Product(*shape, layout)
    # K is long enough for sums that bf16 has to round.
    yield "rounding", Product(72, 40, 2056, LAYOUTS[turn % 4], "bf16", "bf16")
    if not leading:
        return

    for n, gap in GAPS[:3]:
        yield f"gaps-{n}+{gap}", Product(16, n, 16, operand_gap=24, result_gap=gap)

    # Six tiles on two SMs, so that tiles also start in the middle of the ring.
    stages = 2 if chip == "sm_75" else 3
    for k in (32 * stages + step for step in (-32, -1, 0, 1, 33)):
        roles = "unified"
        if chip == "sm_90a":
            roles = "ping_pong" if k % 2 else "cooperative"
        schedule = f"tile = [64, 64, 32], stages = {stages}, roles = {roles}"
        yield f"ring-{k}", Product(136, 72, k, schedule=schedule)

    if chip == "sm_90a":
        for n in (8, 24, 136):
            for layout, result in [("NT", "f16"), ("NN", "f32")]:
                product = Product(150, 300, 136, layout, "f16", result)
                schedule = f"tile = [128, {n}, 64]"
                yield f"tile-n-{n}-{layout}", replace(product, schedule=schedule)


def cases():
    """Each is a chip and a function that gives the product, as drawing takes time."""
    for chip in CHIPS:
        for name, product in known_faults(chip):
            make = partial(replace, product, chip=chip)
            yield pytest.param(chip, make, id=f"{chip}-{name}")
        for kind in kinds(chip):
            name = "-".join(str(pin).replace(" ", "") for pin in kind.values())
            for seed in range(4 if chip in ("sm_75", "sm_80") else 1):
                make = partial(draw_legal, seed, chip, kind, tiles=(1, 2, 3, 3, 5))
                yield pytest.param(chip, make, id=f"{chip}-random-{name}-{seed}")


@pytest.fixture(scope="module")
def started(request):
    """Starts every selected case, so that they run in parallel."""

    def run(device, make):
        execute(make(), device)

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    selected = [
        item.callspec.params
        for item in request.session.items
        if getattr(item, "function", None) is test_the_result_is_exact
    ]
    yield {
        (case["device"], case["make"]): pool.submit(run, case["device"], case["make"])
        for case in selected
        if not obstacle(case["device"], case["chip"])
    }
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize(("chip", "make"), list(cases()))
@each_device
def test_the_result_is_exact(started, device, chip, make):
    if reason := obstacle(device, chip):
        pytest.skip(reason)
    started[device, make].result()


@each_device
def test_bf16_on_sm_75_is_a_stated_fallback(device):
    if reason := obstacle(device, "sm_75"):
        pytest.skip(reason)
    printed = execute(Product(70, 40, 50, dtype="bf16", chip="sm_75"), device)
    assert "falling back to fma" in printed


@pytest.mark.parametrize("far", ["operand_gap", "result_gap"])
@each_device
def test_offsets_past_2_to_the_31(device, far):
    # On this chip the kernel computes every address; TMA would do that for it.
    chip = "sm_80"
    if reason := obstacle(device, chip):
        pytest.skip(reason)
    # One matrix spans 4 GiB, on the host and again on the device.
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 14 << 30:
        pytest.skip("the host has less than 14 GiB of memory")
    product = Product(3, 1, 64, result="f16", chip=chip, **{far: 2**30})
    execute(product, device, check_gaps=False)
