"""Loops, branches and scalars that live in tensors."""

from functools import partial

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.parallel import each_case

INDICES = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(4))


def layers(count):
    """Each iteration multiplies by its own slice, and stacks what it gives."""
    random = numpy.random.default_rng(0)
    x, w = integers((16, 16), 0), numpy.eye(16)[random.integers(16, size=(count, 16))]
    steps = [x]
    for weight in w:
        steps.append(steps[-1] @ weight)
    source = f"""
!m = tensor<16x16xf16>
!all = tensor<?x16x16xf16>
func.func @f(%x: !m, %w: !all) -> (!m, !all) {{
  {INDICES}
  %n = tensor.dim %w, %c0 : !all
  %zero = arith.constant dense<0.0> : !m
  %empty = tensor.empty(%n) : !all
  %y:2 = scf.for %i = %c0 to %n step %c1
      iter_args(%h = %x, %s = %empty) -> (!m, !all) {{
    %own = tensor.extract_slice %w[%i, 0, 0] [1, 16, 16] [1, 1, 1] : !all to !m
    %next = linalg.matmul ins(%h, %own : !m, !m) outs(%zero : !m) -> !m
    %t = tensor.insert_slice %next into %s[%i, 0, 0] [1, 16, 16] [1, 1, 1]
        : !m into !all
    scf.yield %next, %t : !m, !all
  }}
  return %y#0, %y#1 : !m, !all
}}"""
    return Call(source, [x, w], [steps[-1], numpy.array(steps)[1:]])


def fibonacci():
    """The carried tensors swap places, in nested loops."""
    a, b = given = numpy.arange(80, dtype="i4").reshape(2, 40)
    for _ in range(3 + 2 + 1):
        a, b = b, a + b
    source = f"""
!v = tensor<40xi32>
func.func @f(%a: !v, %b: !v) -> (!v, !v) {{
  {INDICES}
  %y:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %q = %b) -> (!v, !v) {{
    %z:2 = scf.for %j = %i to %c3 step %c1 iter_args(%r = %p, %s = %q) -> (!v, !v) {{
      %sum = arith.addi %r, %s : !v
      scf.yield %s, %sum : !v, !v
    }}
    scf.yield %z#0, %z#1 : !v, !v
  }}
  return %y#0, %y#1 : !v, !v
}}"""
    return Call(source, list(given), [a, b])


DOUBLE_UNTIL = """
!v = tensor<50xf32>
func.func @f(%x: !v, %limit: tensor<f32>) -> (!v, i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %none = arith.constant dense<0.0> : tensor<f32>
  %bound = tensor.extract %limit[] : tensor<f32>
  %y:2 = scf.while (%h = %x, %n = %zero) : (!v, i32) -> (!v, i32) {
    %sum = linalg.reduce { arith.addf } ins(%h : !v) outs(%none : tensor<f32>)
        dimensions = [0]
    %total = tensor.extract %sum[] : tensor<f32>
    %more = arith.cmpf olt, %total, %bound : f32
    scf.condition(%more) %h, %n : !v, i32
  } do {
  ^bb0(%h: !v, %n: i32):
    %twice = arith.addf %h, %h : !v
    %next = arith.addi %n, %one : i32
    scf.yield %twice, %next : !v, i32
  }
  return %y#0, %y#1 : !v, i32
}"""


def double_until(limit, steps):
    x = numpy.ones(50, "f4")
    expected = [x * 2**steps, numpy.array(steps, "i4")]
    return Call(DOUBLE_UNTIL, [x, numpy.array(limit, "f4")], expected)


def branch(flag):
    x = integers((70,), 0)
    source = """
!v = tensor<70xf32>
func.func @f(%x: !v, %flag: tensor<i1>) -> !v {
  %c = tensor.extract %flag[] : tensor<i1>
  %y = scf.if %c -> !v {
    %square = arith.mulf %x, %x : !v
    scf.yield %square : !v
  } else {
    scf.yield %x : !v
  }
  %z = arith.addf %y, %x : !v
  return %z : !v
}"""
    return Call(source, [x, numpy.array(flag)], [(x * x if flag else x) + x])


def growing():
    """The carried tensor doubles in length."""
    x = integers((5,), 0)
    source = f"""
!v = tensor<?xf32>
func.func @f(%x: !v) -> tensor<f32> {{
  {INDICES}
  %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %x) -> !v {{
    %long = tensor.concat dim(0) %h, %h : (!v, !v) -> !v
    scf.yield %long : !v
  }}
  %none = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce {{ arith.addf }} ins(%y : !v) outs(%none : tensor<f32>)
      dimensions = [0]
  return %sum : tensor<f32>
}}"""
    return Call(source, [x], [numpy.array(8 * x.sum())])


