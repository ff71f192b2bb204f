"""Elementwise ops, transposes and reductions, compared exactly with NumPy."""

from dataclasses import replace
from functools import partial

import pytest

from tensorcore.tests.support.generators import functions
from tensorcore.tests.support.parallel import each_case


def cases():
    for chip in ("sm_75", "sm_90a"):
        for name, call in functions.calls():
            make = partial(replace, call, chip=chip)
            yield pytest.param(chip, make, id=f"{chip}-function-{name}")


test_the_result_is_exact = each_case(cases())
