"""Softmaxes and their gradients on rows that outgrow the registers."""

import math

import numpy
import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.launches import Place
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

_MAPS = """
!x = tensor<ROWSxCOLUMNSxf32>
!row = tensor<ROWSxf32>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
"""

_SUMS = """
func.func @f(%x: !x) -> (!row, !row) {
  %lowest = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !row
  %0 = linalg.fill ins(%lowest : f32) outs(%empty : !row) -> !row
  %top = linalg.reduce { arith.maximumf } ins(%x : !x) outs(%0 : !row) dimensions = [1]
  %1 = linalg.fill ins(%zero : f32) outs(%empty : !row) -> !row
  %sum = linalg.generic {indexing_maps = [#all, #row, #row],
                         iterator_types = ["parallel", "reduction"]}
      ins(%x, %top : !x, !row) outs(%1 : !row) {
  ^bb0(%own: f32, %most: f32, %total: f32):
    %shifted = arith.subf %own, %most : f32
    %term = math.exp %shifted : f32
    %next = arith.addf %total, %term : f32
    linalg.yield %next : f32
  } -> !row
  return %top, %sum : !row, !row
}"""

_GRADIENT = """
func.func @f(%x: !x, %shift: !row, %labels: tensor<ROWSxi64>) -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.generic {indexing_maps = [#all, #row, #row, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %shift, %labels : !x, !row, tensor<ROWSxi64>) outs(%empty : !x) {
  ^bb0(%own: f32, %by: f32, %label: i64, %old: f32):
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i64
    %is = arith.cmpi eq, %column, %label : i64
    %shifted = arith.subf %own, %by : f32
    %picked = arith.select %is, %by, %shifted : f32
    linalg.yield %picked : f32
  } -> !x
  return %y : !x
}"""


_SOFTMAX = """
func.func @f(%x: !x) -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.softmax dimension(1) ins(%x : !x) outs(%empty : !x) -> !x
  return %y : !x
}"""


def _source(text, x):
    rows, columns = map(str, x.shape)
    return (_MAPS + text).replace("ROWS", rows).replace("COLUMNS", columns)


@pytest.mark.parametrize("columns", [9000, 9001, 32771])
def test_a_maximum_and_its_sum_share_one_read(device, columns):
    require(device, "sm_90a")
    # Longer rows share a kernel only if there are more of them.
    shape = columns // 700, columns
    x = numpy.random.default_rng(0).normal(0, 5, shape).astype("float32")
    x[0] = numpy.linspace(-300, 300, columns)
    x[1, :-1] = -math.inf
    x[2] = -math.inf
    x[3, 77] = math.nan
    x[4, 8000] = math.inf
    x[5] = numpy.finfo("float32").min
    with numpy.errstate(invalid="ignore"):
        top = x.max(1)
        sums = numpy.exp(x - top[:, None].astype("float64")).sum(1)

    def run(offset):
        places = {0: Place(offset=offset)}
        call = Call(_source(_SUMS, x), [x], [top, sums], {"sm_count": 2}, places=places)
        results, printed = call.run(device, check=False)
        assert "share one read" in printed
        return results

    aligned = run(0)
    numpy.testing.assert_array_equal(aligned[0], top)
    numpy.testing.assert_allclose(aligned[1], sums, rtol=2e-6)
    numpy.testing.assert_array_equal(run(1)[1], aligned[1])


@pytest.mark.parametrize(("columns", "offset"), [(32772, 0), (32772, 1), (32771, 0)])
def test_blocks_stay_within_long_rows(device, columns, offset):
    require(device, "sm_90a")
    x = numpy.random.default_rng(0).integers(-9, 9, (3, columns)).astype("float32")
    shift = numpy.array([20, 30, 40], "float32")
    labels = numpy.array([0, columns - 1, 2**32 + 5])
    is_label = numpy.arange(columns) == labels[:, None]
    expected = numpy.where(is_label, shift[:, None], x - shift[:, None])
    call = Call(
        _source(_GRADIENT, x),
        [x, shift, labels],
        [expected],
        {"sm_count": 2},
        places={3: Place(offset=offset)},
    )
    assert "elements of a row" in call.execute(device)


@pytest.mark.parametrize("offset", [0, 3])
def test_a_softmax_of_long_misaligned_rows(device, offset):
    require(device, "sm_90a")
    x = numpy.random.default_rng(0).normal(0, 3, (46, 32771)).astype("float32")
    powers = numpy.exp(x.astype("float64"))
    expected = powers / powers.sum(1, keepdims=True)
    places = {0: Place(offset=offset), 1: Place(offset=1)}
    call = Call(_source(_SOFTMAX, x), [x], [expected], {"sm_count": 2}, places=places)
    (result,), printed = call.run(device, check=False)
    assert "share one read" in printed
    numpy.testing.assert_allclose(result, expected, rtol=4e-6)
