"""Training steps that JAX exports get the same fusions as PyTorch's."""

import numpy
import pytest

import tensorcore

jax = pytest.importorskip("jax", reason="JAX is not installed")
iree = pytest.importorskip("iree.compiler", reason="IREE is not installed")

pytestmark = pytest.mark.filterwarnings("ignore:.*remark")
jnp = jax.numpy


def _check(step, *arguments, **options):
    """Compares a step with JAX's own results, and returns the explanation."""
    from iree.compiler import ir, passmanager

    with ir.Context():
        module = ir.Module.parse(jax.jit(step).lower(*arguments).as_text())
        passes = "builtin.module(inline, iree-stablehlo-input-transformation-pipeline)"
        passmanager.PassManager.parse(passes).run(module.operation)
        function = tensorcore.compile(str(module), **options)
    with jax.default_matmul_precision("highest"):
        expected = jax.tree.leaves(step(*arguments))
    for ours, theirs in zip(function(*arguments), expected, strict=True):
        numpy.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    return function.explanation


def _from_log_softmax(logits, labels):
    picked = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1)
    return -jnp.nansum(picked)


def _from_logsumexp(logits, labels):
    picked = jnp.take_along_axis(logits, labels[..., None], -1)[..., 0]
    return jnp.nansum(jax.nn.logsumexp(logits, -1) - picked)


@pytest.mark.parametrize("rows", [(6,), (2, 3)])
@pytest.mark.parametrize("cross_entropy", [_from_log_softmax, _from_logsumexp])
def test_the_gradient_of_a_label_is_no_scatter(cross_entropy, rows):
    random = numpy.random.default_rng(0)
    x, w = (random.normal(size=s).astype("f4") for s in ((*rows, 16), (101, 16)))
    # JAX counts a negative label from the end, and gives a NaN beyond it.
    labels = numpy.array([0, 100, 7, 7, -2, 101], "int32").reshape(rows)

    def loss(w, x, labels):
        return cross_entropy(x @ w.T, labels)

    explanation = _check(jax.value_and_grad(loss, (0, 1)), w, x, labels)
    assert "scatter" not in explanation
    assert "rows of 101 elements start at multiples" in explanation


def test_a_batch_norm_s_sums_start_in_the_convolutions():
    random = numpy.random.default_rng(0)
    x, first, second = (
        random.normal(size=shape).astype("f4") * scale
        for shape, scale in (((3, 19, 19, 32), 1), *[((1, 1, 32, 32), 0.2)] * 2)
    )

    def convolve(x, w):
        layouts = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layouts)

    def loss(first, second, x):
        y = convolve(x, first)
        y = (y - y.mean((0, 1, 2))) * jax.lax.rsqrt(y.var((0, 1, 2)) + 1e-5)
        return jnp.square(convolve(jnp.tanh(y), second)).mean()

    explanation = _check(jax.value_and_grad(loss, (0, 1)), first, second, x, sm_count=2)
    # The second stage reads one total for each block of 16 pixels.
    assert "reduction over 68 for each of 32" in explanation
