"""`scaled_dot_product_attention` under `torch.compile`."""

import math
from functools import partial
from unittest import mock

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    DEVICE,
    TIME_OUT,
    Compiled,
    assert_as_close,
    check,
    fresh_compiler,
    outputs,
    partitioned,
    torch,
    widen,
)

aten, attend = torch.ops.aten, torch.nn.functional.scaled_dot_product_attention
bf16 = torch.bfloat16
pytestmark = TIME_OUT


def operands(queries=9, keys=24, batch=2, shared=4, dtype=bf16):
    shapes = (4, queries), (shared, keys), (shared, keys)
    return [torch.randn(batch, *shape, 16).to(dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", [torch.float16, bf16], ids=str)
def test_grouped_heads_and_a_scale(dtype):
    function = partial(attend, is_causal=True, scale=0.5, enable_gqa=True)
    inputs = operands(24, shared=2, dtype=dtype)
    assert check(lambda *x: function(*x), *inputs).taken == ["attention"]


def test_masks_are_broadcast():
    def masked(query, key, value, padding, bias):
        masks = padding > -1, bias, bias.expand(2, 4, -1, -1)
        return tuple(attend(query, key, value, mask) for mask in masks)

    masks = torch.randn(2, 1, 1, 24), torch.randn(9, 24).to(bf16)
    assert check(masked, *operands(), *masks).taken == ["attention"] * 3


def test_a_mask_of_bools_hides_its_keys_whatever_they_hold():
    query, key, value = operands()
    mask = torch.arange(24) < torch.tensor([0, 16]).view(2, 1, 1, 1)
    expected = attend(*(widen(x[1:, :, :16]) for x in (query, key, value)))
    key[:, :, 16:] *= 2**20
    got = Compiled(lambda *x: attend(*x[:3], attn_mask=x[3]))(query, key, value, mask)
    assert not got[0].any()
    torch.testing.assert_close(widen(got[1:]), expected, atol=2**-5, rtol=0)


def test_heads_are_split_and_joined_with_no_copy():
    from torch._inductor.utils import run_and_get_code

    def layer(x, w, other):
        query, key, value = (x @ w).view(2, 10, 3, 4, 16).permute(2, 0, 3, 1, 4)
        return attend(query, key, value).transpose(1, 2).flatten(2) @ other

    inputs = [torch.randn(s).to(bf16) / 4 for s in ((2, 10, 16), (16, 192), (64, 8))]
    compiled, (code,) = run_and_get_code(check, layer, *inputs)
    assert sorted(compiled.taken) == ["attention", "gemm", "gemm"]
    assert "_fused_" not in code


def test_one_compile_serves_a_growing_cache():
    def step(query, key, value):
        return attend(query, key, value, enable_gqa=True)

    compiled = Compiled(step)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for keys in (5, 70):
            inputs = operands(1, keys, shared=2)
            for cache in inputs[1:]:
                torch._dynamo.mark_dynamic(cache, 2)
            got, eager = outputs(compiled, *inputs), outputs(step, *inputs)
            assert_as_close(got, eager, outputs(step, *map(widen, inputs)), bf16)
    assert compiled.taken == ["attention"]


def gradients(function, inputs, signs):
    inputs = [x.clone().requires_grad_() for x in inputs]
    y = function(*inputs)
    return [y.detach(), *torch.autograd.grad(y, inputs, signs.to(y))]


@pytest.mark.parametrize("masked", [False, True])
def test_the_gradients_are_ours(masked):
    inputs, signs = operands(24), torch.randn(2, 4, 24, 16).sign()
    mask = torch.rand(24, 24) < 0.7 if masked else None
    if masked:
        mask[3] = False

    def function(*inputs):
        return attend(*inputs, mask, is_causal=not masked)

    compiled = Compiled(function)
    got, eager = (gradients(f, inputs, signs) for f in (compiled, function))
    assert_as_close(got, eager, gradients(function, map(widen, inputs), signs), bf16)
    assert compiled.taken == ["attention", "attention_grad"]


def test_pytorch_finds_the_gradients_that_we_cannot():
    from tensorcore._torch.attention import training

    inputs, signs = operands(24), torch.randn(2, 4, 24, 16).sign()
    mask = torch.rand(24, 24) < 0.7
    mask[3] = False

    def function(*inputs):
        return attend(*inputs, mask)

    compiled = Compiled(function)
    with mock.patch.object(training, "_is_supported", return_value=False):
        got, eager = (gradients(f, inputs, signs) for f in (compiled, function))
    assert_as_close(got, eager, gradients(function, map(widen, inputs), signs), bf16)
    assert compiled.taken == ["attention"]
    assert compiled.left == ["the back end takes no gradient of such an attention"]


def test_repeated_heads_are_never_copied():
    def function(query, *shared):
        copies = (x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in shared)
        return attend(query, *copies, is_causal=True)

    inputs, signs = operands(24, shared=2), torch.randn(2, 4, 24, 16).sign()
    compiled = Compiled(function)
    got, eager = (gradients(f, inputs, signs) for f in (compiled, function))
    assert_as_close(got, eager, gradients(function, map(widen, inputs), signs), bf16)
    assert [line.count("[2, 2, 24, 16]") for line in compiled.lines] == [2, 2]


def test_a_bias_gets_its_gradient():
    def function(query, key, value, bias):
        bias = bias.expand(2, -1, -1, -1)
        op = aten._scaled_dot_product_efficient_attention
        return op(query, key, value, bias, True)[0]

    def plain(query, key, value, bias):
        return (query @ key.mT / 4 + bias).softmax(-1) @ value

    inputs = *operands(), torch.randn(1, 4, 9, 24).to(bf16)
    signs, compiled = torch.randn(2, 4, 9, 16).sign(), Compiled(function)
    got, eager = (gradients(f, inputs, signs) for f in (compiled, plain))
    assert_as_close(got, eager, gradients(plain, map(widen, inputs), signs), bf16)
    assert compiled.ops == ["attention", "attention_grad"]


@pytest.mark.parametrize("checkpoints", [False, True])
def test_both_passes_drop_the_same_weights(checkpoints):
    from torch.utils.checkpoint import checkpoint

    def function(*inputs):
        if checkpoints:
            return checkpoint(_dropping, *inputs, use_reentrant=False).sin()
        return _dropping(*inputs).sin()

    # With these values, the result shows which weights were kept.
    query, key, _ = operands(keys=16)
    inputs = query, key, torch.eye(16, dtype=bf16).expand(2, 4, -1, -1)
    signs, compiled = torch.randn(2, 4, 9, 16).sign(), Compiled(function)
    got = gradients(compiled, inputs, signs)
    kept = got[0] != 0
    assert 0.4 < kept.float().mean() < 0.6

    def plain(query, key, value):
        return (((query @ key.mT / 4).softmax(-1) * kept * 2) @ value).sin()

    exact = gradients(plain, map(widen, inputs), signs)
    assert_as_close(got, gradients(plain, inputs, signs), exact, bf16)
    assert not compiled.left
    assert not torch.equal(gradients(compiled, inputs, signs)[0] != 0, kept)


def test_a_constant_causal_mask_is_declared_to_the_backward_kernel():
    def function(*inputs):
        at = torch.arange(24, device=DEVICE)
        masks = at <= at[:, None], at <= at[:, None] + 1, given
        return sum(attend(*inputs, mask.expand(2, 1, -1, -1)) for mask in masks)

    def watch(graph):
        for node in graph.nodes:
            if "attention_grad" in node.name:
                causal.append(named(node, node.args, node.kwargs)["is_causal"])

    from tensorcore._torch.graph.nodes import named

    inputs, signs = operands(24), torch.randn(2, 4, 24, 16).sign()
    given, causal = torch.ones(24, 24, dtype=torch.bool).tril(), []
    compiled = Compiled(function, {"post_grad_custom_pre_pass": watch})
    got, eager = (gradients(f, inputs, signs) for f in (compiled, function))
    assert_as_close(got, eager, gradients(function, map(widen, inputs), signs), bf16)
    assert causal == [False, False, True]


# Each op comes with the diagonal of its causal mask, for 9 queries and 24 keys.
FORMS = {
    "flash": (lambda *x: aten._scaled_dot_product_flash_attention(*x, 0.0, True), 15),
    "efficient": (
        lambda *x: aten._scaled_dot_product_efficient_attention(
            *x, None, True, 0.0, True
        ),
        0,
    ),
    "cudnn": (
        lambda *x: aten._scaled_dot_product_cudnn_attention(*x, None, True, 0.0, True),
        0,
    ),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_each_op_of_a_gpu_gives_its_own_forms(name, dynamic):
    (op, diagonal), inputs = FORMS[name], operands()
    for x in inputs * dynamic:
        torch._dynamo.mark_dynamic(x, 2)
    compiled = Compiled(lambda *x: [y for y in op(*x) if torch.is_tensor(y)])
    got = compiled(*inputs)
    forms = filter(torch.is_tensor, op(*(x.to("meta") for x in inputs)))
    for ours, form in zip(got, forms, strict=True):
        assert (ours.shape, ours.dtype) == (form.shape, form.dtype)
        assert ours.stride() == form.stride()

    query, key, value = map(widen, inputs)
    seen = torch.ones(9, 24, dtype=torch.bool).tril(diagonal)
    scores = (query @ key.mT / 4).where(seen, -math.inf)
    eager, exact = attend(*inputs, seen), scores.softmax(-1) @ value
    assert_as_close(got[:1], [eager], [exact], bf16)
    lse = got[1].flatten(2)
    torch.testing.assert_close(lse[..., :9], scores.logsumexp(-1).float())
    assert (lse[..., 9:] == math.inf).all()


def test_inductor_does_not_pad_the_log_sum_exp():
    def masked(query, key, value, bias):
        return (
            aten._scaled_dot_product_cudnn_attention(query, key, value, bias, True)[1],
            aten._scaled_dot_product_flash_attention(query, key, value, 0.0, True)[1],
        )

    # On a GPU, Inductor pads a tensor that is saved for backward if its rows are long.
    padding = {
        "pad_outputs": True,
        "disable_padding_cpu": False,
        "padding_stride_threshold": 0,
    }
    inputs = *operands(), torch.randn(2, 1, 9, 24).to(bf16)
    got = Compiled(masked, padding)(*inputs)
    assert [lse.stride() for lse in got] == [(36, 9, 1, 1), (36, 9, 1)]


@pytest.mark.skipif(DEVICE != "cuda", reason="there is no GPU")
@pytest.mark.parametrize("kernel", ["CUDNN_ATTENTION", "EFFICIENT_ATTENTION"])
def test_the_gradients_of_long_masked_rows(kernel):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    inputs, signs = operands(1100, 1100), torch.randn(2, 4, 1100, 16).sign()
    mask = torch.ones(1100, 1100, dtype=torch.bool).tril()

    def function(*inputs):
        return attend(*inputs, mask)

    with sdpa_kernel(getattr(SDPBackend, kernel)):
        got, eager = (
            gradients(f, inputs, signs) for f in (Compiled(function), function)
        )
    assert_as_close(got, eager, gradients(function, map(widen, inputs), signs), bf16)


def _dropping(*inputs):
    return aten._scaled_dot_product_flash_attention(*inputs, 0.5)[0]


def _narrow(*inputs):
    return aten._scaled_dot_product_flash_attention(*(x[..., :12] for x in inputs))[0]


@pytest.mark.parametrize(
    ("function", "dtype", "reason"),
    [
        (_dropping, bf16, "it has dropout"),
        (_narrow, bf16, "head sizes that are static multiples of 8"),
        (lambda *x: attend(*x), torch.float32, "no attention on torch.float32"),
    ],
)
def test_the_rest_is_left_with_its_reason(function, dtype, reason):
    options = {"fallback_random": True}
    compiled, launches = partitioned(function, *operands(dtype=dtype), options=options)
    (left,) = compiled.left
    assert reason in left
    assert not launches
