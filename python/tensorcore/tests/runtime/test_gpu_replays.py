"""Repeated calls, which the runtime replays as graphs, see their own arguments."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorcore
from tensorcore.tests.programs.test_control_flow import layers
from tensorcore.tests.support.gpu import MARKS, integers, torch

pytestmark = MARKS

COUNT = 24


@pytest.fixture
def function():
    return tensorcore.compile(layers(1).source)


def rotations():
    return torch.eye(16, dtype=torch.half).roll(1, 1).repeat(COUNT, 1, 1).cuda()


def call_often(function, seed):
    """Enqueues all calls behind a sleep, so each update meets launches in flight."""
    w = rotations()
    inputs = [integers((16, 16), torch.half, seed + n).cuda() for n in range(12)]
    steps = torch.empty_like(w)
    results = [torch.empty_like(x) for x in inputs]
    function(inputs[0], w, results[0], steps)
    torch.cuda._sleep(1_000_000_000)
    for x, result in zip(inputs, results, strict=True):
        function(x, w, result, steps)
    assert not torch.cuda.current_stream().query()
    for x, result in zip(inputs, results, strict=True):
        assert torch.equal(result, x.roll(COUNT, 1))


def test_replays_follow_their_arguments_and_do_not_wait(function):
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        call_often(function, 0)
    # The kernels of one replay share the ID of its launch.
    on_gpu = torch.autograd.DeviceType.CUDA
    ids = [event.id for event in profile.events() if event.device_type == on_gpu]
    assert len(set(ids)) < len(ids) / 2


def test_threads_replay_on_their_own_streams(function):
    def on_own_stream(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            call_often(function, seed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(on_own_stream, (0, 100, 200, 300)))


def test_a_function_that_replays_can_be_captured(function):
    x, w = integers((16, 16), torch.half).cuda(), rotations()
    for _ in range(6):
        function(x, w)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result, _ = function(x, w)
    graph.replay()
    assert torch.equal(result, x.roll(COUNT, 1))
