"""Whole linalg functions are raised and fused, and give exact results."""

import dataclasses
import math
import re

import numpy
import pytest

import tensorcore
from tensorcore._testing.linalg import LinalgGraph
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators import fusions
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model, Node, pack, random_graph
from tensorcore.tests.support.parallel import each_device, require
from tensorcore.tests.support.processes import tc_run

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]


def each(calls):
    names, values = zip(*calls, strict=True)
    return pytest.mark.parametrize("call", values, ids=names)


def list_simt_kernels(source, **options):
    said = tensorcore.compile(source, **options).explanation
    return re.findall(r"^  (?:kernel|prologue) +(?!SIMT,| )(.*)", said, re.MULTILINE)


def simt_kernels(call, device):
    """Runs `call`, and returns the explanation of each of its SIMT kernels."""
    require(device, call.chip)
    assert "stays a SIMT reduction" not in call.execute(device)
    return list_simt_kernels(call.source, chip=call.chip, **call.options)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("seed", range(24))
def test_random_graph(device, seed, fuse):
    call = dataclasses.replace(random_graph(seed), options={"fuse": fuse})
    require(device, call.chip)
    assert "stays a SIMT reduction" not in call.execute(device)


@each(fusions.contractions())
def test_contraction_is_raised(device, call):
    assert not any("reduction" in kernel for kernel in simt_kernels(call, device))


@each(fusions.convolutions())
def test_convolution_is_raised_with_its_pad_and_epilogue(device, call):
    # An unusual filter layout needs a copy, and a possibly empty image a kernel.
    allowed = "fgchw" in call.source or "?" in call.source
    assert len(simt_kernels(call, device)) <= allowed


@each([*fusions.epilogues(), *fusions.prologues()])
def test_gemm_takes_in_its_neighbors(device, call):
    assert simt_kernels(call, device) == []


@each(fusions.separate_prologues())
def test_prologue_runs_apart(device, call):
    assert simt_kernels(call, device) != []


@each(fusions.rows())
def test_row_ops_share_a_kernel(device, call):
    assert len(simt_kernels(call, device)) == 1
    # Without the check, the values between the ops stay in registers.
    call.execute(device, check=False)


@pytest.mark.parametrize("columns", [77, 20000])
@pytest.mark.parametrize("op", ["softmax", "layer_norm"])
def test_normalization(device, op, columns):
    require(device, "sm_90a")
    graph = LinalgGraph()
    x, ones = integers((3, columns)).astype("float64"), numpy.ones(columns)
    given = [graph.argument(a.shape, "f32") for a in (x, ones, ones)]
    if op == "softmax":
        y, exact = graph.softmax(given[0]), numpy.exp(x) / numpy.exp(x).sum(1)[:, None]
    else:
        y = graph.layer_norm(*given)
        exact = (x - x.mean(1)[:, None]) / numpy.sqrt(x.var(1) + 1e-5)[:, None] + 1
    (got,), printed = Call(graph.source(y), [x, ones, ones], [exact]).run(device)
    numpy.testing.assert_allclose(got, exact, 1e-5, 1e-6 * (op != "softmax"), printed)


def test_pack(device):
    require(device, "sm_90a")
    codes, model = numpy.arange(3 * 96).reshape(3, 96) * 7 % 23 % 16, Model()
    given, empty = (
        model.input(codes.shape, "i8", codes),
        model.graph.empty((3, 12), "i32"),
    )
    words = model.graph.named("tensorcore.pack", [given.tensor], empty)
    model.call(Node(words, pack(codes))).execute(device)


