"""`matmul`, `linear`, `conv` and `attention` on each library's arrays."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.generators.layers import (
    CASES,
    attention,
    channels_last,
    integers,
    noise,
    wide,
)
from tensorcore.tests.support.libraries import LIBRARIES, load
from tensorcore.tests.support.processes import SECONDS, run

pytestmark = pytest.mark.timeout(SECONDS, method="thread")


@pytest.fixture(params=LIBRARIES)
def library(request):
    return load(request.param)


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_right(library, name):
    result = CASES[name].run(library.convert)
    assert library.holds(result)
    CASES[name].check(library.fetch(result))


def test_a_function_gives_the_caller_s_kind_of_array(library):
    function = tensorcore.compile("""
      func.func @f(%n: f32, %a: tensor<?x8xf32>) -> (tensor<?x8xf32>, tensor<?x8xf16>) {
        %scaled = linalg.map ins(%a : tensor<?x8xf32>) outs(%a : tensor<?x8xf32>)
          (%x: f32, %old: f32) {
            %y = arith.mulf %x, %n : f32
            linalg.yield %y : f32
          }
        %narrow = arith.truncf %a : tensor<?x8xf32> to tensor<?x8xf16>
        return %scaled, %narrow : tensor<?x8xf32>, tensor<?x8xf16>
      }""")
    for rows, factor in ((3, 2), (5, 2), (5, 0.5)):
        a = integers(rows, 8, dtype="float32")
        results = function(factor, library.convert(a))
        assert all(map(library.holds, results))
        for got, expected in zip(results, (a * factor, a.astype("f2")), strict=True):
            numpy.testing.assert_array_equal(library.fetch(got), expected, strict=True)


def test_out_may_be_a_view(library):
    a, b = integers(16, 32), integers(32, 24)
    whole = library.convert(numpy.full((30, 16), 99, "float32"))
    out, operands = whole[3:27].T, (library.convert(a), library.convert(b))
    if library.is_immutable:
        with pytest.raises(tensorcore.Error, match="out: JAX's arrays are immutable"):
            tensorcore.matmul(*operands, out=out)
        return
    assert tensorcore.matmul(*operands, out=out) is out
    expected = numpy.full((30, 16), 99.0)
    expected[3:27] = (wide(a) @ wide(b)).T
    numpy.testing.assert_array_equal(library.fetch(whole), expected)


def test_a_convolution_keeps_its_channels_last(library):
    if library.is_immutable:
        pytest.skip("JAX's arrays have no strides")
    x, w = channels_last(integers(2, 8, 6, 7)), channels_last(integers(16, 8, 3, 3))
    y = tensorcore.conv(*map(library.convert, (x, w, integers(16))), [1, 2], (0, 1))
    assert library.strides(y) == (4 * 4 * 16, 1, 4 * 16, 16)


def test_an_attention_gives_its_lse_and_keeps_its_heads_side_by_side(library):
    case = attention(*noise(3, 2, 8, 4, 16).swapaxes(2, 3), return_lse=True)
    results = case.run(library.convert)
    assert all(map(library.holds, results))
    case.check(*map(library.fetch, results))
    if library.is_immutable:
        return
    assert library.strides(results[0]) == (8 * 4 * 16, 16, 4 * 16, 1)
    operands = [*map(library.convert, case.arguments[:3])]
    for given in ((0, 1), (0,), (1,)):
        blank = [library.convert(numpy.zeros_like(library.fetch(x))) for x in results]
        out = [x if index in given else None for index, x in enumerate(blank)]
        found = tensorcore.attention(*operands, return_lse=True, out=out)
        assert all(found[index] is out[index] for index in given)
        case.check(*map(library.fetch, found))


def test_a_stream_orders_a_layer_or_is_refused(library):
    case = CASES["matmul-plain"]
    operands = [*map(library.convert, case.arguments)]
    if library.is_immutable or library.device in ("", "cpu"):
        with pytest.raises(tensorcore.Error, match=r"takes? no stream"):
            tensorcore.matmul(*operands, stream=0)
        return
    stream = library.module.cuda.Stream()
    # Fetching waits for the stream on which the operands were made.
    library.fetch(operands[1])
    result = tensorcore.matmul(*operands, stream=stream)
    stream.synchronize()
    case.check(library.fetch(result))


def test_threads_share_plans(library):
    cases = [CASES["matmul-plain"], CASES["matmul-transposed"]] * 4
    tensorcore.trim()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: case.run(library.convert), cases))
    for case, result in zip(cases, results, strict=True):
        case.check(library.fetch(result))


def test_two_ranks_compile_once(tmp_path):
    pytest.importorskip("torch")
    script = tensorcore.example("linear").with_name("tensor_parallel.py")
    done = run(sys.executable, script, TENSORCORE_CACHE_DIR=str(tmp_path))
    assert done.returncode == 0, done.stderr
    lines = sorted(line for line in done.stdout.splitlines() if line.startswith("rank"))
    assert [line.split(" is ")[1] for line in lines] == [
        "right; compiles: 1",
        "right; compiles: 0",
    ]
