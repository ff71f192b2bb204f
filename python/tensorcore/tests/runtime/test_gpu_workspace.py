"""The memory of temporaries and constants on a GPU, under streams and graphs."""

import math

import pytest

import tensorcore
from tensorcore._testing.sources import Matrix, gemm_source
from tensorcore.tests.support.generators import functions
from tensorcore.tests.support.gpu import MARKS, integers, torch

pytestmark = MARKS

M, N, K = 64, 256, 8192
SOURCE = gemm_source(
    Matrix(M, K, "f16"),
    Matrix(N, K, "f16"),
    Matrix(M, N, "f32"),
    "NT",
    "split_k = 8, reducer = last_block",
)


@pytest.fixture(scope="module")
def function():
    return tensorcore.compile(SOURCE)


def operands(seed):
    a, b = (integers((rows, K), torch.float16, seed + rows).cuda() for rows in (M, N))
    return a, b, (a.double() @ b.double().T).float()


def test_the_caller_supplies_the_workspace(function):
    a, b, expected = operands(0)
    size = function.workspace_size(a, b)
    assert size >= 8 * M * N * 4
    memory = torch.full((size + 256,), 0xFF, dtype=torch.uint8, device="cuda")
    assert torch.equal(function(a, b, workspace=memory[:size]), expected)
    assert (memory[:size] != 0xFF).any()
    assert (memory[size:] == 0xFF).all()


def test_counters_survive_a_failed_call_and_any_contents_of_the_workspace():
    rows = f"tensor<{M}x{K}xf16>"
    weights, result = f"tensor<{N}x{K}xf16>", f"tensor<{M}x{N}xf32>"
    function = tensorcore.compile(f"""
      func.func @f(%a: {rows}, %b: {weights}) -> {result} {{
        %0 = tensor.empty() : {rows}
        %1 = linalg.map ins(%a : {rows}) outs(%0 : {rows}) (%x: f16, %old: f16) {{
          %ordered = arith.cmpf ord, %x, %x : f16
          cf.assert %ordered, "a NaN"
          %negated = arith.negf %x : f16
          linalg.yield %negated : f16
        }}
        %2 = tensor.empty() : {result}
        %3 = tensorcore.gemm {{transpose_b,
            schedule = #tensorcore.schedule<split_k = 8, reducer = last_block>}}
          ins(%1, %b : {rows}, {weights}) outs(%2 : {result}) -> {result}
        return %3 : {result}
      }}""")
    a, b, expected = operands(0)
    size = function.workspace_size(a, b)
    memory = torch.randint(256, (size,), dtype=torch.uint8, device="cuda")
    function(torch.full_like(a, math.nan), b, workspace=memory)
    with pytest.raises(tensorcore.Error, match="a NaN"):
        tensorcore.wait()
    for _ in range(3):
        assert torch.equal(function(a, b, workspace=memory), -expected)


def test_a_bad_workspace_launches_nothing(function):
    a, b, _ = operands(0)
    size = function.workspace_size(a, b)
    memory = torch.empty(2 * size, dtype=torch.uint8, device="cuda")
    c = torch.full((M, N), math.nan, device="cuda")
    for workspace, message in [
        (memory[: size - 1], f"needs {size}"),
        (memory[1:], "256-byte boundary"),
        (memory[::2], "not contiguous"),
        (memory.cpu(), "not on the GPU"),
        (b, "overlaps argument 1"),
    ]:
        with pytest.raises(tensorcore.Error, match=message):
            function(a, b, c, workspace=workspace)
    assert c.isnan().all()


@pytest.mark.parametrize("graphs", [False, True])
def test_two_streams_share_no_workspace(function, graphs):
    streams, cases = [torch.cuda.Stream() for _ in "ab"], [operands(1), operands(2)]
    results = torch.full((2, 100, M, N), math.nan, device="cuda")
    captured = [torch.cuda.CUDAGraph() for _ in streams]
    torch.cuda.synchronize()

    def call_often(index):
        for result in results[index]:
            function(*cases[index][:2], result)

    for index, graph in enumerate(captured if graphs else ()):
        with torch.cuda.graph(graph):
            call_often(index)
    for index, stream in enumerate(streams):
        with torch.cuda.stream(stream):
            # Both streams start after all work is enqueued, so that they overlap.
            torch.cuda._sleep(50_000_000)
            captured[index].replay() if graphs else call_often(index)
    torch.cuda.synchronize()
    for (*_, expected), got in zip(cases, results, strict=True):
        assert (got == expected).all()


