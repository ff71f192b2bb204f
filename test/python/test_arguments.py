"""DLPack and the checks on a call, with NumPy's arrays standing in for a GPU's."""

import weakref

import numpy
import pytest

import tensorcore
from tensorcore import _dlpack
from tensorcore._frameworks import Framework
from tensorcore._source import Matrix, gemm_source


@pytest.fixture(scope="module")
def function():
    square = Matrix(64, 64, "f16")
    return tensorcore.compile(gemm_source(square, square, square, "NN"))


def squares(count):
    return [numpy.zeros((64, 64), "float16") for _ in range(count)]


class Unversioned:
    """An array of a library from before DLPack 1.0."""

    def __init__(self, array):
        self.__dlpack__ = lambda stream: array.__dlpack__(stream=stream)
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("wrap", [lambda array: array, Unversioned])
def test_a_capsule_is_read_in_place_and_released(wrap):
    array = numpy.zeros((5, 24), "float32")[1:, 2:9]
    capsule = Framework().export(wrap(array), 0)
    view = _dlpack.view(capsule, written=True)
    assert view.data + view.byte_offset == array.ctypes.data
    assert (view.dtype, view.shape[: view.rank]) == ("float32", [4, 7])
    assert view.strides[: view.rank] == [24, 1]

    alive = weakref.ref(array)
    del array
    assert alive() is not None
    del capsule
    assert alive() is None


@pytest.mark.parametrize("count", [0, 1, 4])
def test_the_count_is_checked(function, count):
    with pytest.raises(tensorcore.Error, match=f"takes 2 arguments, or 3 .* {count}$"):
        function(*squares(count))


def test_what_is_no_array_is_named(function):
    a, c = squares(2)
    with pytest.raises(tensorcore.Error, match="argument 1: a list is not a DLPack"):
        function(a, [1.0], c)


def test_only_known_libraries_allocate(function):
    with pytest.raises(tensorcore.Error, match="pass a buffer for each result"):
        function(*squares(2))


def test_only_results_must_be_writable(function):
    arrays = squares(3)
    for array in arrays:
        array.flags.writeable = False
    with pytest.raises(tensorcore.Error, match="argument 2: a read-only array"):
        function(*arrays)


def test_host_arrays_are_refused(function):
    with pytest.raises(tensorcore.Error, match=r"GPU|CUDA"):
        function(*squares(3))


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
