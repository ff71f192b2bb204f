"""The layers as differentiable PyTorch operators, compared with float64."""

import functools
import math

import pytest

import tensorcore
from tensorcore.tests.support.attention_oracle import dropout
from tensorcore.tests.support.generators.graphs import pack
from tensorcore.tests.support.torch_compile import DEVICE, TIME_OUT, torch

functional = torch.nn.functional
pytestmark = [TIME_OUT, pytest.mark.filterwarnings("ignore:.*remark")]
OFFSETS = [0, 5, 5, 24]


def leaves(*shapes):
    torch.manual_seed(0)
    return [torch.randn(x, device=DEVICE).half().requires_grad_() for x in shapes]


def _integers(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def _attend(q, k, v, bias=0, *, hidden=None, sinks=None, kept=1):
    if k.dim() > 2 and k.shape[-3] < q.shape[-3]:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1]) + bias
    if hidden is not None:
        scores = scores.masked_fill(hidden, -math.inf)
    lse = scores.logsumexp(-1)
    lse = lse if sinks is None else lse.logaddexp(sinks[:, None])
    return (scores - lse[..., None]).exp() * kept @ v, lse


def _later(rows):
    return torch.ones(rows, rows, dtype=torch.bool, device=DEVICE).triu(1)


def _packed(q, k, v, sinks):
    owners = torch.bucketize(_integers(range(24)), _integers(OFFSETS), right=True)
    hidden = _later(24) | (owners[:, None] != owners)
    q, k, v = (x.transpose(0, 1) for x in (q, k, v))
    output, lse = _attend(q, k, v, hidden=hidden, sinks=sinks)
    return output.transpose(0, 1), lse


def _swiglu(x, w, b, r):
    gates, others = functional.linear(x, w, b).chunk(2, -1)
    return functional.silu(gates) * others + r


# Each case has the shapes of the operands, our function, and the plain one.
CASES = {
    "matmul": ([(3, 9, 16), (16, 8)], tensorcore.matmul, torch.matmul),
    "broadcast": ([(2, 1, 9, 16), (3, 16, 8)], tensorcore.matmul, torch.matmul),
    "vectors": ([(16,), (2, 16, 8)], tensorcore.matmul, torch.matmul),
    "linear": ([(2, 9, 16), (24, 16), (24,)], tensorcore.linear, functional.linear),
    "gated": (
        [(9, 16), (16, 16), (16,), (9, 8)],
        lambda x, w, b, r: tensorcore.linear(
            x, w, b, activation="silu", gated=True, residual=r, out_dtype=torch.float32
        ),
        _swiglu,
    ),
    "conv": (
        [(2, 8, 7, 6), (16, 4, 3, 2), (16,)],
        lambda *x: tensorcore.conv(*x, (2, 1), 1, groups=2, activation="gelu"),
        lambda *x: functional.gelu(functional.conv2d(*x, (2, 1), 1, groups=2)),
    ),
    "same": (
        [(8, 11), (8, 8, 3), (8,)],
        functools.partial(tensorcore.conv, padding="same", dilation=2),
        functools.partial(functional.conv1d, padding="same", dilation=2),
    ),
    "attention": (
        [(2, 4, 20, 16), (2, 2, 20, 16), (2, 2, 20, 8), (4, 1, 20)],
        functools.partial(tensorcore.attention, is_causal=True, enable_gqa=True),
        lambda *x: _attend(*x, hidden=_later(20))[0],
    ),
    "shared-keys": (
        [(2, 2, 9, 16), (20, 16)],
        lambda q, k: tensorcore.attention(q, k, None, head_dim_v=8),
        lambda q, k: _attend(q, k, k[:, :8])[0],
    ),
    "packed": (
        [(24, 2, 8), (24, 2, 8), (24, 2, 8), (2,)],
        lambda q, k, v, sinks: tensorcore.attention(
            *(q, k, v),
            is_causal=True,
            cu_seqlens_q=_integers(OFFSETS),
            cu_seqlens_k=_integers(OFFSETS),
            max_seqlen_q=19,
            sinks=sinks,
            return_lse=True,
        ),
        _packed,
    ),
    "dropout": (
        [(1, 2, 20, 8)] * 3,
        lambda *x: tensorcore.attention(
            *x, dropout_p=0.25, dropout_seed=_integers(-7, torch.int64)
        ),
        lambda *x: _attend(
            *x, kept=torch.tensor(dropout((1, 2, 20, 20), 0.25, -7), device=DEVICE)
        )[0],
    ),
}


def differentiate(function, inputs):
    """Returns the results, and then the gradients of a sum of them with weights."""
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    loss = sum(
        (x * torch.arange(x.numel(), device=DEVICE).view(x.shape).cos()).sum()
        for x in results
    )
    return [*results, *torch.autograd.grad(loss, inputs)]


def assert_close(got, exact):
    for x, y in zip(got, exact, strict=True):
        assert x.shape == y.shape
        assert (x - y).norm() <= 3e-3 * y.norm()


def widen(inputs):
    return [x.detach().double().requires_grad_() for x in inputs]


@pytest.mark.parametrize("name", CASES)
def test_the_gradients_are_right(name):
    shapes, ours, plain = CASES[name]
    inputs = leaves(*shapes)
    assert_close(differentiate(ours, inputs), differentiate(plain, widen(inputs)))


