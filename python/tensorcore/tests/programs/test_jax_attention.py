"""The backward pass that JAX spells out for an attention becomes `attention_grad`."""

import re
import warnings

import numpy
import pytest

import tensorcore

jax = pytest.importorskip("jax", reason="JAX is not installed")
iree = pytest.importorskip("iree.compiler", reason="IREE is not installed")

jnp = jax.numpy
BATCH, QUERIES, KEYS, HEADS, CHANNELS = 2, 24, 40, 4, 16
CAUSAL = numpy.tril(numpy.ones((QUERIES, KEYS), bool), KEYS - QUERIES)


def _arrays(key_heads=HEADS, *others):
    """The result's gradient, Q, K, V and arrays of the shapes `others`."""
    random = numpy.random.default_rng(0)
    queries, keys = (
        (BATCH, QUERIES, HEADS, CHANNELS),
        (BATCH, KEYS, key_heads, CHANNELS),
    )
    shapes = queries, queries, keys, keys, *others
    return [random.normal(size=shape).astype("f2") for shape in shapes]


def _step(attend):
    def step(gradient, *inputs):
        result, pull_back = jax.vjp(attend, *inputs)
        return result, pull_back(gradient)

    return step


def _check(step, arrays, **options):
    """Compares with JAX's results in f32. Returns the explanation and the remarks."""
    from iree.compiler import ir, passmanager

    lowered = jax.jit(step).trace(*arrays).lower(lowering_platforms=("cuda",))
    # IREE does not know this attribute, which only restates the types.
    text = re.sub(r", algorithm = <[^>]*>", "", lowered.as_text())
    with ir.Context(), warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        module = ir.Module.parse(text)
        passes = "builtin.module(inline, iree-stablehlo-input-transformation-pipeline)"
        passmanager.PassManager.parse(passes).run(module.operation)
        function = tensorcore.compile(str(module), **options)
    with jax.default_matmul_precision("highest"):
        expected = jax.tree.leaves(step(*(x.astype("f4") for x in arrays)))
    results = jax.tree.leaves(function(*arrays))
    for ours, theirs in zip(results, expected, strict=True):
        bound = 4e-3 * numpy.abs(numpy.nan_to_num(theirs)).max()
        numpy.testing.assert_allclose(ours, theirs, atol=bound)
    return function.explanation, "\n".join(str(x.message) for x in remarks)


def _is_raised(explanation, remarks):
    # The explanation has a precision for each GEMM that is left.
    return "an attention's gradient" in remarks and "precision" not in explanation


def _attention(edit=lambda s: s, softmax=jax.nn.softmax, wide=False):
    def attend(q, k, v, *others):
        kind = jnp.float32 if wide else None
        s = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=kind) / 4
        p = softmax(edit(s, *others)).astype(v.dtype)
        return jnp.einsum("bhqk,bkhd->bqhd", p, v)

    return attend


def _with_gradient(backward):
    softmax = jax.custom_vjp(lambda s: jax.nn.softmax(s))
    softmax.defvjp(lambda s: (softmax(s),) * 2, lambda p, dp: (backward(p, dp),))
    return softmax


def _sum(x):
    return x.sum(-1, keepdims=True)


def _by_hand(s):
    """Autodiff also goes through the max, whose terms cancel."""
    powers = jnp.exp(s - s.max(-1, keepdims=True))
    return powers / _sum(powers)


