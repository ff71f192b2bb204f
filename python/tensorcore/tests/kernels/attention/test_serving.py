"""Packed sequences, pages, 8-bit caches, sinks and MLA, against NumPy in float64."""

from dataclasses import replace
from functools import partial

import pytest

from tensorcore.tests.support.generators.serving import draw, named
from tensorcore.tests.support.parallel import each_case

SEEDS = {"sm_90a": 24, "sm_80": 8, "sm_89": 2, "sm_75": 2, "sm_70": 2}


def cases():
    for chip, seeds in SEEDS.items():
        for name, a in named() if chip in ("sm_80", "sm_90a") else ():
            yield pytest.param(
                chip, partial(replace, a, chip=chip), id=f"{chip}-{name}"
            )
        for seed in range(seeds):
            make = partial(draw, seed, chip)
            yield pytest.param(chip, make, id=f"{chip}-random-{seed}")


test_the_result_is_within_its_bound = each_case(cases())
