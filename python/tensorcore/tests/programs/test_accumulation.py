"""Gradients of weights and filters that accumulate into f32 in place."""

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.convolutions import square
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]


def _sizes(array):
    return "x".join(map(str, array.shape))


def count_launches_and_workspace(call):
    function = tensorcore.compile(call.source, device="sim", **call.options)
    given = zip(call.inputs, function._parameters, strict=True)
    arrays = [values.astype(wanted.dtype) for values, wanted in given]
    before = tensorcore.totals()["launches"]
    function(*arrays)
    return tensorcore.totals()["launches"] - before, function.workspace_size(*arrays)


_ACCUMULATE = """
!a = tensor<{a}xbf16>
!b = tensor<{b}xbf16>
!t = tensor<{c}xf32>
!m = memref<{c}xf32>
!product = tensor<{c}x{dtype}>
func.func @f(%a: !a, %b: !b, %grad: !m) {{
  %old = bufferization.to_tensor %grad restrict writable : !m to !t
  %empty = tensor.empty() : !product
  %product = {op} ins(%a, %b : !a, !b) outs(%empty : !product) -> !product
  {add}
  bufferization.materialize_in_destination %new in writable %grad : (!t, !m) -> ()
  return
}}"""
_ADD = {
    "f32": "%new = arith.addf %old, %product : !t",
    "bf16": """%wide = arith.extf %product : !product to !t
  %new = arith.addf %old, %wide : !t""",
}


def _weight_gradient():
    dy, x = integers((48, 72), 0), integers((48, 40), 1)
    return "tensorcore.gemm {transpose_a}", dy, x, dy.T @ x


def _filter_gradient():
    conv = square("conv_filter_grad", 2, 5, 32, 40, 3, 1, 1)
    op, values = f"tensorcore.{conv.op} {{geometry = {conv.geometry}}}", conv.values()
    return op, values["y"], values["x"], conv.accumulators()


@pytest.mark.parametrize("dtype", _ADD)
@pytest.mark.parametrize("make", [_weight_gradient, _filter_gradient])
def test_a_gradient_accumulates_in_one_kernel(device, make, dtype):
    require(device, "sm_90a")
    op, a, b, product = make()
    # These integers are exact in bf16.
    assert numpy.abs(product).max() <= 256
    old = integers(product.shape, 2)
    sizes = {"a": _sizes(a), "b": _sizes(b), "c": _sizes(old)}
    source = _ACCUMULATE.format(op=op, dtype=dtype, add=_ADD[dtype], **sizes)
    call = Call(source, [a, b, old], [old + product])
    printed = call.execute(device, check=False)
    assert count_launches_and_workspace(call) == (1, 0), printed