def _repeated(q, k, v):
    return _attention()(q, *(jnp.repeat(x, HEADS // 2, 2) for x in (k, v)))


def _widened(q, k, v):
    """This is how PyTorch decomposes `scaled_dot_product_attention`."""
    wide = (x.astype("f4") * scale for x, scale in ((q, 0.7), (k, 0.3), (v, 1)))
    return _attention()(*wide).astype(q.dtype)


def _keys_first(q, k, v):
    p = jax.nn.softmax(jnp.einsum("bkhd,bqhd->bhkq", k, q * 0.25), axis=2)
    return jnp.einsum("bkhd,bhkq->bqhd", v, p)


SPELLINGS = {
    "plain": _attention(),
    "wide": _attention(wide=True),
    "causal": _attention(lambda s: jnp.where(CAUSAL, s, -1e30), wide=True),
    "capped": _attention(lambda s: jnp.where(CAUSAL, 2 * jnp.tanh(s / 2), -jnp.inf)),
    "by hand": _attention(softmax=_by_hand, wide=True),
    "factored": _attention(softmax=_with_gradient(lambda p, d: p * (d - _sum(p * d)))),
    "PyTorch": _attention(softmax=_with_gradient(lambda p, d: d * p - p * _sum(d * p))),
    "doubled": _attention(
        softmax=_with_gradient(lambda p, d: 2 * p * (d - _sum(p * d)))
    ),
    "widened": _widened,
    "keys first": _keys_first,
    "recomputed": jax.checkpoint(_attention()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name):
    assert _is_raised(*_check(_step(SPELLINGS[name]), _arrays()))


def _library(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, mask=CAUSAL)


@pytest.mark.parametrize("attend", [_library, _repeated])
def test_grouped_heads(attend):
    assert _is_raised(*_check(_step(attend), _arrays(key_heads=2)))


@pytest.mark.parametrize("wanted", [(0, 2), (1, 2)])
def test_some_gradients_and_no_result(wanted):
    def loss(q, k, v, gradient):
        return (_attention()(q, k, v) * gradient).sum()

    gradient, *inputs = _arrays()
    assert _is_raised(*_check(jax.grad(loss, wanted), [*inputs, gradient]))


@pytest.mark.parametrize("batch", [1, BATCH])
def test_a_bias_gets_its_gradient(batch):
    attend = _attention(lambda s, bias: jnp.where(CAUSAL, s + bias, -1e30), wide=True)
    arrays = _arrays(HEADS, (batch, HEADS, QUERIES, KEYS))
    assert _is_raised(*_check(_step(attend), arrays))


@pytest.mark.parametrize("fill", [-1e30, -numpy.inf])
@pytest.mark.parametrize("adds", [False, True])
def test_a_row_that_is_wholly_masked_is_as_in_the_source(fill, adds):
    visible = numpy.ones((BATCH, HEADS, QUERIES, KEYS), bool)
    visible[1, 2, 5] = visible[..., 30:] = False

    def edit(s):
        return s + jnp.where(visible, 0, fill) if adds else jnp.where(visible, s, fill)

    assert _is_raised(*_check(_step(_attention(edit, wide=True)), _arrays()))


def test_a_bias_that_empties_a_causal_row_gives_the_source_s_nans():
    attend = _attention(
        lambda s, bias: jnp.where(CAUSAL, s + bias, -jnp.inf), wide=True
    )
    arrays = _arrays(HEADS, (BATCH, HEADS, QUERIES, KEYS))
    arrays[-1][1, 2, 5] = -numpy.inf
    assert "let the select give a finite number" in _check(_step(attend), arrays)[1]


def _with_entropy(q, k, v):
    s = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4
    p = jax.nn.softmax(s)
    return jnp.einsum("bhqk,bkhd->bqhd", p, v) + (p * p).mean()


OTHERS = {
    "no row sum": _attention(softmax=_with_gradient(lambda p, d: p * d)),
    "wrong sign": _attention(
        softmax=_with_gradient(lambda p, d: p * (d + _sum(p * d)))
    ),
    "wrong axis": _attention(
        softmax=_with_gradient(lambda p, d: p * (d - (p * d).sum(2, keepdims=True)))
    ),
    "straight through": _attention(
        lambda s: s + jax.lax.stop_gradient(jnp.tanh(s) - s)
    ),
    "sine": _attention(jnp.sin),
    "entropy": _with_entropy,
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_gradients_stay_as_they_are(name):
    explanation, remarks = _check(_step(OTHERS[name]), _arrays())
    assert "and its softmax" not in explanation
    assert "backward pass are not fused into an attention, as" in remarks


def test_an_old_chip_keeps_the_gemms():
    _, remarks = _check(_step(_attention()), _arrays(), chip="sm_75")
    assert "the chip is older than sm_80" in remarks
