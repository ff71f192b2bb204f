"""Temporaries and constants: workspaces, streams and graphs."""

import math

import pytest

import tensorcore
from tensorcore.bench.sources import Matrix, gemm_source
from tensorcore.tests import functions
from tensorcore.tests.gpu import MARKS, integers, torch

pytestmark = MARKS

M, N, K = 64, 256, 8192
SOURCE = gemm_source(
    Matrix(M, K, "f16"), Matrix(N, K, "f16"), Matrix(M, N, "f32"), "NT", "split_k = 8"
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
            # Both start once all is enqueued, so that they do run at once.
            torch.cuda._sleep(50_000_000)
            captured[index].replay() if graphs else call_often(index)
    torch.cuda.synchronize()
    for (*_, expected), got in zip(cases, results, strict=True):
        assert (got == expected).all()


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
