"""Runs cases for every chip in parallel, on the simulator and on a GPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorcore.tests.support.calls import Call, devices, obstacle

CHIPS = devices()["sim"]["chips"]
# Each of these chips has its own main loop. The others differ from one only in limits.
LEADING_CHIPS = ("sm_75", "sm_80", "sm_90", "sm_90a")

each_device = pytest.mark.parametrize("device", ["sim", "cuda:0"])


def require(device, chip):
    if reason := obstacle(device, chip):
        pytest.skip(reason)


def each_case(cases):
    """Returns a test that runs each case on each device.

    A case is a `chip` and a function `make`, which returns a `Call` or an object whose
    `call` method does.
    """

    @pytest.mark.parametrize(("chip", "make"), list(cases))
    @each_device
    def test(started, device, chip, make):
        require(device, chip)
        started[device, make].result()

    return test


def _run(device, make):
    made = make()
    (made if isinstance(made, Call) else made.call()).execute(device)


@pytest.fixture(scope="module")
def started(request):
    """Starts all of the module's selected cases at once, and yields their futures."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    selected = [
        item.callspec.params
        for item in request.session.items
        if item.path == request.path and "started" in item.fixturenames
    ]
    yield {
        (case["device"], case["make"]): pool.submit(_run, case["device"], case["make"])
        for case in selected
        if not obstacle(case["device"], case["chip"])
    }
    pool.shutdown(cancel_futures=True)
