"""The gradient of logits crosses a graph break with aligned rows."""

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    BACKEND,
    TIME_OUT,
    assert_as_close,
    fresh_compiler,
    torch,
    widen,
)

# isort: split
# Without PyTorch, the import above has skipped this module.
from tensorcore._torch import gradients

functional = torch.nn.functional
pytestmark = TIME_OUT
CLASSES, PADDED = 101, 104


@pytest.fixture(autouse=True)
def small_gradients(monkeypatch, tmp_path):
    # The keys of PyTorch's caches do not see this patch.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(gradients, "_MIN_BYTES", 0)


def _loss(logits, labels):
    return functional.cross_entropy(logits.float().flatten(0, 1), labels)


def _run(model, loss=_loss, mode=None):
    """Checks a step whose logits come from `model`. Returns their gradient's pitch."""
    inputs = [
        torch.randn(x).bfloat16() / 2 for x in ((2, 9, 32), (CLASSES, 32), CLASSES)
    ]
    labels, pitches = torch.randint(CLASSES, (18,)), []

    @torch.compiler.disable
    def watch(logits):
        logits.register_hook(lambda gradient: pitches.append(gradient.stride(-2)))

    def step(*leaves):
        logits = model(*leaves)
        watch(logits)
        return loss(logits, labels)

    def differentiate(function, inputs):
        leaves = [x.clone().requires_grad_() for x in inputs]
        return torch.autograd.grad(function(*leaves), leaves)

    compiled = torch.compile(step, backend=BACKEND, mode=mode)
    # The third step replays a CUDA graph.
    for _ in range(3 if mode else 1):
        torch.compiler.cudagraph_mark_step_begin()
        got = [x.clone() for x in differentiate(compiled, inputs)]
    eager, exact = differentiate(step, inputs), differentiate(step, map(widen, inputs))
    assert_as_close(got, eager, exact, torch.bfloat16)
    assert all(x.is_contiguous() for x in got)
    return pitches[0]


def test_the_loss_writes_the_rows_that_the_layer_asks_for():
    assert _run(functional.linear) == PADDED
    # Now the graphs come from PyTorch's caches.
    torch.compiler.reset()
    assert _run(functional.linear) == PADDED


@pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA graphs need a GPU")
def test_cuda_graphs_hand_it_over_too():
    assert _run(functional.linear, mode="reduce-overhead") == PADDED


def test_a_loss_that_is_not_compiled_gives_the_same_gradients():
    assert _run(functional.linear, torch.compiler.disable(_loss)) == CLASSES


class _Addressed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient.contiguous().as_strided((2, 9, CLASSES), (909, CLASSES, 1)) * 1


@pytest.mark.parametrize("after", [torch.tanh, _Addressed.apply])
def test_a_gradient_that_other_ops_read_is_not_padded(after):
    assert _run(lambda *x: after(functional.linear(*x))) == CLASSES


def test_a_loss_that_is_compiled_alone_pads_nothing():
    logits = torch.randn(2, 9, CLASSES).bfloat16().requires_grad_() * 1
    loss = torch.compile(_loss, backend=BACKEND)(logits, torch.randint(CLASSES, (18,)))
    assert torch.autograd.grad(loss, logits)[0].is_contiguous()
