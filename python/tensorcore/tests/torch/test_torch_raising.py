"""Attention that a model spells as two GEMMs around a softmax."""

import math
import operator

import pytest
from numpy.testing import assert_array_equal

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    DEVICE,
    TIME_OUT,
    Compiled,
    assert_as_close,
    check,
    fresh_compiler,
    torch,
    widen,
)

functional, f16 = torch.nn.functional, torch.float16
pytestmark = TIME_OUT


def operands(dtype=f16):
    """Returns Q, K, V, a bias, and a mask that leaves each query a key."""
    tensors = [torch.randn(2, 2, n, 16).to(dtype) for n in (9, 12, 12)]
    kept = torch.rand(2, 1, 9, 12) < 0.6
    kept[..., 0] = True
    return [*tensors, torch.randn(9, 12).to(dtype), kept]


def _in_place(q, k, v, bias, kept):
    scores = torch.matmul(q, k.transpose(-2, -1))
    scores /= math.sqrt(q.size(-1))
    scores += bias
    probabilities = functional.softmax(scores.float(), dim=-1).type_as(scores)
    result = functional.dropout(probabilities, 0.1, training=False).matmul(v)
    return result.transpose(1, 2).contiguous().view(2, 9, 32)


def _flat_heads(q, k, v, bias, kept):
    scores = torch.bmm(q.flatten(0, 1) / 4, k.flatten(0, 1).mT).view(2, 2, 9, 12)
    scores = (scores + bias).masked_fill(~kept, -math.inf).view(4, 9, 12)
    return torch.bmm(scores.softmax(2), v.flatten(0, 1))


def _full(q, k, v, bias, kept):
    scores = q @ k.mT / torch.full([], 4.0, dtype=q.dtype)
    lowest = torch.full([], torch.finfo(f16).min, dtype=q.dtype)
    return (torch.where(kept, scores, lowest).softmax(-1) @ v).view(4, 144)


def _shifted(scores):
    return scores - scores.max(-1, keepdim=True).values


def _sinks(bias):
    return (3 + bias[:2, :1, None]).expand(2, -1, 9, -1)


def _with_column(scores, column):
    return _shifted(torch.cat([scores, column], -1)).softmax(-1)[..., :-1]


RAISED = {
    "plain": lambda q, k, v, *_: (0.3 * (q @ k.mT)).softmax(-1) @ v,
    "divisor": lambda q, k, v, bias, _: (q @ k.mT / 1.5 + bias).softmax(-1) @ v,
    "in_place": _in_place,
    "flat_heads": _flat_heads,
    "full": _full,
    "shared_keys": lambda q, k, v, *_: (q @ k[:, :1].mT).softmax(3) @ v[:, :1],
    "baddbmm": lambda q, k, v, bias, _: (
        bias.baddbmm(q[0], k[0].mT, beta=2, alpha=0.25).softmax(-1) @ v[0]
    ),
    "shifted": lambda q, k, v, *_: _shifted(q @ k.mT / 4).softmax(-1) @ v,
    "last_sink": lambda q, k, v, bias, _: _with_column(q @ k.mT / 4, _sinks(bias)) @ v,
    "first_sink": lambda q, k, v, bias, _: (
        torch.cat([_sinks(bias), q @ k.mT / 4], -1).softmax(-1)[..., 1:] @ v
    ),
    "three_axes": lambda q, k, v, _, kept: (
        (q[0] @ k[0].mT).masked_fill(kept[:, 0], 1.5).softmax(-1) @ v[0]
    ),
}


def _together(functions):
    """Combines the functions, as one graph compiles much faster than several.

    Each gets its own queries, or the compiler would share their scores.
    """
    return lambda q, *rest: tuple(f(q + i / 8, *rest) for i, f in enumerate(functions))


def test_common_spellings_become_one_kernel():
    compiled = check(_together(list(RAISED.values())), *operands())
    assert compiled.taken == ["attention"] * len(RAISED)


def _probabilities_too(q, k, v, *_):
    probabilities = (q @ k.mT / 4).softmax(-1)
    return probabilities @ v + probabilities[..., :1]


def _overwritten(write):
    def model(q, k, v, *_):
        q = q.clone()
        scores = q @ k.mT / 4
        write(q[0])
        return scores.softmax(-1) @ v + q

    return model


# Inductor's own patterns mistake the first three for other attentions.
KEPT = [
    lambda q, k, v, *_: (q @ k.mT / 4).softmax(0) @ v,
    lambda q, k, v, *_: (q @ k.mT / 3).softmax(-2) @ v,
    lambda q, k, v, bias, _: (q @ k.mT / (bias[0, 0] + 9) + bias).softmax(-1) @ v,
    lambda q, k, v, _, kept: (q @ k.mT / 5 + kept).softmax(-1) @ v,
    lambda q, k, v, bias, _: ((q @ k.mT + bias) / 4).softmax(-1) @ v,
    lambda q, k, v, *_: _with_column(q @ k.mT / 4, q[..., :1] + 3) @ v,
    lambda q, k, v, *_: _with_column(x := q @ k.mT / 4, x[..., :1] + 3) @ v,
    lambda q, k, v, *_: (q @ k.mT / 4).softmax(-1)[..., :-1] @ v[:, :, :-1],
    lambda q, k, v, *_: ((x := q @ k.mT / 4) - x.amax(-2, True)).softmax(-1) @ v,
    _probabilities_too,
    _overwritten(lambda x: x.mul_(2)),
    _overwritten(lambda x: operator.imul(x, 2)),
    _overwritten(lambda x: functional.relu(x, True)),
]


