"""CUDA graphs capture loops and scalars in tensors, and refuse a call that waits."""

import pytest

import tensorcore
from tensorcore._testing import frontend
from tensorcore.tests.programs import test_control_flow as programs
from tensorcore.tests.support.gpu import MARKS, integers, torch

pytestmark = MARKS


def capture(source, *arguments):
    function, graph = tensorcore.compile(source), torch.cuda.CUDAGraph()
    function(*arguments)
    with torch.cuda.graph(graph):
        results = function(*arguments)
    return graph, results


def test_a_replay_updates_the_cache_at_the_new_position():
    cache, rows = (integers((n, 64), torch.half, n).cuda() for n in (32, 2))
    at = torch.zeros(2, dtype=torch.int32, device="cuda")
    graph, (updated, _) = capture(programs.CACHE, cache, rows, at)
    for position in (7, 30):
        at[0] = position
        graph.replay()
        expected = torch.cat([cache[:position], rows, cache[position + 2 :]])
        assert torch.equal(updated, expected)


def test_a_loop_is_captured():
    call = programs.layers(4)
    given = [torch.from_numpy(array).half().cuda() for array in call.inputs]
    graph, (last, _) = capture(call.source, *given)
    graph.replay()
    assert (last.cpu().numpy() == call.expected[0]).all()


def test_each_replay_of_a_long_scan_gives_the_same_bits():
    x = torch.randn(1 << 24, device="cuda")
    graph, totals = capture(frontend.scan(x.shape, "f32", 0), x)
    graph.replay()
    first = totals.clone()
    assert torch.allclose(first.double(), x.double().cumsum(0), atol=0.05)
    for _ in range(20):
        graph.replay()
        assert torch.equal(totals, first)


def test_a_call_that_waits_is_not_captured():
    x, limit = torch.ones(50, device="cuda"), torch.tensor(99.0, device="cuda")
    with pytest.raises(tensorcore.Error, match="captur"):
        capture(programs.DOUBLE_UNTIL, x, limit)
