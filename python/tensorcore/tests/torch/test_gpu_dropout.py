"""Attention's dropout follows PyTorch's generator when a CUDA graph is replayed."""

import itertools

import pytest

import tensorcore
from tensorcore.tests.support.gpu import MARKS
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    Compiled,
    fresh_compiler,
    torch,
)

pytestmark = MARKS

RATE = 0.25


def operands():
    """With these, each channel of the result shows one weight."""
    query, key = (torch.zeros(2, 4, 64, 64, dtype=torch.half) for _ in range(2))
    return query, key, torch.eye(64, dtype=torch.half).repeat(2, 4, 1, 1)


def assert_masks_follow_the_generator(replay):
    def draw(seed):
        torch.manual_seed(seed)
        return [replay() != 0 for _ in range(3)]

    first, other, again = draw(1), draw(2), draw(1)
    assert all(map(torch.equal, first, again))
    assert not any(torch.equal(*x) for x in itertools.combinations(first + other, 2))
    for kept in first:
        assert kept.float().mean().item() == pytest.approx(1 - RATE, abs=0.02)


def test_each_replay_of_a_call_draws_a_new_mask():
    inputs = operands()
    tensorcore.attention(*inputs, dropout_p=RATE)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = tensorcore.attention(*inputs, dropout_p=RATE)

    def replay():
        graph.replay()
        return result

    assert_masks_follow_the_generator(replay)


def test_each_replay_of_a_compiled_function_draws_a_new_mask():
    from torch._dynamo.utils import counters

    def attend(*inputs):
        return torch.ops.aten._scaled_dot_product_flash_attention(*inputs, RATE)[0]

    skipped = counters["inductor"]["cudagraph_skips"]
    inputs, compiled = operands(), Compiled(attend, {"triton.cudagraphs": True})

    def replay():
        torch.compiler.cudagraph_mark_step_begin()
        return compiled(*inputs).clone()

    # The calls warm up, record and replay.
    for _ in range(3):
        replay()
    assert_masks_follow_the_generator(replay)
    assert compiled.ops == ["attention"]
    assert counters["inductor"]["cudagraph_skips"] == skipped
