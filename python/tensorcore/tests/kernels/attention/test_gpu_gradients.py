"""Attention's gradients at real sizes: their error, and their bits from run to run."""

import math
from functools import partial

import pytest

import tensorcore
from tensorcore.tests.support.gpu import MARKS, torch

pytestmark = MARKS


def draw(batch, heads, key_heads, length, size, dtype):
    """Returns Q, K, V and dO."""
    torch.manual_seed(0)
    return [
        torch.randn(batch, n, length, size, device="cuda").to(getattr(torch, dtype))
        for n in (heads, key_heads, key_heads, heads)
    ]


def differentiate(attend, *arrays):
    inputs = [x.clone().requires_grad_() for x in arrays[:3]]
    return torch.autograd.grad(attend(*inputs), inputs, arrays[3])


@pytest.mark.parametrize(
    ("length", "size", "causal"), [(1024, 128, True), (200, 64, False)]
)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_error_is_at_most_twice_cudnn_s(dtype, length, size, causal):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    peer = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=causal)
    arrays = draw(4, 8, 8, length, size, dtype)
    exact = differentiate(peer, *(x.double() for x in arrays))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        theirs = differentiate(peer, *arrays)
    ours = differentiate(partial(tensorcore.attention, is_causal=causal), *arrays)
    for name, *both, right in zip(("dQ", "dK", "dV"), ours, theirs, exact, strict=True):
        for order in (2, math.inf):
            errors = [float((x - right).flatten().norm(order)) for x in both]
            assert errors[0] <= 2 * errors[1], (name, order)


@pytest.mark.parametrize("size", [64, 128, 256])
@pytest.mark.parametrize("causal", [False, True])
def test_two_runs_give_the_same_bits(causal, size):
    # There are more work tiles than SMs, and many add to each row of dQ.
    arrays = draw(4, 16, 4, 2000, size, "bfloat16")
    attend = partial(tensorcore.attention, is_causal=causal, enable_gqa=True)
    first = differentiate(attend, *arrays)
    for _ in range(5):
        assert all(map(torch.equal, differentiate(attend, *arrays), first))