def test_pytorch_lends_the_workspace(function):
    a, b, expected = operands(0)
    c = torch.empty_like(expected)
    for stream in None, torch.cuda.Stream():
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function(a, b, c, stream=stream)
        torch.cuda.synchronize()
        assert torch.cuda.max_memory_allocated() - before >= function.workspace_size(
            a, b
        )
        assert torch.cuda.memory_allocated() == before
        assert torch.equal(c, expected)


def test_graphs_that_share_a_pool_share_their_workspace():
    x = torch.eye(2048, device="cuda")
    y, pool, graphs, free = (
        tensorcore.matmul(x, x),
        torch.cuda.graph_pool_handle(),
        [],
        [],
    )
    for _ in range(9):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            tensorcore.matmul(x, x, out=y)
        free.append(torch.cuda.mem_get_info()[0])
    # One workspace holds both operands, each split into three bf16 terms.
    assert free[0] - free[-1] < 2 * 3 * 2 * x.numel()
    for graph in graphs:
        y.zero_()
        graph.replay()
        assert torch.equal(y, x)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_graph_of_cupy_s_keeps_its_workspace_from_later_arrays(function, library):
    cupy = pytest.importorskip("cupy")
    a, b, expected = operands(0)
    c, size = torch.zeros_like(expected), function.workspace_size(a, b)
    arrays = [cupy.asarray(x) if library == "cupy" else x for x in (a, b, c)]
    full = cupy.ones if library == "cupy" else lambda n, _: a.new_ones(n // 2)
    torch.cuda.synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda.empty_cache()
        stream.begin_capture()
        function(*arrays)
        graph = stream.end_capture()
        later = [full(size, "uint8") for _ in range(8)]
        graph.launch(stream)
        assert all((x == 1).all() for x in later)
        assert torch.equal(c, expected)


def test_cupy_lends_the_workspace(function):
    cupy = pytest.importorskip("cupy")
    a, b, expected = map(cupy.asarray, operands(0))
    c, size = cupy.empty_like(expected), function.workspace_size(a, b)
    for stream in None, cupy.cuda.Stream():
        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):
            function(a, b, c, stream=stream)
        cupy.cuda.Device().synchronize()
        assert pool.used_bytes() == 0
        assert pool.total_bytes() >= size
        assert (c == expected).all()


def test_xla_lends_the_workspace(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    x = jax.numpy.eye(2048)
    multiply = jax.jit(lambda x: tensorcore.matmul(x, x))
    assert (multiply(x) == x).all()
    assert multiply.lower(x).compile().memory_analysis().temp_size_in_bytes >= x.nbytes
    tensorcore.wait()
    tensorcore.trim()
    before = torch.cuda.mem_get_info()[0]
    assert (multiply(x) == x).all()
    assert before - torch.cuda.mem_get_info()[0] < x.nbytes


def mlp(m):
    call = functions.mlp(m)
    inputs = [torch.tensor(x, dtype=torch.float16).cuda() for x in call.inputs]
    return inputs, [torch.tensor(x) for x in call.expected]


def test_constants_and_temporaries_in_a_first_call_that_is_captured():
    fresh, (inputs, expected) = tensorcore.compile(functions.MLP), mlp(300)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = fresh(*inputs)
    for _ in range(2):
        graph.replay()
        assert all(map(torch.equal, (result.cpu() for result in results), expected))


def test_a_call_does_not_wait_for_the_gpu():
    fresh, (inputs, expected) = tensorcore.compile(functions.MLP), mlp(300)
    fresh(*inputs)
    torch.cuda.synchronize()
    torch.cuda._sleep(2_000_000_000)
    slept = torch.cuda.current_stream().record_event()
    results = fresh(*inputs)
    assert not slept.query()
    assert all(map(torch.equal, (result.cpu() for result in results), expected))
