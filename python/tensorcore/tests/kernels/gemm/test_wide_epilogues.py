"""Epilogues that read indices and neighbors, reduce, and store to given rows."""

from functools import partial

import numpy
import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators import wide_epilogues
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import each_case, each_device, require

CHIPS = ["sm_90a"] * 16 + ["sm_80"] * 4 + ["sm_75", "sm_61", "sm_61", "sm_120"]

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
test_the_results_are_exact = each_case(
    pytest.param(chip, partial(draw, seed, chip), id=f"{draw.__name__}-{chip}-{seed}")
    for draw in (wide_epilogues.written, wide_epilogues.in_linalg)
    for seed, chip in enumerate(CHIPS)
)


@each_device
@pytest.mark.parametrize(
    ("m", "width", "normalizes"), [(1, 64, False), (2, 16, False), (1, 64, True)]
)
def test_a_decoding_step_is_one_kernel(device, m, width, normalizes):
    require(device, "sm_90a")
    printed = wide_epilogues.decoding_step(m, width, normalizes, "sm_90a").execute(
        device
    )
    assert printed.count("as a sibling") == 2
    assert printed.count(" tile  ") == 1
    # The only other kernels copy the two caches, which are arguments.
    assert printed.count("  kernel  ") == 2


@each_device
@pytest.mark.parametrize("dims", [(0,), (1,), (0, 1)])
def test_statistics_start_in_the_epilogue(device, dims):
    require(device, "sm_90a")
    assert "in the epilogue" in wide_epilogues.statistic(dims, "sm_90a").execute(device)


_AMAX = """
!a = memref<150x32xf16>
!b = memref<328x32xf16>
!c = memref<150x328xf16>
func.func @f(%a: !a, %b: !b, %scale: memref<f32>, %c: !c, %top: memref<f32>) {
  tensorcore.gemm {transpose_b} ins(%a, %b : !a, !b) outs(%c : !c)
    amax(%top : memref<f32>) scale_c(%scale : memref<f32>) EPILOGUE
  return
}"""
_NEGATE = """epilogue {
  ^bb0(%sum: f32, %old: f16):
    %opposite = arith.negf %sum : f32
    tensorcore.yield %opposite : f32
}"""


@each_device
@pytest.mark.parametrize(("epilogue", "sign"), [("", 1), (_NEGATE, -1)], ids=["", "-"])
def test_amax_starts_in_the_epilogue(device, epilogue, sign):
    require(device, "sm_90a")
    a, b = integers((150, 32), 0), integers((328, 32), 1)
    y = sign * a.astype("float64") @ b.T
    call = Call(
        _AMAX.replace("EPILOGUE", epilogue),
        [a, b, numpy.array(2, "float32")],
        [2 * y, numpy.array(numpy.abs(y).max())],
        {"memory_gbps": 50},
    )
    assert "the epilogue reduces blocks" in call.execute(device)