@pytest.mark.parametrize("name", CASES)
def test_a_graph_does_not_break(name):
    shapes, ours, plain = CASES[name]
    inputs = leaves(*shapes)
    torch.compiler.reset()
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_close(differentiate(compiled, inputs), differentiate(plain, widen(inputs)))


@pytest.mark.parametrize(
    ("name", "shapes", "settings"),
    [
        ("matmul", [(3, 9, 16), (16, 8)], {}),
        ("linear", [(2, 9, 16), (24, 16), (24,)], {"activation": "gelu"}),
        ("conv", [(2, 8, 7, 6), (16, 8, 3, 2), (16,)], {"stride": [2, 1]}),
        ("attention", [(2, 2, 20, 16)] * 3, {"is_causal": True}),
    ],
)
def test_opcheck(name, shapes, settings):
    inputs = leaves(*shapes)
    # The first call that needs the operators defines them.
    tensorcore.matmul(*leaves((8, 8), (8, 8)))
    verdicts = torch.library.opcheck(
        getattr(torch.ops.tensorcore, name), inputs, settings
    )
    assert set(verdicts.values()) == {"SUCCESS"}


def test_one_graph_serves_all_sizes():
    def block(x, w):
        heads = (
            tensorcore.linear(x, w, precision="high")
            .unflatten(-1, (2, 8))
            .transpose(1, 2)
        )
        return tensorcore.attention(heads, heads, heads, is_causal=True)

    def plain(x, w):
        heads = (x @ w.T).unflatten(-1, (2, 8)).transpose(1, 2)
        return _attend(heads, heads, heads, hidden=_later(x.shape[1]))[0]

    torch.compiler.reset()
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True)
    for length, stance in ((9, "default"), (13, "fail_on_recompile")):
        x, w = leaves((2, length, 8), (16, 8))
        inputs = [x, (w / 4).detach().requires_grad_()]
        torch._dynamo.mark_dynamic(x, 1)
        with torch.compiler.set_stance(stance):
            got = differentiate(compiled, inputs)
        assert_close(got, differentiate(plain, widen(inputs)))


@pytest.mark.parametrize("name", ["matmul", "same"])
def test_second_derivatives(name):
    shapes, ours, plain = CASES[name]

    def penalty(function, *inputs):
        loss = function(*inputs).sin().sum()
        return torch.autograd.grad(loss, inputs[:2], create_graph=True)

    inputs = [(x / 4).detach().requires_grad_() for x in leaves(*shapes)]
    assert_close(
        differentiate(functools.partial(penalty, ours), inputs),
        differentiate(functools.partial(penalty, plain), widen(inputs)),
    )


def test_torch_func_differentiates_each_sample():
    x, w = (leaf.detach() for leaf in leaves((2, 9, 16), (8, 16)))

    def gradients(linear, x, w):
        def loss(w, x):
            return linear(x, w).float().sin().sum()

        return torch.vmap(torch.func.grad(loss), (None, 0))(w / 4, x)

    exact = gradients(functional.linear, x.double(), w.double())
    assert_close([gradients(tensorcore.linear, x, w)], [exact])


def test_dropout_follows_the_generator():
    (x,) = leaves((1, 1, 32, 8))

    def attend():
        return tensorcore.attention(x, x, x, dropout_p=0.5)

    torch.manual_seed(1)
    first, second = attend(), attend()
    torch.manual_seed(1)
    assert torch.equal(attend(), first)
    assert not torch.equal(second, first)


def test_a_missing_gradient_is_an_error():
    x, heads = leaves((4, 16), (1, 1, 8, 16))
    codes = torch.ones(8, 16, dtype=torch.int8, device=DEVICE)
    y = tensorcore.linear(x, codes, weight_scale=x.new_ones(()))
    with pytest.raises(tensorcore.Error, match="linear has no gradient for input"):
        y.sum().backward()
    cache = heads.detach().to(torch.float8_e4m3fn)
    with pytest.raises(tensorcore.Error, match="8-bit cache has no gradient"):
        tensorcore.attention(heads, cache, cache).sum().backward()
    y = tensorcore.attention(heads, heads, heads)
    (gradient,) = torch.autograd.grad(y.sum(), heads, create_graph=True)
    with pytest.raises(tensorcore.Error, match="attention_grad has no derivative"):
        gradient.sum().backward()


def test_the_mask_of_packed_sequences_has_no_gradient():
    x, mask = leaves((24, 2, 8), (2, 1, 1))
    offsets = {f"cu_seqlens_{side}": _integers(OFFSETS) for side in "qk"}
    y = tensorcore.attention(x, x, x, mask, max_seqlen_q=19, max_seqlen_k=19, **offsets)
    with pytest.raises(tensorcore.Error, match="mask of packed sequences has no grad"):
        y.sum().backward()


def test_weights_are_packed_under_a_dispatch_mode():
    from torch.utils.flop_counter import FlopCounterMode

    codes = torch.randint(16, (8, 64), dtype=torch.uint8, device=DEVICE)
    with FlopCounterMode(display=False):
        words = tensorcore.pack_int4(codes)
    assert words.dtype == torch.int32
    assert words.tolist() == pack(codes.cpu().numpy()).tolist()
