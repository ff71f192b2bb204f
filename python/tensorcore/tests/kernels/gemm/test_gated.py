"""Seeded random gated GEMMs, which take one kernel on chips that support it."""

from dataclasses import replace
from functools import partial

import pytest

from tensorcore.tests.support.generators import gated_gemms
from tensorcore.tests.support.parallel import each_case, each_device, require


def cases():
    for draw in (gated_gemms.in_linalg, gated_gemms.with_paired_b):
        for seed, chip in enumerate(["sm_90a"] * 14 + ["sm_75", "sm_90"]):
            make = partial(draw, seed, chip)
            yield pytest.param(chip, make, id=f"{chip}-{draw.__name__}-{seed}")


pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
test_the_result_is_exact = each_case(cases())


def test_most_are_one_kernel():
    calls = [gated_gemms.in_linalg(seed, "sm_90a") for seed in range(14)]
    paired = ["other half of a gate" in call.compile().explanation for call in calls]
    assert 7 <= sum(paired) < len(calls)


@each_device
@pytest.mark.parametrize("draw", [gated_gemms.in_linalg, gated_gemms.with_paired_b])
def test_with_no_workspace(device, draw):
    require(device, "sm_90a")
    calls = (draw(seed, "sm_90a") for seed in range(30))
    call = next(
        call
        for call in calls
        if "schedule" not in call.source
        and call.compile().explanation.count(" tile  ") == 1
    )
    replace(call, options=call.options | {"workspace_limit": 0}).execute(device)
