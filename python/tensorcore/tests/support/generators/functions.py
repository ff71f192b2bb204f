"""Functions with SIMT kernels, constants and temporaries, and their exact results."""

import numpy

from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers, rounded
from tensorcore.tests.support.launches import Place

MLP = """
func.func @mlp(%x: tensor<?x72xf16>, %w: tensor<40x72xf16>, %v: tensor<40x24xf16>)
    -> (tensor<?x24xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x72xf16>
  %bias = arith.constant dense<BIAS> : tensor<40xf16>
  %e = tensor.empty(%m) : tensor<?x40xf16>
  %h = tensorcore.gemm {transpose_b} ins(%x, %w : tensor<?x72xf16>, tensor<40x72xf16>)
         outs(%e : tensor<?x40xf16>) -> tensor<?x40xf16>
  %relu = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%h, %bias : tensor<?x40xf16>, tensor<40xf16>) outs(%e : tensor<?x40xf16>) {
    ^bb0(%a: f16, %b: f16, %old: f16):
      %floor = arith.constant 0.0 : f16
      %sum = arith.addf %a, %b : f16
      %max = arith.maximumf %sum, %floor : f16
      linalg.yield %max : f16
  } -> tensor<?x40xf16>
  %f = tensor.empty(%m) : tensor<?x24xf32>
  %y = tensorcore.gemm ins(%relu, %v : tensor<?x40xf16>, tensor<40x24xf16>)
         outs(%f : tensor<?x24xf32>) -> tensor<?x24xf32>
  %g = tensor.empty(%m) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%g : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce {arith.addf} ins(%y : tensor<?x24xf32>)
            outs(%zeros : tensor<?xf32>) dimensions = [1]
  return %y, %sums : tensor<?x24xf32>, tensor<?xf32>
}
""".replace("BIAS", str(integers(40, 9).tolist()))


def mlp(m):
    x, w, v = integers((m, 72), 1), integers((40, 72), 2), integers((40, 24), 3)
    y = numpy.maximum(x @ w.T + integers(40, 9), 0) @ v
    return Call(MLP, [x, w, v], [y, y.sum(1)])


def _view(shape, dtype, dynamic):
    """Returns a memref type, which is contiguous unless it is `dynamic`."""
    if not dynamic or not shape:
        return f"memref<{''.join(f'{size}x' for size in shape)}{dtype}>"
    strides = ", ".join("?" * len(shape))
    return f"memref<{'?x' * len(shape)}{dtype}, strided<[{strides}]>>"


def _add(shape, dtype, places):
    view = _view(shape, dtype, bool(places))
    source = f"""func.func @f(%a: {view}, %b: {view}, %c: {view}) {{
      linalg.add ins(%a, %b : {view}, {view}) outs(%c : {view})
      return
    }}"""
    a, b = integers(shape, 1), integers(shape, 2)
    return Call(source, [a, b], [a + b], places=places)


def _transpose(shape, order, dtype, dynamic):
    a = integers(shape)
    given, result = (_view(x.shape, dtype, dynamic) for x in (a, a.transpose(order)))
    source = f"""func.func @f(%a: {given}, %c: {result}) {{
      linalg.transpose ins(%a : {given}) outs(%c : {result}) permutation = {order}
      return
    }}"""
    return Call(source, [a], [a.transpose(order)])


_COMBINERS = {"addf": numpy.add, "addi": numpy.add, "maximumf": numpy.maximum}


def _reduce(shape, dims, combiner, dtype, dynamic):
    a, combine = integers(shape), _COMBINERS[combiner]
    reduced = combine.reduce(
        a, tuple(dims), initial=-9 if combiner == "maximumf" else 0
    )
    start = integers(reduced.shape, 1)
    given, result = (_view(x.shape, dtype, dynamic) for x in (a, reduced))
    source = f"""func.func @f(%a: {given}, %c: {result}) {{
      linalg.reduce {{arith.{combiner}}} ins(%a : {given}) outs(%c : {result})
        dimensions = {dims}
      return
    }}"""
    return Call(source, [a, start], [numpy.asarray(combine(reduced, start))])


def _subnormal_maximum():
    call = _reduce((9, 67), [1], "maximumf", "bf16", dynamic=True)
    smallest = numpy.float32(2.0**-133)
    inputs, expected = (
        [x * smallest for x in xs] for xs in (call.inputs, call.expected)
    )
    return Call(call.source, inputs, expected)