def test_lookalikes_keep_their_meaning():
    compiled = check(_together(KEPT), *operands())
    assert compiled.ops[:4] == ["gemm"] * 4
    assert not compiled.left


def assert_same_nans(got, eager):
    assert_array_equal(got.isnan().cpu(), eager.isnan().cpu())
    torch.testing.assert_close(got, eager, atol=0.01, rtol=0.01, equal_nan=True)


def test_masked_rows_and_hidden_nans_are_as_in_the_source():
    def model(q, k, v, poisoned, kept):
        bias = torch.zeros_like(kept, dtype=f16).masked_fill(~kept, -60000)
        return (
            (q @ poisoned.mT / 4).masked_fill(~kept, -math.inf).softmax(-1) @ v,
            (-q @ poisoned.mT / 4).masked_fill(~kept, -1e4).softmax(-1) @ v,
            (q @ k.mT / 4 + bias).softmax(-1) @ v,
        )

    q, k, v, _, kept = operands()
    kept[:, :, 3], kept[..., :6, 5] = False, False
    poisoned = k.index_fill(2, torch.tensor([5]), math.nan)
    compiled, inputs = Compiled(model), (q, k, v, poisoned, kept)
    got = compiled(*inputs)
    for ours, eager in zip(got, model(*inputs), strict=True):
        assert_same_nans(ours, eager)
    assert got[0][:, :, 3].isnan().all()
    assert compiled.taken == ["attention"] * 3


def test_autocast_and_symbolic_lengths():
    def model(q, k, v, bias):
        return (q @ k.mT / 4 + bias).softmax(-1) @ v

    compiled = Compiled(model)
    for keys in (12, 7):
        q, k, v, bias, _ = operands(torch.float32)
        inputs = [q, *(x[:, :, :keys].clone() for x in (k, v)), bias[:, :keys].clone()]
        for x, dim in zip(inputs[1:], (2, 2, 1), strict=True):
            torch._dynamo.mark_dynamic(x, dim)
        with torch.autocast(DEVICE, f16):
            got, eager = compiled(*inputs), model(*inputs)
        assert_as_close([got], [eager], [model(*map(widen, inputs))], f16)
    assert compiled.taken == ["attention"]


def test_what_the_compiler_refuses_runs_by_its_definition():
    options = {"chip": "sm_70", "require_tensor_cores": True}
    compiled = check(_flat_heads, *operands(), options=options)
    assert len(compiled.left) == 2
    assert all(x.startswith("the compiler refuses it: ") for x in compiled.left)


def test_emulated_casts_keep_the_chain_as_written():
    options = {"emulate_precision_casts": True}
    assert check(RAISED["plain"], *operands(), options=options).ops == ["gemm"] * 2


def _padded(q, k, v, bias, kept):
    scores = q @ k.mT / 1.5
    hidden = (kept[:, :, 0] == 0).view(2, 1, 1, 12).expand_as(scores)
    return scores.masked_fill(hidden, -math.inf).softmax(-1) @ v


def test_training():
    inputs, signs = operands(), torch.randn(3, 2, 2, 9, 16).sign()
    model = _together([RAISED["plain"], _padded, RAISED["divisor"]])

    def gradients(function, q, k, v, *rest):
        leaves = [x.clone().requires_grad_() for x in (q, k, v)]
        y = function(*leaves, *rest)
        found = torch.autograd.grad(y, leaves, list(signs.to(q)))
        return [x.detach() for x in (*y, *found)]

    compiled = Compiled(model)
    got, eager = gradients(compiled, *inputs), gradients(model, *inputs)
    assert_as_close(got, eager, gradients(model, *map(widen, inputs)), f16)
    # A bias may absorb a row's scores, and PyTorch's backward kernels are then wrong.
    assert compiled.taken.count("attention") == 2

    inputs[4][0], inputs[4][1, :, :, 5], inputs[1][1, :, 5] = False, False, math.nan
    assert_same_nans(gradients(compiled, *inputs)[1], model(*inputs)[1])


def test_dropout_goes_to_pytorchs_attention():
    def model(q, v):
        return functional.dropout((q @ q.mT).softmax(-1), 0.25) @ v

    # Each result is the fraction of its 64 probabilities that is kept, over 0.75.
    q, v = torch.zeros(2, 2, 64, 8, dtype=f16), torch.ones(2, 2, 64, 8, dtype=f16)
    y = Compiled(model)(q, v).float()
    assert y.mean().item() == pytest.approx(1, abs=0.03)
    assert y.std().item() == pytest.approx(math.sqrt(0.25 / 0.75 / 64), rel=0.3)
