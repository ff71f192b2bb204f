"""Ops that update an argument in place, and rows that share their parameters."""

import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.launches import Place
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

_AFFINE = """
#all = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>
!x = memref<ROWSx264xf16>
!signs = memref<ROWSx264xi1>
!row = memref<264xf32>
func.func @f(%scale: !row, %shift: !row, %x: !x, ARGUMENTS) {
  linalg.generic {indexing_maps = [#all, #column, #column, #all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %scale, %shift : !x, !row, !row) outs(RESULT, %signs : !x, !signs) {
  ^bb0(%a: f16, %s: f32, %t: f32, %old: f16, %sign: i1):
    %zero = arith.constant 0.0 : f32
    %wide = arith.extf %a : f16 to f32
    %scaled = arith.mulf %wide, %s : f32
    %sum = arith.addf %scaled, %t : f32
    %narrow = arith.truncf %sum : f32 to f16
    %positive = arith.cmpf ogt, %sum, %zero : f32
    linalg.yield %narrow, %positive : f16, i1
  }
  return
}"""


@pytest.mark.parametrize("in_place", [False, True], ids=["apart", "in-place"])
@pytest.mark.parametrize(
    ("rows", "declared", "misaligned"),
    [
        (64, "64", None),
        (65, "65", None),
        (67, "67", None),
        (66, "66", 0),
        (66, "66", 2),
        (66, "66", 3),
        (1, "?", None),
        (30, "?", None),
    ],
)
def test_a_thread_reads_parameters_once_for_several_rows(
    device, rows, declared, misaligned, in_place
):
    require(device, "sm_90a")
    scale, shift, x = integers(264, 0), integers(264, 1), integers((rows, 264), 2)
    source = _AFFINE.replace("ROWS", declared)
    source = source.replace("ARGUMENTS", "%y: !x, " * (not in_place) + "%signs: !signs")
    source = source.replace("RESULT", "%x" if in_place else "%y")
    places = {index: Place(x.shape) for index in range(2, 5 - in_place)}
    if misaligned is not None:
        places[misaligned] = Place(offset=1)
    y = x * scale + shift
    call = Call(source, [scale, shift, x], [y, y > 0], {"sm_count": 1}, places=places)
    assert "elements of 4 rows" in call.execute(device)


_UPDATE = """
!t = tensor<24x40xf32>
!m = memref<24x40xf32>
func.func @f(%step: !t, %x: !m, %y: !m) {
  %old = bufferization.to_tensor %x restrict writable : !m to !t
  %new = arith.addf %old, %step : !t
  BEFORE
  bufferization.materialize_in_destination %new in writable %x : (!t, !m) -> ()
  AFTER
  bufferization.materialize_in_destination %read in writable %y : (!t, !m) -> ()
  return
}"""
# No op fuses with this reader, which takes each element from another row.
_READ = """%square = tensor.extract_slice FIRST[0, 0] [24, 24] [1, 1]
      : !t to tensor<24x24xf32>
  %zeros = arith.constant dense<0.0> : !t
  %read = linalg.matmul ins(%square, SECOND : tensor<24x24xf32>, !t)
      outs(%zeros : !t) -> !t"""


@pytest.mark.parametrize("place", ["BEFORE", "AFTER"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("new", "new"), ("old", "new"), ("step", "old"), ("step", "new")],
)
def test_later_ops_read_the_old_and_the_new_value(device, first, second, place):
    require(device, "sm_90a")
    values = {"step": integers((24, 40), 0), "old": integers((24, 40), 1)}
    values["new"] = values["old"] + values["step"]
    read = _READ.replace("FIRST", f"%{first}").replace("SECOND", f"%{second}")
    source = _UPDATE.replace(place, read).replace("BEFORE", "").replace("AFTER", "")
    expected = [values["new"], values[first][:, :24] @ values[second]]
    # The check has no reference for `to_tensor`.
    Call(source, [values["step"], values["old"]], expected).execute(device, check=False)