def test_pooling(device):
    require(device, "sm_90a")
    model = Model()
    x = model.pad(model.input((2, 7, 7, 8)), (0, 1, 1, 0), (0, 1, 1, 0), -9.0)
    windows = numpy.lib.stride_tricks.sliding_window_view(x.values, (3, 3), (1, 2))
    results = []
    for kind, start, reduce in [("max", -9, numpy.max), ("sum", 0, numpy.sum)]:
        tensor = model.graph.named(
            f"linalg.pooling_nhwc_{kind} {{strides = dense<2> : tensor<2xi64>}}",
            [x.tensor, model.graph.empty((3, 3), "f16")],
            model.graph.full((2, 4, 4, 8), "f16", start),
        )
        results.append(Node(tensor, reduce(windows[:, ::2, ::2], (4, 5))))
    model.call(*results).execute(device)


def test_any_and_all(device):
    require(device, "sm_90a")
    x = numpy.array([[0] * 70, [1] * 70, [0] * 69 + [1]], bool)
    graph = LinalgGraph()
    given = graph.argument(x.shape, "i1")
    results = graph.reduce("arith.ori", given, 0), graph.reduce("arith.andi", given, 1)
    expected = [x.any(1, keepdims=True), x.all(1, keepdims=True)]
    Call(graph.source(*results), [x], expected).execute(device)


ARGMAX = """
!x = tensor<5xNxf32>
func.func @f(%x: !x, %v: tensor<5xf32>, %i: tensor<5xi64>)
    -> (tensor<5xf32>, tensor<5xi64>) {
  %0:2 = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m)>,
                       affine_map<(m, n) -> (m)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%v, %i : tensor<5xf32>, tensor<5xi64>) {
    ^bb0(%in: f32, %best: f32, %at: i64):
      %n = linalg.index 1 : index
      %here = arith.index_cast %n : index to i64
      %max = arith.maximumf %in, %best : f32
      %better = arith.cmpf ogt, %in, %best : f32
      %next = arith.select %better, %here, %at : i64
      linalg.yield %max, %next : f32, i64
  } -> (tensor<5xf32>, tensor<5xi64>)
  return %0#0, %0#1 : tensor<5xf32>, tensor<5xi64>
}
"""


@pytest.mark.parametrize("columns", [300, 20000])
def test_argmax_keeps_its_order(device, columns):
    x = numpy.zeros((5, columns), "float32")
    x[:, [7, 70, 200]] = 1, 2, 2
    x[1, 50] = math.nan
    start = numpy.array([-math.inf, -math.inf, 2, 1, math.nan], "float32")
    expected = [
        numpy.array([2, math.nan, 2, 2, math.nan]),
        numpy.array([70, 7, -5, 70, -5]),
    ]
    source = ARGMAX.replace("xNx", f"x{columns}x")
    call = Call(source, [x, start, numpy.full(5, -5)], expected)
    assert not any("in order" in kernel for kernel in simt_kernels(call, device))


def test_argmax_takes_nothing_after_a_nan(device):
    require(device, "sm_90a")
    x = numpy.array([[math.nan, 1, 2], [-math.inf, math.nan, 3], *[[1, 3, 2]] * 3])
    start = numpy.full(5, -math.inf, "float32")
    expected = [numpy.array([math.nan] * 2 + [3] * 3), numpy.array([-5, -5, 1, 1, 1])]
    inputs = [x.astype("float32"), start, numpy.full(5, -5)]
    Call(ARGMAX.replace("xNx", "x3x"), inputs, expected).execute(device)


