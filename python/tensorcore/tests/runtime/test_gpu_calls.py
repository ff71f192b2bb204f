"""Calls of a function on a GPU: results, streams, graphs, threads and refusals."""

import gc
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorcore
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.gpu import MARKS, integers, torch

pytestmark = MARKS

SIDE = 256
SQUARE = Matrix(SIDE, SIDE, "f16")
SOURCE = gemm_source(SQUARE, SQUARE, SQUARE, "NN")


@pytest.fixture(scope="module")
def function():
    return tensorcore.compile(SOURCE)


def square(seed):
    return integers((SIDE, SIDE), torch.float16, seed).cuda()


@pytest.fixture
def a():
    return square(1)


@pytest.fixture
def b():
    return square(2)


@pytest.fixture
def c():
    return torch.full((SIDE, SIDE), math.nan, dtype=torch.float16).cuda()


def reference(a, b):
    return (a.cpu().float() @ b.cpu().float()).half()


def test_results_are_allocated(function, a, b):
    result = function(a, b)
    assert (result.dtype, result.device) == (torch.float16, a.device)
    assert torch.equal(result.cpu(), reference(a, b))


def test_a_given_buffer_is_filled_and_returned(function, a, b, c):
    assert function(a, b, c) is c
    assert torch.equal(c.cpu(), reference(a, b))
    assert function(b, a, out=c) is c
    assert torch.equal(c.cpu(), reference(b, a))


def test_a_launch_waits_for_the_one_that_feeds_it(function, a):
    # Each GEMM rotates the columns by one, so the result shows every launch.
    rotation = torch.eye(SIDE, dtype=torch.float16).roll(1, 1).cuda()
    result = a
    for _ in range(50):
        result = function(result, rotation)
    assert torch.equal(result.cpu(), a.cpu().roll(50, 1))


def test_parameters_are_taken_only_without_gradients(function, a, b):
    weight = torch.nn.Parameter(b)
    with pytest.raises(tensorcore.Error, match="argument 1: gradients"):
        function(a, weight)
    with torch.no_grad():
        assert torch.equal(function(a, weight).cpu(), reference(a, b))


@pytest.mark.parametrize("given", ["current", "object", "handle"])
def test_the_launch_is_on_the_right_stream(function, a, b, c, given):
    side = torch.cuda.Stream()
    late = torch.zeros_like(a)
    function(late, b, c)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        # On any other stream, the kernel would read the zeros.
        torch.cuda._sleep(100_000_000)
        late.copy_(a)
        if given == "current":
            function(late, b, c)
    if given != "current":
        function(late, b, c, stream=side if given == "object" else side.cuda_stream)
    torch.cuda.synchronize()
    assert torch.equal(c.cpu(), reference(a, b))


@pytest.mark.parametrize("first_call_outside", [True, False])
def test_a_graph_replays_after_the_function_is_dropped(a, b, first_call_outside):
    fresh = tensorcore.compile(SOURCE)
    if first_call_outside:
        fresh(a, b)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fresh(a, b)
    del fresh
    gc.collect()
    for seed in (3, 4):
        a.copy_(square(seed))
        graph.replay()
        assert torch.equal(result.cpu(), reference(a, b))


def test_a_builder_follows_the_stream_and_its_graph_outlives_the_plan(a, b):
    expected = tensorcore.linear(a, b, activation="relu", gated=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tensorcore.linear(a, b, activation="relu", gated=True)
    tensorcore.trim()
    gc.collect()
    result.fill_(math.nan)
    graph.replay()
    assert torch.equal(result, expected)


def test_a_prepared_function_has_launched_nothing(a, b, c):
    fresh, before = tensorcore.compile(SOURCE), tensorcore.totals()["launches"]
    fresh.prepare(a, b)
    fresh.prepare(a, b, c, stream=torch.cuda.Stream())
    assert tensorcore.totals()["launches"] == before
    assert c.isnan().all()
    assert torch.equal(fresh(a, b).cpu(), reference(a, b))


def test_a_profile_leaves_the_arguments_alone(function, a, b, c):
    for arguments in ((a, b), (a, b, c)):
        kernel, *_ = function.profile(*arguments)
        assert kernel.name.startswith("gemm")
        assert kernel.operations == 2 * SIDE**3
        assert min(kernel.seconds, kernel.roofline_seconds, kernel.blocks) > 0
    assert c.isnan().all()


def test_devices_are_those_of_pytorch():
    found, facts = tensorcore.devices(), torch.cuda.get_device_properties(0)
    assert len(found) == torch.cuda.device_count()
    assert (found[0].name, found[0].chip) == (facts.name, "sm_90a")
    assert found[0].sm_count == facts.multi_processor_count


def test_a_new_thread_has_no_context(a, b, c):
    fresh = tensorcore.compile(SOURCE)
    for _ in ("loading", "loaded"):
        c.fill_(math.nan)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(fresh, a, b, c).result()
        assert torch.equal(c.cpu(), reference(a, b))


def test_cupy_arrays_on_the_current_stream(function, a, b):
    cupy = pytest.importorskip("cupy")
    x, y = (cupy.asarray(t.cpu().numpy()) for t in (a, b))
    cupy.cuda.Device().synchronize()
    result = function(x, y)
    assert isinstance(result, cupy.ndarray)
    assert (result.get() == reference(a, b).numpy()).all()

    # Only a launch on the capturing stream becomes part of the graph.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        function(y, x, result)
        graph = stream.end_capture()
        cupy.cuda.Device().synchronize()
        assert (result.get() == reference(a, b).numpy()).all()
        graph.launch(stream)
        assert (result.get() == reference(b, a).numpy()).all()


class Foreign:
    """An array of a library that offers DLPack and nothing else."""

    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


def test_any_dlpack_array_will_do(function, a, b, c):
    function(Foreign(a), Foreign(b), Foreign(c))
    assert torch.equal(c.cpu(), reference(a, b))


def misaligned(x):
    return x.new_zeros(x.numel() + 1)[1:].view(x.shape).copy_(x)


def test_one_function_takes_any_alignment(function, a, b, c):
    for moved in range(3):
        arrays = [a, b, c.fill_(math.nan)]
        arrays[moved] = misaligned(arrays[moved])
        assert torch.equal(function(*arrays).cpu(), reference(a, b))


REFUSED = {
    "type": lambda a, b, c: (a, b.bfloat16(), c),
    "rank": lambda a, b, c: (a, b.flatten(), c),
    "shape": lambda a, b, c: (a, b[1:], c),
    "strides": lambda a, b, c: (a, b.T, c),
    "host": lambda a, b, c: (a, b.cpu(), c),
    "overlap": lambda a, b, c: (a, c, c),
}


@pytest.mark.parametrize("mistake", REFUSED)
def test_refused_arguments_launch_nothing(function, a, b, c, mistake):
    with pytest.raises(tensorcore.Error, match="argument"):
        function(*REFUSED[mistake](a, b, c))
    assert c.cpu().isnan().all()
    assert torch.equal(function(a, b, c).cpu(), reference(a, b))
