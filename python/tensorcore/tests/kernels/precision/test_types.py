"""Seeded random GEMMs and convolutions of every type, compared exactly.

The simulator and a GPU get the same cases.
"""

from functools import partial

import pytest

from tensorcore.tests.support.generators import convolutions
from tensorcore.tests.support.generators.typed_gemms import DENSE, draw_typed, forms
from tensorcore.tests.support.parallel import each_case

# The number of seeds for each chip that has instructions of its own.
_SEEDS = {"sm_70": 1, "sm_75": 1, "sm_80": 2, "sm_89": 1, "sm_90": 1, "sm_90a": 4}


def cases():
    for chip, seeds in _SEEDS.items():
        for seed in range(seeds):
            for form, kind in forms(chip):
                make = partial(draw_typed, seed, chip, kind, form)
                yield pytest.param(chip, make, id=f"{chip}-{form}-{kind}-{seed}")
        for op in convolutions.ROLES if chip in ("sm_80", "sm_90a") else ():
            for kind in DENSE[:-1]:
                for seed in range(seeds // 2):
                    make = partial(convolutions.draw_legal, seed, op, chip, kind=kind)
                    yield pytest.param(chip, make, id=f"{chip}-{op}-{kind}-{seed}")
    for kind in DENSE[:-1]:
        make = partial(convolutions.draw_legal, 0, "conv", "sm_90a", True, kind)
        yield pytest.param("sm_90a", make, id=f"sm_90a-depthwise-{kind}")


test_the_result_is_exact = each_case(cases())