def _convert(dtype):
    source = f"""func.func @f(%a: tensor<9x31xi32>, %s: i32) -> tensor<9x31x{dtype}> {{
      %e = tensor.empty() : tensor<9x31x{dtype}>
      %y = linalg.map ins(%a : tensor<9x31xi32>) outs(%e : tensor<9x31x{dtype}>)
        (%x: i32, %old: {dtype}) {{
          %row = linalg.index 0 : index
          %narrow = arith.index_cast %row : index to i32
          %scaled = arith.muli %x, %s : i32
          %quotient = arith.floordivsi %scaled, %s : i32
          %sum = arith.addi %scaled, %narrow : i32
          %all = arith.addi %sum, %quotient : i32
          %real = arith.sitofp %all : i32 to {dtype}
          linalg.yield %real : {dtype}
        }}
      return %y : tensor<9x31x{dtype}>
    }}"""
    a = integers((9, 31))
    return Call(
        source, [a, 1001], [rounded(a * 1002 + numpy.arange(9)[:, None], dtype)]
    )


def _narrow(dtype):
    """Rounds f64s near a tie, which a rounding through f32 would take for the tie."""
    source = f"""func.func @f(%a: tensor<3xf64>) -> tensor<3x{dtype}> {{
      %y = arith.truncf %a : tensor<3xf64> to tensor<3x{dtype}>
      return %y : tensor<3x{dtype}>
    }}"""
    ulp = 2.0 ** (-7 if dtype == "bf16" else -10)
    a = 1 + ulp / 2 + numpy.array([-1, 0, 1]) * 2.0**-40
    return Call(source, [a], [numpy.array([1, 1, 1 + ulp], "float32")])


def _in_space(space):
    """Returns a GEMM in a memory `space`, whose misaligned operands are repacked."""
    a, b, c = (f"memref<{shape}xf16, {space}>" for shape in ("9x21", "21x7", "9x7"))
    source = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      tensorcore.gemm {{schedule = #tensorcore.schedule<repack = both>}}
        ins(%a, %b : {a}, {b}) outs(%c : {c})
      linalg.add ins(%c, %c : {c}, {c}) outs(%c : {c})
      return
    }}"""
    x, y = integers((9, 21), 1), integers((21, 7), 2)
    return Call(source, [x, y], [2 * x @ y])


def _remainder():
    """Returns a GEMM whose epilogue has ops that a GPU has no instruction for."""
    source = """func.func @f(%a: memref<20x64xf16>, %b: memref<64x24xf16>,
                             %c: memref<20x24xbf16>, %scale: f32) {
      tensorcore.gemm ins(%a, %b : memref<20x64xf16>, memref<64x24xf16>)
        outs(%c : memref<20x24xbf16>) epilogue {
        ^bb0(%sum: f32, %old: bf16):
          %seven = arith.constant 7.0 : f32
          %large = arith.mulf %sum, %scale : f32
          %rest = arith.remf %large, %seven : f32
          %narrow = arith.truncf %rest : f32 to bf16
          %product = arith.mulf %narrow, %old : bf16
          tensorcore.yield %product : bf16
      }
      return
    }"""
    a, b, c = integers((20, 64), 1), integers((64, 24), 2), integers((20, 24), 3)
    return Call(source, [a, b, c, 2.0**40], [numpy.fmod(a @ b * 2.0**40, 7) * c])


def calls():
    yield "remainder", _remainder()
    for m in (0, 1, 70):
        yield f"mlp-{m}", mlp(m)
    for dtype in ("i8", "bf16", "f32", "f64"):
        yield f"add-{dtype}", _add((5, 3, 67), dtype, {})
        moved = {0: Place(offset=1), 1: Place(strides=(-70, 1)), 2: Place(offset=3)}
        yield f"add-moved-{dtype}", _add((5, 67), dtype, moved)
    yield "add-broadcast-rows", _add((1, 67), "f16", {0: Place(strides=(0, 2))})
    for dtype in ("f16", "bf16"):
        yield f"convert-{dtype}", _convert(dtype)
        yield f"narrow-{dtype}", _narrow(dtype)
    yield "space-1", _in_space("1")
    yield "space-global", _in_space("#gpu.address_space<global>")
    for dynamic in (False, True):
        kind = "dynamic" if dynamic else "static"
        yield f"transpose-{kind}", _transpose((37, 70), [1, 0], "f16", dynamic)
        yield f"permute-{kind}", _transpose((5, 9, 34), [2, 0, 1], "f32", dynamic)
        for shape, dims, combiner, dtype in [
            ((9, 1031), [1], "addf", "f32"),
            ((1031, 9), [0], "addf", "f32"),
            ((3, 50001), [1], "addi", "i32"),
            ((70, 301), [0, 1], "addf", "f64"),
            ((5, 33, 18), [0, 2], "maximumf", "f16"),
            ((4, 700), [1], "maximumf", "f8E4M3FN"),
        ]:
            name = f"reduce-{'x'.join(map(str, shape))}-{kind}"
            yield name, _reduce(shape, dims, combiner, dtype, dynamic)
    yield "reduce-subnormals", _subnormal_maximum()
    yield "reduce-nothing", _reduce((7, 0), [1], "addf", "f32", dynamic=True)
