"""Norms, updates of caches and independent small ops take few launches."""

import re

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.calls import Call
from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model, Node
from tensorcore.tests.support.generators.groups import random_group, total
from tensorcore.tests.support.launches import Place
from tensorcore.tests.support.parallel import each_device, require

pytestmark = [each_device, pytest.mark.filterwarnings("ignore:.*remark")]


def count_launches(call):
    function = tensorcore.compile(call.source, device="sim", **call.options)
    given = zip(call.inputs, function._parameters, strict=False)
    before = tensorcore.totals()["launches"]
    function(*(values.astype(wanted.dtype) for values, wanted in given))
    return tensorcore.totals()["launches"] - before


def run(device, call):
    """Checks the results of `call`, and returns its number of launches."""
    require(device, call.chip)
    # Under the check, the values between the ops would go to memory.
    call.execute(device, check=False)
    return count_launches(call)


@pytest.mark.parametrize("seed", range(12))
def test_random_group(device, seed):
    call = random_group(seed)
    require(device, call.chip)
    call.execute(device, check=seed % 3 == 0)


def center(model, x, dims):
    """Has the passes of a layer norm, with exact arithmetic."""
    top = total(model, x, dims, "max")
    gaps = model.map(lambda a, t: a.to("f32") - t, "f32", x, top)
    squares = total(model, model.map(lambda a: a * a, "f32", gaps), dims)
    return model.map(lambda a, s: a + s, "f32", gaps, squares)


@pytest.mark.parametrize("columns", [5, 768, 4100, 16384, 20001])
@pytest.mark.parametrize("dynamic", ["", "rows", "columns"])
def test_norm_with_its_residual(device, columns, dynamic):
    model = Model({"": None, "rows": 33, "columns": columns}[dynamic])
    x, y = (model.input((33 if dynamic else 3, columns)) for _ in range(2))
    residual = model.map(lambda a, b: a + b, "f16", x, y)
    assert run(device, model.call(residual, center(model, residual, [1]))) == 1


def test_order_of_terms_ignores_alignment(device):
    require(device, "sm_90a")
    model = Model()
    values = numpy.random.default_rng(0).normal(size=(3, 4096)).astype("float32")
    y = center(model, model.input(values.shape, "f32", values), [1])
    (aligned,), (shifted,) = (
        model.call(
            y, places={0: Place(offset=n)}, options={"batch_invariant": True}
        ).run(device, check=False)[0]
        for n in (0, 1)
    )
    numpy.testing.assert_allclose(aligned, y.values, 1e-5)
    numpy.testing.assert_array_equal(aligned, shifted)


def test_batch_invariant_norm_ignores_the_other_rows(device):
    require(device, "sm_90a")
    values = numpy.random.default_rng(0).normal(size=(6, 2048)).astype("float32")
    found = []
    for rows in (1, 5):
        model = Model()
        x = model.input((rows, 2048), "f32", values[:rows])
        weights = model.input((1, 2048), "f32", values[5:])
        y = center(model, model.map(lambda a, w: a * w, "f32", x, weights), [1])
        call = model.call(y, options={"batch_invariant": True})
        found.append(call.run(device, check=False)[0][0][0])
        numpy.testing.assert_allclose(found[-1], y.values[0], 1e-5)
    numpy.testing.assert_array_equal(*found)


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_group_norm(device, layout, batch):
    model = Model(None if batch else 2)
    if layout == "nchw":
        shape, grouped, dims = (2, 40, 36), (2, 4, 10, 36), [2, 3]
        groups, channels = [[0], [1, 2], [3]], (1, 4, 10, 1)
    else:
        shape, grouped, dims = (2, 36, 40), (2, 36, 4, 10), [1, 3]
        groups, channels = [[0], [1], [2, 3]], (1, 1, 4, 10)
    x = model.input(shape)
    split = model.reshape(x, groups, grouped)
    sums = total(model, split, dims)
    squares = total(model, model.map(lambda a: a * a, "f16", split), dims)
    spread = model.map(lambda s, q: q - s, "f32", sums, squares)
    # The scale of each channel is computed before it meets the image.
    weight = model.input((2, *channels[1:]), "f32")
    scale = model.map(lambda w, s: w * s, "f32", weight, spread)
    scale = model.reshape(scale, groups, (2, 40, 1) if layout == "nchw" else (2, 1, 40))
    y = model.map(lambda a, s: a.to("f32") * s, "f32", x, scale)
    assert run(device, model.call(y)) == 1


def test_sibling_column_sums_share_their_two_kernels(device):
    model = Model()
    x, y = model.input((3000, 24)), model.input((3000, 24))
    product = model.map(lambda a, b: a * b, "f16", x, y)
    halved = model.map(lambda a: a * 0.5, "f32", total(model, product, [0]))
    assert run(device, model.call(product, halved, total(model, x, [0]))) == 2


def test_empty_rows_have_results(device):
    model = Model(0)
    x = model.input((3, 0))
    shifted = model.map(lambda a: a + 2, "f32", total(model, x, [1], "max"))
    assert run(device, model.call(shifted)) == 1


@pytest.mark.parametrize("dynamic", [None, 7])
def test_independent_ops_share_a_launch(device, dynamic):
    model = Model(dynamic)
    a = model.map(lambda a: a + 1, "f16", model.input((7, 100)))
    b = center(model, model.input((5, 64)), [1])
    c = model.concat(
        model.input((7, 16)), model.cast(model.input((7, 8), "f32"), "f16")
    )
    assert run(device, model.call(a, b, c)) == 1


