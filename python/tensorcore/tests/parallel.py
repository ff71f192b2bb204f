"""Running cases for every chip, on the simulator and on a GPU, in parallel."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorcore.tests.calls import Call, devices, obstacle

CHIPS = devices()["sim"]["chips"]
# Each brings a main loop of its own. Other chips differ from one of them in limits.
LEADING_CHIPS = ("sm_75", "sm_80", "sm_90", "sm_90a")

each_device = pytest.mark.parametrize("device", ["sim", "cuda:0"])


def require(device, chip):
    if reason := obstacle(device, chip):
        pytest.skip(reason)


def start(request, test):
    """A fixture's body, which starts every selected case of `test`.

    Its parameters are `device`, `chip` and `make`, which gives a call or what has one.
    """

    def run(device, make):
        made = make()
        (made if isinstance(made, Call) else made.call()).execute(device)

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    selected = [
        item.callspec.params
        for item in request.session.items
        if getattr(item, "function", None) is test
    ]
    yield {
        (case["device"], case["make"]): pool.submit(run, case["device"], case["make"])
        for case in selected
        if not obstacle(case["device"], case["chip"])
    }
    pool.shutdown(cancel_futures=True)
