"""Ops that pick one element of each row, and the GEMMs of a backward pass."""

import math
import re

import numpy
import pytest

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]

_ONE_HOT = """
#row = affine_map<(m, n) -> (m)>
!labels = tensor<COUNTxINTEGER>
!t = tensor<COUNTxf32>
func.func @f(%labels: !labels, %factors: !t, %start: !t,
             %classes: tensor<1001xf32>) -> !t {
  %sums = linalg.generic {
      indexing_maps = [#row, #row, affine_map<(m, n) -> (n)>, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%labels, %factors, %classes : !labels, !t, tensor<1001xf32>)
      outs(%start : !t) {
  ^bb0(%label: INTEGER, %factor: f32, %unused: f32, %sum: f32):
    %hit = arith.constant -1.0 : f32
    %miss = arith.constant MISS : f32
    %n = linalg.index 1 : index
    %class = arith.index_cast %n : index to INTEGER
    %same = arith.cmpi eq, %label, %class : INTEGER
    %weight = arith.select %same, %hit, %miss : f32
    %term = arith.mulf %weight, %factor : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !t
  return %sums : !t
}"""


@pytest.mark.parametrize("miss", [0.0, -0.5])
@pytest.mark.parametrize("bits", [8, 32, 64])
def test_a_one_hot_sum_takes_any_label_and_factor(device, bits, miss):
    require(device, "sm_90a")
    dtype = f"int{bits}"
    labels = [0, 5, 1000, 1001, -1, -100, 2**31 - 1, -(2**31), 2**32 + 5, -(2**63)]
    labels, factors = (
        grid.ravel()
        for grid in numpy.meshgrid(labels, [3, 0, math.inf, -math.inf, math.nan])
    )
    labels, start = labels.astype(dtype), integers(len(labels))
    # The classes wrap in 8 bits, so a label meets several.
    weights = numpy.where(labels[:, None] == numpy.arange(1001).astype(dtype), -1, miss)
    with numpy.errstate(invalid="ignore"):
        sums = start + (weights * factors[:, None]).sum(1)
    source = _ONE_HOT.replace("COUNT", str(len(labels))).replace("MISS", str(miss))
    inputs = [labels, factors.astype("float32"), start, integers(1001)]
    printed = Call(source.replace("INTEGER", f"i{bits}"), inputs, [sums]).execute(
        device
    )
    assert ("reduction over 1001" in printed) == (bits == 8), printed


@pytest.mark.parametrize("is_reshaped", [False, True], ids=["matrix", "reshaped"])
def test_a_temporary_with_odd_rows_is_not_repacked(device, is_reshaped):
    require(device, "sm_90a")
    model = Model()
    logits = model.input((2, 24, 1001) if is_reshaped else (48, 1001))
    top = model.reduce("max", logits, -9)
    gradient = model.map(lambda a, t: a - t, "f16", logits, top)
    if is_reshaped:
        gradient = model.reshape(gradient, [[0, 1], [2]], (48, 1001))
    dx = model.einsum("mv,vk->mk", gradient, model.input((1001, 32)))
    dw = model.einsum("mv,mk->vk", gradient, model.input((48, 32)))
    call = model.call(dx, dw)
    printed = call.execute(device)
    assert "rows of 1001 elements start at multiples of 16 bytes" in printed
    # Only the two arguments have copies, for the case that they are misaligned.
    assert sorted(re.findall(r"repack +elementwise over (\w+)", printed)) == [
        "1536",
        "32032",
    ]


def test_a_gate_s_gradient_is_one_gemm_with_two_results(device):
    require(device, "sm_90a")
    model = Model()
    gate, up, x = model.input((40, 64)), model.input((40, 64)), model.input((40, 16))
    dh = model.linear(model.input((40, 8)), model.input((64, 8)), "f16")
    # Autograd puts the GEMM that reads one gradient before the op of the other.
    d_up = model.map(lambda d, g: d * g.apply("max", 0), "f16", dh, gate)
    dw_up = model.einsum("mn,mk->nk", d_up, x)
    d_gate = model.map(lambda d, u: d * u, "f16", dh, up)
    dw_gate = model.einsum("mn,mk->nk", d_gate, x)
    printed = model.call(dw_up, dw_gate).execute(device)
    assert "  kernel  " not in printed, printed