UPDATE = """
!cache = tensor<2x9x16xf16>
!row = tensor<2x1x16xf16>
func.func @f(%k: !row, %v: !row, %at: tensor<1xi64>,
             %keys: memref<2x9x16xf16>, %values: memref<2x9x16xf16>) {
  %c0 = arith.constant 0 : index
  %0 = tensor.extract %at[%c0] : tensor<1xi64>
  %i = arith.index_cast %0 : i64 to index
  %turned = arith.mulf %k, %v : !row
  %1 = bufferization.to_tensor %keys restrict writable : memref<2x9x16xf16> to !cache
  %2 = tensor.insert_slice %turned into %1[0, %i, 0] [2, 1, 16] [1, 1, 1]
      : !row into !cache
  bufferization.materialize_in_destination %2 in writable %keys
      : (!cache, memref<2x9x16xf16>) -> ()
  %3 = bufferization.to_tensor %values restrict writable : memref<2x9x16xf16> to !cache
  %4 = tensor.insert_slice %v into %3[0, %i, 0] [2, 1, 16] [1, 1, 1] : !row into !cache
  bufferization.materialize_in_destination %4 in writable %values
      : (!cache, memref<2x9x16xf16>) -> ()
  return
}
"""


def test_caches_are_updated_in_one_launch(device):
    k, v = integers((2, 1, 16), 0), integers((2, 1, 16), 1)
    old = [integers((2, 9, 16), seed) for seed in (2, 3)]
    new = [cache.copy() for cache in old]
    new[0][:, 4:5], new[1][:, 4:5] = k * v, v
    assert run(device, Call(UPDATE, [k, v, numpy.array([4]), *old], new)) == 1
    with pytest.raises(tensorcore.Error, match="out of range for dimension 1"):
        count_launches(Call(UPDATE, [k, v, numpy.array([9]), *old], new))


def scatter_as_torch_mlir_does(positions):
    """Returns the call for `cache[:, positions] = new`, element by element."""
    model, shape = Model(), (2, len(positions), 16)
    graph, count = model.graph, 32 * len(positions)
    cache, new = model.input((2, 9, 16)), model.input(shape)
    at = model.input(shape[1:2], "i64", numpy.array(positions))

    def count_to(size):
        text = f"""linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>],
            iterator_types = ["parallel"]}}
            outs({graph.empty((size,), "i64").name} : tensor<{size}xi64>) {{
          ^bb0(%old: i64):
            %i = linalg.index 0 : index
            %n = arith.index_cast %i : index to i64
            linalg.yield %n : i64 }} ->"""
        return graph.op(text, (size,), "i64")

    def flatten(x, units):
        flat = graph.reshape(x, [[0, 1, 2]], (count,))
        return graph.reshape(flat, [range(units + 1)], (count, *[1] * units))

    columns = [
        flatten(graph.generic([x], graph.empty(shape, "i64"), [own, "abc"], first), 1)
        for x, own in [(count_to(2), "a"), (at.tensor, "b"), (count_to(16), "c")]
    ]
    names, types = zip(*((x.name, str(x.type)) for x in columns), strict=True)
    text = f"tensor.concat dim(1) {', '.join(names)} : ({', '.join(types)}) ->"
    indices, updates = graph.op(text, (count, 3), "i64"), flatten(new.tensor, 3)
    text = f"""tm_tensor.scatter {{dimension_map = array<i64: 0, 1, 2>}}
        unique_indices(true)
        ins({updates.name}, {indices.name} : {updates.type}, {indices.type})
        outs({cache.tensor.name} : {cache.tensor.type}) {{
      ^bb0(%new: f16, %old: f16): tm_tensor.yield %new : f16 }} ->"""
    expected = cache.values.copy()
    for row, position in enumerate(positions):
        expected[:, position] = new.values[:, row]
    return model.call(Node(graph.op(text, (2, 9, 16), "f16"), expected))


def first(x, _):
    return x


@pytest.mark.parametrize("positions", [[7], [5, 0, 5]])
def test_scatter_of_elements_becomes_one_of_rows(device, positions):
    call = scatter_as_torch_mlir_does(positions)
    # One launch copies the argument, and several rows need their indices sorted.
    assert run(device, call) <= (2 if len(positions) == 1 else 4)
    assert not re.search("scatter.* x 1 elements", call.compile().explanation)


POOL = """
!x = tensor<5xCxf16>
!y = tensor<5xCxf16>
func.func @f(%x: !x) -> !y {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %low = arith.constant -9.0 : f16
  %window = tensor.empty() : tensor<3xf16>
  %0 = tensor.empty() : !y
  %1 = linalg.fill ins(%low : f16) outs(%0 : !y) -> !y
  %2 = linalg.generic {
      indexing_maps = [affine_map<(p, c, t) -> (t)>, affine_map<(p, c, t) -> (p, c)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%window : tensor<3xf16>) outs(%1 : !y) {
    ^bb0(%unused: f16, %best: f16):
      %p = linalg.index 0 : index
      %c = linalg.index 1 : index
      %t = linalg.index 2 : index
      %sum = arith.addi %p, %t : index
      %row = arith.subi %sum, %c1 : index
      %inside = arith.cmpi ult, %row, %c5 : index
      %element = tensor.extract %x[%row, %c] : !x
      %term = arith.select %inside, %element, %low : f16
      %max = arith.maximumf %term, %best : f16
      linalg.yield %max : f16
  } -> !y
  return %2 : !y
}
"""


@pytest.mark.parametrize("channels", [3, 32, 45])
def test_padded_window_that_loads_its_terms(device, channels):
    x = integers((5, channels))
    padded = numpy.pad(x, [(1, 1), (0, 0)], constant_values=-9)
    best = numpy.max([padded[tap : tap + 5] for tap in range(3)], 0)
    assert run(device, Call(POOL.replace("xCx", f"x{channels}x"), [x], [best])) == 1
