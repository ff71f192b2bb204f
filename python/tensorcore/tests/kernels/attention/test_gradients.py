"""Attention's gradients, compared with NumPy in float64."""

from dataclasses import replace
from functools import partial

import pytest

from tensorcore.tests.support.generators.attention_grads import NAMED, draw
from tensorcore.tests.support.parallel import each_case

SEEDS = {"sm_90a": 24, "sm_80": 10, "sm_86": 4, "sm_90": 2}


def cases():
    for chip, seeds in SEEDS.items():
        for name, a in NAMED.items() if chip in ("sm_80", "sm_90a") else ():
            make = partial(replace, a, chip=chip)
            yield pytest.param(chip, make, id=f"{chip}-{name}")
        for seed in range(seeds):
            make = partial(draw, seed, chip)
            yield pytest.param(chip, make, id=f"{chip}-random-{seed}")


test_the_gradients_are_within_their_bounds = each_case(cases())
