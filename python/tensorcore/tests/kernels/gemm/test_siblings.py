"""Seeded random GEMMs that share their input, and so may share a launch."""

from functools import partial

import pytest

from tensorcore.tests.support.generators import sibling_gemms
from tensorcore.tests.support.parallel import each_case

CHIPS = ["sm_90a"] * 14 + ["sm_90", "sm_120", "sm_80"]

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
test_the_results_are_exact = each_case(
    pytest.param(chip, partial(sibling_gemms.draw, seed, chip), id=f"{chip}-{seed}")
    for seed, chip in enumerate(CHIPS)
)


def test_most_are_one_launch():
    calls = [sibling_gemms.draw(seed, "sm_90a") for seed in range(6)]
    assert sum("as a sibling" in call.compile().explanation for call in calls) >= 5