@pytest.mark.parametrize(("height", "width"), [(3, 3), (3, 4), (2, 2)])
def test_a_pooling_with_one_pixel_sees_only_its_window(device, height, width):
    require(device, "sm_90a")
    graph, x = LinalgGraph(), integers((1, 2, height, width)).astype("float32")
    pooled = graph.named(
        "linalg.pooling_nchw_sum {strides = dense<2> : vector<2xi64>}",
        [graph.argument(x.shape, "f32"), graph.empty((2, 2), "f32")],
        graph.full((1, 2, 1, width // 2), "f32"),
    )
    sums = x[:, :, :2, : width // 2 * 2].reshape(1, 2, 1, 2, -1, 2).sum((3, 5))
    Call(graph.source(pooled), [x], [sums]).execute(device)


INDICES = """
func.func @f(%x: tensor<6xi32>) -> tensor<2x3xi32> {
  %0 = linalg.map ins(%x : tensor<6xi32>) outs(%x : tensor<6xi32>)
      (%a: i32, %old: i32) {
    %i = linalg.index 0 : index
    %j = affine.apply affine_map<(i) -> ((i - 3) floordiv 2)>(%i)
    %k = arith.index_cast %j : index to i32
    %sum = arith.addi %a, %k : i32
    linalg.yield %sum : i32
  }
  %1 = tensor.expand_shape %0 [[0, 1]] output_shape [2, 3]
    : tensor<6xi32> into tensor<2x3xi32>
  %2 = arith.muli %1, %1 : tensor<2x3xi32>
  return %2 : tensor<2x3xi32>
}"""


@pytest.mark.parametrize("fuse", [True, False])
def test_indices_survive_a_reshape(device, fuse):
    require(device, "sm_90a")
    x = numpy.arange(6, dtype="int32")
    expected = (x + (x - 3) // 2).reshape(2, 3) ** 2
    Call(INDICES, [x], [expected], {"fuse": fuse}).execute(device)


def test_a_joined_batch_that_one_operand_lacks(device):
    require(device, "sm_90a")
    graph, a, w = LinalgGraph(), integers((3, 2, 4, 16)), integers((5, 16))
    transposed = graph.transpose(graph.argument(a.shape, "f16"), [1, 0, 2, 3])
    joined = graph.reshape(transposed, [[0, 1], [2], [3]], (6, 4, 16))
    gemm = graph.generic(
        [graph.argument(w.shape, "f16"), joined],
        graph.full((6, 5, 4), "f32"),
        ["mx", "bnx", "bmn"],
        lambda p, q, total: total + p.to("f32") * q.to("f32"),
    )
    expected = numpy.einsum("mx,cbnx->bcmn", w, a).reshape(6, 5, 4).astype("float32")
    Call(graph.source(gemm), [a, w], [expected]).execute(device)


EMBEDDING = """
func.func @f(%table: tensor<?x9xf16>, %ids: tensor<4x1xi32>)
    -> (tensor<4x9xf16>, tensor<4x9xf16>) {
  %c0 = arith.constant 0 : index
  %0 = tensor.gather %table[%ids] gather_dims([0])
    : (tensor<?x9xf16>, tensor<4x1xi32>) -> tensor<4x9xf16>
  %empty = tensor.empty() : tensor<4x9xf16>
  %1 = linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, 0)>, affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4x1xi32>) outs(%empty : tensor<4x9xf16>) {
    ^bb0(%id: i32, %old: f16):
      %row = arith.index_cast %id : i32 to index
      %column = linalg.index 1 : index
      %rows = tensor.dim %table, %c0 : tensor<?x9xf16>
      %inside = arith.cmpi ult, %row, %rows : index
      cf.assert %inside, "no such row"
      %element = tensor.extract %table[%row, %column] : tensor<?x9xf16>
      linalg.yield %element : f16
  } -> tensor<4x9xf16>
  return %0, %1 : tensor<4x9xf16>, tensor<4x9xf16>
}
"""


def test_gather(device):
    require(device, "sm_90a")
    table, ids = integers((6, 9)), numpy.array([[5], [0], [5], [2]])
    call = Call(EMBEDDING, [table, ids], [table[ids[:, 0]]] * 2)
    call.execute(device)


@pytest.mark.parametrize(
    ("name", "kernels"), [("mlp", 0), ("bottleneck", 0), ("transformer", 2)]
)
def test_exported_model(device, name, kernels):
    require(device, "sm_90a")
    source = tensorcore.example(f"torch-{name}")
    done = tc_run(source, "--device", device, "--check")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list_simt_kernels(source.read_text())) == kernels
