"""Types and ops that front ends write, against NumPy."""

from functools import partial

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tensorcore
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import each_case, each_device, require


def codes(shape, seed):
    return numpy.random.default_rng(seed).integers(-128, 128, shape, dtype="i1")


def quantized_matmul():
    a, b = codes((40, 96), 0), codes((96, 24), 1)
    source = """
!c = tensor<40x24xi32>
func.func @f(%a: tensor<40x96xi8>, %b: tensor<96x24xi8>, %za: i32) -> !c {
  %zb = arith.constant -7 : i32
  %one = arith.constant dense<1> : !c
  %y = linalg.quantized_matmul
      ins(%a, %b, %za, %zb : tensor<40x96xi8>, tensor<96x24xi8>, i32, i32)
      outs(%one : !c) -> !c
  return %y : !c
}"""
    expected = (a.astype("i4") - 100) @ (b.astype("i4") + 7) + 1
    return Call(source, [a, b, numpy.int32(100)], [expected])


def quantized_conv():
    """The image is padded with its zero point."""
    x, w = codes((2, 7, 7, 16), 0), codes((3, 3, 16, 24), 1)
    source = """
!y = tensor<2x4x4x24xi32>
func.func @f(%x: tensor<2x7x7x16xi8>, %w: tensor<3x3x16x24xi8>) -> !y {
  %code = arith.constant 9 : i8
  %zx = arith.constant 9 : i32
  %zw = arith.constant -3 : i32
  %zero = arith.constant dense<0> : !y
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %v: index, %c: index):
    tensor.yield %code : i8
  } : tensor<2x7x7x16xi8> to tensor<2x9x9x16xi8>
  %y = linalg.conv_2d_nhwc_hwcf_q {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %w, %zx, %zw : tensor<2x9x9x16xi8>, tensor<3x3x16x24xi8>, i32, i32)
      outs(%zero : !y) -> !y
  return %y : !y
}"""
    padded = numpy.pad(x.astype("i4") - 9, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    expected = numpy.einsum("nhwcrs,rscf->nhwf", windows, w.astype("i4") + 3)
    return Call(source, [x, w], [expected])


def complex_matmul():
    a, b = (
        (integers(shape, 0) + 1j * integers(shape, 1)).astype("c8")
        for shape in [(24, 40), (40, 16)]
    )
    source = """
!c = tensor<24x16xcomplex<f32>>
func.func @f(%a: tensor<24x40xcomplex<f32>>, %b: tensor<40x16xcomplex<f32>>) -> !c {
  %zero = arith.constant dense<(0.0, 0.0)> : !c
  %y = linalg.matmul
      ins(%a, %b : tensor<24x40xcomplex<f32>>, tensor<40x16xcomplex<f32>>)
      outs(%zero : !c) -> !c
  %z = linalg.map ins(%y : !c) outs(%zero : !c) (%x: complex<f32>, %o: complex<f32>) {
    %conjugate = complex.conj %x : complex<f32>
    linalg.yield %conjugate : complex<f32>
  }
  return %z : !c
}"""
    return Call(source, [a, b], [(a @ b).conj()])


def pack():
    x = integers((13, 20), 0)
    source = """
!tiles = tensor<3x4x4x8xf32>
func.func @f(%x: tensor<13x20xf32>) -> (!tiles, tensor<13x20xf32>) {
  %fill = arith.constant 9.0 : f32
  %empty = tensor.empty() : !tiles
  %y = linalg.pack %x padding_value(%fill : f32) outer_dims_perm = [1, 0]
      inner_dims_pos = [0, 1] inner_tiles = [4, 8] into %empty
      : tensor<13x20xf32> -> !tiles
  %negated = arith.negf %y : !tiles
  %z = linalg.unpack %negated outer_dims_perm = [1, 0]
      inner_dims_pos = [0, 1] inner_tiles = [4, 8] into %x
      : !tiles -> tensor<13x20xf32>
  return %y, %z : !tiles, tensor<13x20xf32>
}"""
    padded = numpy.pad(x, [(0, 3), (0, 4)], constant_values=9)
    return Call(source, [x], [padded.reshape(4, 4, 3, 8).transpose(2, 0, 1, 3), -x])


def narrow_integers():
    """Sums of i4 wrap around, and pass through tensors of index."""
    source = """
func.func @f(%x: tensor<4xi32>) -> (tensor<4xf16>, tensor<4xi64>) {
  %codes = arith.constant dense<[0, 3, 8, 15]> : tensor<4xi4>
  %narrow = arith.trunci %x : tensor<4xi32> to tensor<4xi4>
  %sum = arith.addi %codes, %narrow : tensor<4xi4>
  %unsigned = arith.uitofp %sum : tensor<4xi4> to tensor<4xf16>
  %index = arith.index_cast %sum : tensor<4xi4> to tensor<4xindex>
  %signed = arith.index_cast %index : tensor<4xindex> to tensor<4xi64>
  return %unsigned, %signed : tensor<4xf16>, tensor<4xi64>
}"""
    expected = [numpy.array([1, 8, 7, 1], "f2"), numpy.array([1, -8, 7, 1])]
    return Call(source, [numpy.array([17, 5, -1, 2], "i4")], expected)


def unsigned(bits):
    x = numpy.array([0, 7, 2**bits - 2, 2 ** (bits - 1)], f"uint{bits}")
    source = f"""
!u = tensor<4xui{bits}>
!i = tensor<4xi{bits}>
func.func @f(%x: !u) -> !u {{
  %three = arith.constant dense<3> : !i
  %signless = builtin.unrealized_conversion_cast %x : !u to !i
  %third = arith.divui %signless, %three : !i
  %y = builtin.unrealized_conversion_cast %third : !i to !u
  return %y : !u
}}"""
    return Call(source, [x], [x // 3])


def tosa():
    a, b = integers((2, 24, 32), 0), integers((2, 32, 16), 1)
    source = """
func.func @f(%a: tensor<2x24x32xf32>, %b: tensor<2x32x16xf32>) -> tensor<2x24xi32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.matmul %a, %b, %zero, %zero
      : (tensor<2x24x32xf32>, tensor<2x32x16xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<2x24x16xf32>
  %z = tosa.argmax %y {axis = 2 : i32} : (tensor<2x24x16xf32>) -> tensor<2x24xi32>
  return %z : tensor<2x24xi32>
}"""
    return Call(source, [a, b], [(a @ b).argmax(2)])


def byte_float_from_a_scalar():
    source = """
func.func @f(%x: f32, %c: memref<64xf32>) {
  %narrow = arith.truncf %x : f32 to f8E5M2
  %wide = arith.extf %narrow : f8E5M2 to f32
  linalg.fill ins(%wide : f32) outs(%c : memref<64xf32>)
  return
}"""
    return Call(source, [numpy.float32(1.7)], [numpy.full(64, 1.75)])


MMA_CASES = {
    "quantized-matmul": quantized_matmul,
    "quantized-conv": quantized_conv,
    "complex-matmul": complex_matmul,
    "tosa": tosa,
}
CASES = MMA_CASES | {
    "pack": pack,
    "narrow-integers": narrow_integers,
    "byte-float-from-a-scalar": byte_float_from_a_scalar,
    **{f"ui{bits}": partial(unsigned, bits) for bits in (16, 32, 64)},
}

test_program = each_case(
    pytest.param("sm_90a", make, id=name) for name, make in CASES.items()
)


@pytest.mark.parametrize("name", MMA_CASES)
def test_it_runs_on_tensor_cores(name):
    assert "mma" in MMA_CASES[name]().compile().ptx


OPERANDS = "tensor<3x40x32xf16>, tensor<3x50x32xf16>, tensor<3x50x32xf16>"
MAPS = ", ".join(
    f"affine_map<(b, m, n, k, c) -> ({indices})>"
    for indices in ["b, m, k", "b, n, k", "b, n, c", "", "b, m, n", "b, m, c"]
)
TORCH_ATTENTION = f"""tm_tensor.attention {{scale = 0.25 : f64}}
    ins(%q, %k, %v, %mask : {OPERANDS}, tensor<3x40x50xi1>) outs(%e : !o) -> !o"""


def iree_attention(result, config=""):
    return f"""iree_linalg_ext.attention
    {{indexing_maps = [{MAPS}], decomposition_config = {{{config}}}}}
    ins(%q, %k, %v, %scale, %mask : {OPERANDS}, f16, tensor<3x40x50xi1>)
    outs(%e : !o) {{
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    iree_linalg_ext.yield {result} : f32
  }} -> !o"""


# Each op comes with the function that turns its scores into weights.
ATTENTIONS = {
    "torch": (TORCH_ATTENTION, numpy.exp),
    "iree": (iree_attention("%score"), numpy.exp),
    "iree-in-base-2": (
        iree_attention("%capped"),
        lambda s: 2 ** numpy.tanh(s / numpy.log(2)),
    ),
    "iree-in-base-e": (
        iree_attention("%capped", "use_exp2 = false"),
        lambda s: numpy.exp(numpy.tanh(s)),
    ),
}


@pytest.mark.parametrize("name", ATTENTIONS)
@each_device
def test_attention(name, device):
    require(device, "sm_90a")
    op, weigh = ATTENTIONS[name]
    source = f"""
!o = tensor<3x40x32xf16>
func.func @f(%q: !o, %k: tensor<3x50x32xf16>, %v: tensor<3x50x32xf16>,
             %mask: tensor<3x40x50xi1>) -> !o {{
  %scale = arith.constant 0.25 : f16
  %e = tensor.empty() : !o
  %y = {op}
  return %y : !o
}}"""
    random = numpy.random.default_rng(0)
    q, k, v = (random.normal(size=(3, n, 32)).astype("f2") for n in (40, 50, 50))
    mask = random.random((3, 40, 50)) < 0.7
    weights = weigh(q.astype("f8") @ k.swapaxes(1, 2) / 4) * mask
    expected = weights / weights.sum(2, keepdims=True) @ v
    call = Call(source, [q, k, v, mask], [expected])
    assert ".entry attention" in call.compile().ptx
    (got,), _ = call.run(device)
    numpy.testing.assert_allclose(got, expected, atol=4e-3)


def test_a_refusal_names_the_op_of_the_source_and_its_place():
    source = """
func.func @f(%x: tensor<1x8x8xf32>) -> (tensor<1x8x5xf32>) {
  %y = tosa.custom %x
      {operator_name = "a", domain_name = "b", implementation_attrs = ""}
      : (tensor<1x8x8xf32>) -> tensor<1x8x5xf32> loc("model.py":12:3)
  return %y : tensor<1x8x5xf32>
}"""
    with pytest.raises(tensorcore.Error, match=r"model.py:12:3: .*'tosa.custom'"):
        tensorcore.compile(source, chip="sm_90a")
