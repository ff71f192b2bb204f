"""Behavior specific to PyTorch and JAX: autograd, tracing and the order of ops."""

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.generators.layers import integers, wide
from tensorcore.tests.support.libraries import load
from tensorcore.tests.support.processes import SECONDS

pytestmark = pytest.mark.timeout(SECONDS, method="thread")


@pytest.fixture(params=["cpu", "cuda"])
def on_torch(request):
    library = load(f"torch-{request.param}")
    return library.module, *(library.convert(integers(16, 16)) for _ in range(2))


@pytest.fixture(params=["cpu", "cuda"])
def on_jax(request):
    library = load(f"jax-{request.param}")
    return library.module, *(library.convert(integers(16, 16)) for _ in range(2))


def reference(a, b):
    return (a.double() @ b.double()).half()


def test_a_parameter_records_a_gradient_only_if_asked(on_torch):
    torch, a, b = on_torch
    weight = torch.nn.Parameter(b)
    assert tensorcore.matmul(a, weight).requires_grad
    with pytest.raises(tensorcore.Error, match="other: gradients are not recorded"):
        tensorcore.matmul(numpy.ones((16, 16), "float16"), weight)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            out = torch.empty_like(a)
            assert torch.equal(tensorcore.matmul(weight, a, out=out), reference(b, a))


def test_autograd_notices_that_a_saved_tensor_was_written(on_torch):
    torch, a, b = on_torch
    saved = a.clone()
    loss = (torch.ones_like(a, requires_grad=True) * saved).sum()
    tensorcore.matmul(a, b, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    "spoil",
    [lambda b: b._neg_view(), lambda b: b.to_sparse(), lambda b: b.to("meta")],
    ids=["negated", "sparse", "meta"],
)
def test_a_tensor_that_is_not_plain_memory_is_refused(on_torch, spoil):
    _, a, b = on_torch
    with pytest.raises(tensorcore.Error, match=r"^other: [^\n]+$"):
        tensorcore.matmul(a, spoil(b))


def test_a_result_is_an_ordinary_tensor(on_torch):
    torch, a, b = on_torch
    result = tensorcore.matmul(a, b, out_dtype=torch.float32)
    assert torch.equal(result, reference(a, b).float())
    # A tensor that was imported through DLPack could not grow.
    assert result.resize_(32, 32).shape == (32, 32)


def test_jit_orders_a_call_between_its_neighbors(on_jax):
    jax, a, _ = on_jax
    rotation = jax.numpy.roll(jax.numpy.eye(16, dtype="float16", device=a.device), 1, 1)

    def chain(x):
        for _ in range(5):
            x = tensorcore.matmul(x + 1, rotation)
        return x

    for run in (chain, jax.jit(chain)):
        numpy.testing.assert_array_equal(run(a), numpy.roll(wide(a), 5, 1) + 5)


def test_vmap_makes_a_call_for_each_item(on_jax):
    jax, a, b = on_jax
    mapped = jax.vmap(tensorcore.matmul, (0, None))(jax.numpy.stack([a, b]), b)
    numpy.testing.assert_array_equal(mapped, wide([a, b]) @ wide(b))


def test_a_mistake_is_raised_before_xla_runs(on_jax):
    jax, a, b = on_jax
    with pytest.raises(tensorcore.Error, match="cannot be multiplied"):
        jax.jit(tensorcore.matmul)(a, b[1:])
    with pytest.raises(tensorcore.Error, match="other: expected an array of JAX"):
        tensorcore.matmul(a, numpy.asarray(b))
    with pytest.raises(tensorcore.Error, match="out: a JAX array is immutable"):
        tensorcore.matmul(numpy.asarray(a), numpy.asarray(a), out=b)
    function = tensorcore.compile(tensorcore.example("linear").read_text())
    with pytest.raises(tensorcore.Error, match="argument 0 holds f16"):
        function(a, b)
    with pytest.raises(tensorcore.Error, match="takes no stream"):
        function(a, b, stream=0)
