"""Callers' contexts, dropped functions and asynchronous failures, on a GPU."""

import contextlib
import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import tensorcore
from tensorcore._runtime import capi
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.gpu import MARKS, integers, torch

pytestmark = MARKS

# This many cycles take about a tenth of a second.
SLEEP = 200_000_000
MIB = 1 << 20

GATHER = """func.func @f(%x: tensor<3xf32>, %i: tensor<?x1xi32>) -> tensor<?xf32> {
  %r = tensor.gather %x[%i] gather_dims([0])
    : (tensor<3xf32>, tensor<?x1xi32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""


def fails(index):
    message = f"earlier call failed on the GPU: <source>:2:8: index {index} is out"
    return pytest.raises(tensorcore.Error, match=message)


def gather_operands(index):
    ids = torch.full((MIB, 1), index, dtype=torch.int32, device="cuda")
    return torch.tensor([1.0, 2.0, 3.0], device="cuda"), ids


def test_a_failure_reaches_the_next_call_or_wait_once():
    gather, good = tensorcore.compile(GATHER), gather_operands(2)
    for collect in tensorcore.wait, tensorcore.poll, lambda: gather(*good):
        result = gather(*gather_operands(3))
        assert (result == 0).all()
        with fails(3):
            collect()
        assert (gather(*good) == 3).all()
        tensorcore.wait()


def test_each_replay_reports_its_own_data():
    gather, (table, ids) = tensorcore.compile(GATHER), gather_operands(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = gather(table, ids)
    del gather
    for index in 1, -5, 2, 7:
        ids[12345] = index
        graph.replay()
        with contextlib.nullcontext() if index in range(3) else fails(index):
            tensorcore.wait()
        assert result[12345] == (index + 1 if index in range(3) else 0)


def test_a_failure_under_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    gather = jax.jit(tensorcore.compile(GATHER))
    table, ids = jax.numpy.arange(3.0), jax.numpy.full((8, 1), 2, "int32")
    gather(table, ids + 1).block_until_ready()
    with fails(3):
        tensorcore.poll()
    assert (gather(table, ids) == 2).all()


def with_weights(number):
    """Compiles a GEMM that holds 64 MiB of constant weights."""
    x, w, y = "tensor<8x512xf16>", "tensor<512x65536xf16>", "tensor<8x65536xf16>"
    return tensorcore.compile(f"""func.func @f(%x: {x}) -> {y} {{
      %w = arith.constant dense<{number}.0> : {w}
      %e = tensor.empty() : {y}
      %y = tensorcore.gemm ins(%x, %w : {x}, {w}) outs(%e : {y}) -> {y}
      return %y : {y}
    }}""")


def free_mib():
    gc.collect()
    tensorcore.wait()
    return torch.cuda.mem_get_info()[0] // MIB


def test_a_function_is_freed_after_its_work_and_its_graphs():
    x = torch.ones(8, 512, dtype=torch.float16, device="cuda")
    y = with_weights(1)(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        with_weights(2)(x, y)
    held = free_mib()
    for number in 3, 4, 5:
        function = with_weights(number)
        function.prepare(x)
        torch.cuda._sleep(SLEEP)
        function(x, y)
        del function
        with_weights(0).prepare(x)
        assert (y == 512 * number).all()
    graph.replay()
    assert (y == 1024).all()
    assert free_mib() > held - 32
    del graph
    # The driver releases a graph's objects on a thread of its own.
    torch.cuda._sleep(SLEEP)
    assert free_mib() > held + 32


def test_dropping_a_function_harms_no_capture():
    x = torch.ones(8, 512, dtype=torch.float16, device="cuda")
    dropped = with_weights(1)
    dropped(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        doubled = x + x
        del dropped
        doubled += x
    graph.replay()
    assert (doubled == 3).all()


@pytest.mark.parametrize("schedule", ["", "split_k = 2", "cluster = [2, 1]"])
def test_a_green_context(schedule):
    green_contexts = pytest.importorskip("torch.cuda.green_contexts")
    square = Matrix(2048, 2048, "f16")
    function = tensorcore.compile(gemm_source(square, square, square, "NN", schedule))
    a = integers((2048, 2048), torch.float16).cuda()
    rotation = torch.eye(2048, dtype=torch.float16).roll(1, 1).cuda()
    late = [torch.zeros_like(a) for _ in range(2)]
    green = green_contexts.GreenContext.create(num_sms=32, device_id=0)
    torch.cuda.synchronize()
    green.set_context()
    try:
        function.prepare(a, rotation)
        # On any other stream, the kernel would read the zeros.
        torch.cuda._sleep(SLEEP)
        results = [function(late[0].copy_(a), rotation)]
    finally:
        green.pop_context()
    with torch.cuda.stream(green.Stream()):
        torch.cuda._sleep(SLEEP)
        results.append(function(late[1].copy_(a), rotation))
    tensorcore.wait()
    assert all(torch.equal(result, a.roll(1, 1)) for result in results)


def test_a_context_of_the_caller_s_own():
    cuda, gather = ctypes.CDLL("libcuda.so.1"), tensorcore.compile(GATHER)

    def upload(values):
        address, array = (
            ctypes.c_void_p(),
            capi.Array.of(values.shape, values.dtype.name),
        )
        size = ctypes.c_size_t(values.nbytes)
        assert cuda.cuMemAlloc_v2(ctypes.byref(address), size) == 0
        assert cuda.cuMemcpyHtoD_v2(address, values.ctypes, size) == 0
        array.data, array.device_type = address.value, capi.DEVICE_CUDA
        return array

    def use_a_context():
        context, result = ctypes.c_void_p(), numpy.zeros(2, "float32")
        assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
        table, out = upload(numpy.arange(3, dtype="float32")), upload(result)
        gather(table, upload(numpy.array([[2], [9]], "int32")), out)
        address, size = ctypes.c_void_p(out.data), ctypes.c_size_t(result.nbytes)
        assert cuda.cuMemcpyDtoH_v2(result.ctypes, address, size) == 0
        with fails(9):
            tensorcore.wait()
        assert cuda.cuCtxDestroy_v2(context) == 0
        return result.tolist()

    with ThreadPoolExecutor(1) as thread:
        for _ in range(2):
            assert thread.submit(use_a_context).result() == [2, 0]
    assert (gather(*gather_operands(1)) == 2).all()
    tensorcore.wait()
    tensorcore.trim()


def test_managed_memory():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        x = cupy.ones((64, 64), "float16")
    with ThreadPoolExecutor(1) as thread:
        assert (thread.submit(tensorcore.matmul, x, x).result() == 64).all()
