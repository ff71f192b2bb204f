"""Calls on the host's arrays: DLPack, results, and the checks on arguments."""

import weakref

import ml_dtypes
import numpy
import pytest

import tensorcore
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.generators.layers import integers, wide


@pytest.fixture(scope="module")
def function():
    square = Matrix(64, 64, "f16")
    return tensorcore.compile(gemm_source(square, square, square, "NN"))


def squares(count):
    return [integers(64, 64) for _ in range(count)]


class Foreign:
    """An array of a library that offers DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class Unversioned(Foreign):
    """An array of a library from before DLPack 1.0."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream: array.__dlpack__(stream=stream)


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign, Unversioned])
def test_any_view_is_used_and_released(function, wrap):
    a, b, c = integers(64, 64).T, integers(70, 128)[65:1:-1, ::2], integers(64, 64).T
    function(wrap(a), wrap(b), out=wrap(c))
    numpy.testing.assert_array_equal(c, wide(a) @ wide(b))
    alive = [weakref.ref(array) for array in (a, b, c)]
    del a, b, c
    assert not any(reference() is not None for reference in alive)


def test_dynamic_results_are_measured_for_any_strides():
    a, b = Matrix(None, 16, "bf16"), Matrix(16, 8, "bf16")
    schedule = "tile = [64, 64, 64]"
    dynamic = tensorcore.compile(
        gemm_source(a, b, Matrix(None, 8, "bf16"), "NN", schedule)
    )
    x, y = integers(16, 5, dtype="bfloat16").T, integers(16, 8, dtype="bfloat16")
    result = dynamic(x, y)
    assert result.dtype == ml_dtypes.bfloat16
    numpy.testing.assert_array_equal(wide(result), wide(x) @ wide(y))


@pytest.mark.parametrize("count", [0, 1, 4])
def test_the_count_is_checked(function, count):
    with pytest.raises(tensorcore.Error, match=f"takes 2 arguments, or 3 .* {count}$"):
        function(*squares(count))


def test_what_is_no_array_is_named(function):
    a, c = squares(2)
    with pytest.raises(tensorcore.Error, match="argument 1: a list is not a DLPack"):
        function(a, [1.0], c)


def test_only_known_libraries_allocate(function):
    with pytest.raises(tensorcore.Error, match="for other arrays, pass `out`"):
        function(*map(Foreign, squares(2)))


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign])
def test_only_results_must_be_writable(function, wrap):
    arrays = squares(3)
    for array in arrays:
        array.flags.writeable = False
    with pytest.raises(tensorcore.Error, match="argument 2: a read-only array"):
        function(*map(wrap, arrays))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda b: None, "a NoneType is not a DLPack array"),
        (lambda b: b.astype(">f2"), "not in this machine's order"),
        (lambda b: b.astype("complex64"), "holds complex<f32>"),
        (lambda b: b.astype("float32"), "holds f32, but the function takes f16"),
        (lambda b: b[1:], r"has shape \[63, 64\]"),
        (lambda b: b.reshape(64, 64, *[1] * 47), "49 dimensions"),
        (lambda b: numpy.ma.masked_equal(b, 0), "mask"),
        (lambda b: numpy.zeros(b.shape, "f2,u1")["f0"], "not whole elements"),
    ],
)
def test_a_bad_array_is_named(function, spoil, message):
    a, b = squares(2)
    with pytest.raises(tensorcore.Error, match=f"argument 1.*{message}"):
        function(a, spoil(b))


def test_out_has_a_buffer_for_each_result(function):
    a, b, c = squares(3)
    for arguments, out in (((a, b), (c, c)), ((a, b, c), c)):
        with pytest.raises(tensorcore.Error, match="takes 2 arguments and 1 in `out`"):
            function(*arguments, out=out)


def test_the_host_s_arrays_have_no_stream_workspace_or_profile(function):
    with pytest.raises(tensorcore.Error, match="take no stream"):
        function(*squares(2), stream=0)
    with pytest.raises(tensorcore.Error, match="take no workspace"):
        function(*squares(2), workspace=numpy.zeros(8))
    with pytest.raises(tensorcore.Error, match="needs arrays on a GPU"):
        function.profile(*squares(2))


@pytest.mark.parametrize("stream", ["default", -1, 1.5])
def test_a_stream_is_a_handle_or_has_one(function, stream):
    with pytest.raises(tensorcore.Error, match="neither a CUDA stream"):
        function(*squares(3), stream=stream)


@pytest.fixture(scope="module")
def fill():
    return tensorcore.compile("""func.func @f(%x: f32, %n: i32, %a: memref<8xf32>) {
      linalg.fill ins(%x : f32) outs(%a : memref<8xf32>)
      return
    }""")


def test_a_memref_is_written_in_place(fill):
    array = numpy.zeros(8, "float32")
    assert fill(numpy.float32(1.5), 0, array) is None
    assert (array == 1.5).all()


def test_arrays_have_preferred_layouts(function, fill):
    assert function.preferred_layouts == (tensorcore.Layout((0, 1), 16),) * 3
    assert fill.preferred_layouts[:2] == (None, None)


@pytest.mark.parametrize(
    ("scalars", "message"),
    [
        (("1", 1), "argument 0: expected a number, not a str"),
        ((1, 1.0), "argument 1: expected an integer, not a float"),
        ((1, 2**31), "argument 1: 2147483648 is not an int32"),
    ],
)
def test_a_scalar_must_fit_its_type(fill, scalars, message):
    with pytest.raises(tensorcore.Error, match=message):
        fill(*scalars, numpy.zeros(8, "float32"))