CACHE = """
!cache = tensor<32x64xf16>
func.func @f(%cache: !cache, %rows: tensor<2x64xf16>, %at: tensor<2xi32>)
    -> (!cache, tensor<64xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %p = tensor.extract %at[%c0] : tensor<2xi32>
  %q = tensor.extract %at[%c1] : tensor<2xi32>
  %sum = arith.addi %p, %q : i32
  %i = arith.index_cast %p : i32 to index
  %j = arith.index_cast %sum : i32 to index
  %y = tensor.insert_slice %rows into %cache[%i, 0] [2, 64] [1, 1]
      : tensor<2x64xf16> into !cache
  %z = tensor.extract_slice %y[%j, 0] [1, 64] [1, 1] : !cache to tensor<64xf16>
  return %y, %z : !cache, tensor<64xf16>
}"""


def cache():
    old, rows = integers((32, 64), 0), integers((2, 64), 1)
    new = numpy.concatenate([old[:29], rows, old[31:]])
    return Call(CACHE, [old, rows, numpy.array([29, 1], "i4")], [new, rows[1]])


def scalars():
    """Scalars of one tensor pad it, fill another, and make up a third."""
    x = integers((6,), 3)
    source = f"""
func.func @f(%x: tensor<6xf32>) -> (tensor<9xf32>, tensor<3x2xf32>, tensor<2xf32>) {{
  {INDICES}
  %a = tensor.extract %x[%c1] : tensor<6xf32>
  %b = arith.mulf %a, %a : f32
  %padded = tensor.pad %x low[1] high[2] {{
  ^bb0(%i: index):
    tensor.yield %b : f32
  }} : tensor<6xf32> to tensor<9xf32>
  %changed = tensor.insert %b into %x[%c3] : tensor<6xf32>
  %shape = tensor.from_elements %c3, %c2 : tensor<2xindex>
  %rows = tensor.reshape %changed(%shape)
      : (tensor<6xf32>, tensor<2xindex>) -> tensor<3x2xf32>
  %pair = tensor.from_elements %b, %a : tensor<2xf32>
  return %padded, %rows, %pair : tensor<9xf32>, tensor<3x2xf32>, tensor<2xf32>
}}"""
    square = x[1] ** 2
    rows = numpy.where(numpy.arange(6) == 3, square, x).reshape(3, 2)
    padded = numpy.pad(x, (1, 2), constant_values=square)
    return Call(source, [x], [padded, rows, numpy.array([square, x[1]])])


def guarded_read():
    """The branch that is not taken would read out of bounds, and divide by zero."""
    x = numpy.arange(1, 9, dtype="i4")
    source = f"""
func.func @f(%x: tensor<8xi32>) -> tensor<11xi32> {{
  {INDICES}
  %empty = tensor.empty() : tensor<11xi32>
  %y = linalg.map outs(%empty : tensor<11xi32>) (%old: i32) {{
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %inside = arith.cmpi uge, %i, %c3 : index
    %v = scf.if %inside -> i32 {{
      %j = arith.subi %i, %c3 : index
      %read = tensor.extract %x[%j] : tensor<8xi32>
      %rest = arith.remsi %read, %n : i32
      scf.yield %rest : i32
    }} else {{
      scf.yield %n : i32
    }}
    linalg.yield %v : i32
  }}
  return %y : tensor<11xi32>
}}"""
    return Call(source, [x], [numpy.array([0, 1, 2, *x], "i4")])


CASES = {
    "for": partial(layers, 5),
    "for-no-iteration": partial(layers, 0),
    "for-nested": fibonacci,
    "for-growing": growing,
    "while": partial(double_until, 1000, 5),
    "while-no-iteration": partial(double_until, 1, 0),
    "if-true": partial(branch, True),
    "if-false": partial(branch, False),
    "if-in-a-body": guarded_read,
    "cache": cache,
    "scalars": scalars,
}

test_program = each_case(
    pytest.param("sm_90a", make, id=name) for name, make in CASES.items()
)


def test_a_loop_is_compiled_once():
    assert layers(5).compile().ptx.count(".entry gemm") == 1


def test_only_a_condition_on_the_device_makes_the_call_wait():
    def explain(source):
        return tensorcore.compile(source, chip="sm_90a").explanation

    assert "the condition of 'scf.while'" in explain(DOUBLE_UNTIL)
    assert "wait" not in explain(CACHE)


def test_an_update_past_the_end_is_reported():
    old, rows = (numpy.zeros((n, 64), "f2") for n in (32, 2))
    with pytest.raises(tensorcore.Error, match="index is out of range"):
        tensorcore.compile(CACHE, device="sim")(old, rows, numpy.array([31, 0], "i4"))


def test_a_global_keeps_its_value_between_calls():
    source = """
!t = tensor<2xi64>
ml_program.global private mutable @seed(dense<[5, 7]> : !t) : !t
func.func @f() -> !t {
  %old = ml_program.global_load @seed : !t
  %new = arith.addi %old, %old : !t
  ml_program.global_store @seed = %new : !t
  return %old : !t
}"""
    one, other = (tensorcore.compile(source, device="sim") for _ in range(2))
    seen = [one().tolist(), one().tolist(), other().tolist(), one().tolist()]
    assert seen == [[5, 7], [10, 14], [5, 7], [20, 28]]
