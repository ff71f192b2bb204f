"""Seeded random products and convolutions of every type, compared exactly.

The simulator and a GPU get the same cases, as in `test_execution`.
"""

from functools import partial

import pytest

from tensorcore.tests import convolutions
from tensorcore.tests.parallel import each_device, require, start
from tensorcore.tests.precisions import draw_typed

_DENSE = ("f64", "split", "tf32", "rounded", "int", "fp8", "fp8-fast")
_SPARSE = ("half", "brain", "int")
# For each chip that brings instructions of its own: the seeds, and the sparse kinds.
_CHIPS = {
    "sm_70": (1, ()),
    "sm_75": (1, ()),
    "sm_80": (2, _SPARSE),
    "sm_89": (1, (*_SPARSE, "fp8")),
    "sm_90": (1, (*_SPARSE, "fp8")),
    "sm_90a": (4, (*_SPARSE, "fp8", "fp8-fast")),
}


def cases():
    for chip, (seeds, sparse) in _CHIPS.items():
        forms = {
            "plain": _DENSE,
            "scaled": ("fp8", "fp8-fast", "int"),
            "sparse": sparse,
        }
        for seed in range(seeds):
            for form, kinds in forms.items():
                for kind in kinds:
                    make = partial(draw_typed, seed, chip, kind, form)
                    yield pytest.param(chip, make, id=f"{chip}-{form}-{kind}-{seed}")
        for op in convolutions.ROLES if chip in ("sm_80", "sm_90a") else ():
            for kind in _DENSE[:-1]:
                for seed in range(seeds // 2):
                    make = partial(convolutions.draw_legal, seed, op, chip, kind=kind)
                    yield pytest.param(chip, make, id=f"{chip}-{op}-{kind}-{seed}")
    for kind in _DENSE[:-1]:
        make = partial(convolutions.draw_legal, 0, "conv", "sm_90a", True, kind)
        yield pytest.param("sm_90a", make, id=f"sm_90a-depthwise-{kind}")


@pytest.fixture(scope="module")
def started(request):
    yield from start(request, test_the_result_is_exact)


@pytest.mark.parametrize(("chip", "make"), list(cases()))
@each_device
def test_the_result_is_exact(started, device, chip, make):
    require(device, chip)
    started[device, make].result()
