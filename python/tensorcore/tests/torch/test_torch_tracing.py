"""Direct calls while PyTorch traces, transforms or watches its ops."""

import gc

import numpy
import pytest

import tensorcore
from tensorcore.tests.support.torch_compile import DEVICE, TIME_OUT, torch

forward_ad, functional = torch.autograd.forward_ad, torch.nn.functional
pytestmark = [
    TIME_OUT,
    pytest.mark.filterwarnings("ignore:.*torch.jit.*(deprecated|not supported)"),
]

ACCUMULATE = """!m = memref<16x16xf16>
func.func @accumulate(%a: !m, %factor: f32, %c: !m) {
  tensorcore.gemm ins(%a, %a : !m, !m) outs(%c : !m) alpha(%factor) beta(%factor)
  return
}"""
SQUARE = """!t = tensor<16x16xf16>
func.func @square(%a: !t) -> !t {
  %empty = tensor.empty() : !t
  %c = tensorcore.gemm ins(%a, %a : !t, !t) outs(%empty : !t) -> !t
  return %c : !t
}"""


def integers(*batch):
    return torch.randint(-2, 3, (*batch, 16, 16), device=DEVICE).half()


def ours(a, b):
    total, out = b.clone(), torch.empty_like(a).T
    tensorcore.compile(ACCUMULATE)(a, 2.0, total)
    assert tensorcore.matmul(a, b, out=out) is out
    image, heads = a.view(1, 16, 4, 4), a[None, None]
    return (
        total,
        out,
        tensorcore.compile(SQUARE)(a),
        tensorcore.linear(a, b, b[0], activation="relu", out_dtype=torch.float32),
        tensorcore.conv(image, b[..., None, None], stride=[2, 1]),
        *tensorcore.attention(heads, heads, b[None, None], return_lse=True),
    )


def assert_right(got, a, b):
    a, b = a.double(), b.double()
    scores = (a @ a.T / 4)[None, None]
    exact = (
        2 * (a @ a + b),
        a @ b,
        a @ a,
        functional.linear(a, b, b[0]).relu(),
        functional.conv2d(a.view(1, 16, 4, 4), b[..., None, None], stride=[2, 1]),
        scores.softmax(-1) @ b,
        scores.logsumexp(-1),
    )
    torch.testing.assert_close([x.double() for x in got], exact, atol=0.01, rtol=0)


def _make_fx(**keywords):
    from torch.fx.experimental.proxy_tensor import make_fx

    return lambda function, inputs: make_fx(function, **keywords)(*inputs)


def _export(function, inputs):
    class Model(torch.nn.Module):
        def forward(self, a, b):
            return function(a, b)

    return torch.export.export(Model(), inputs, strict=False).module()


TRACERS = {
    "jit": lambda function, inputs: torch.jit.trace(function, inputs),
    "make_fx": _make_fx(),
    "pre_dispatch": _make_fx(pre_dispatch=True),
    "symbolic": _make_fx(tracing_mode="symbolic"),
    "export": _export,
    "functionalize": lambda function, _: torch.func.functionalize(function),
    "dynamo": lambda function, _: torch.compile(function, backend="eager"),
}


@pytest.mark.filterwarnings("ignore:Dynamo")
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_computes_on_new_inputs(tracer):
    if tracer == "jit" and not hasattr(torch.jit, "trace"):
        pytest.skip("this release of PyTorch has no torch.jit.trace")
    traced = TRACERS[tracer](ours, (integers(), integers()))
    # The trace outlives the functions that it called.
    tensorcore.trim()
    gc.collect()
    a, b = integers(), integers()
    assert_right(traced(a, b), a, b)


def test_vmap():
    a, b = integers(2), integers(2)
    got = torch.vmap(ours)(a, b)
    for index in range(2):
        assert_right([x[index] for x in got], a[index], b[index])


def test_fake_tensors_get_the_forms_of_real_ones_and_launch_nothing():
    from torch._subclasses import FakeTensorMode

    def forms(tensors):
        return [(x.shape, x.stride(), x.dtype, x.device) for x in tensors]

    a, b, mode = integers(), integers(), FakeTensorMode()
    real, calls = ours(a, b), tensorcore.totals()["calls"]
    fakes = mode.from_tensor(a), mode.from_tensor(b)
    with mode:
        assert forms(ours(*fakes)) == forms(real)
    assert forms(ours(*fakes)) == forms(real)
    with pytest.raises(tensorcore.Error, match="other: a FakeTensor"):
        tensorcore.matmul(a, fakes[1])
    assert tensorcore.totals()["calls"] == calls


def test_a_dispatch_mode_sees_each_call():
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = []

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
            seen.append(op.name())
            return op(*arguments, **(keywords or {}))

    a, b = integers(), integers()
    with Watcher():
        got = ours(a, b)
        with pytest.raises(tensorcore.Error, match="takes no stream"):
            tensorcore.matmul(a, b, stream=0)
        with pytest.raises(tensorcore.Error, match="only on tensors"):
            tensorcore.matmul(a, numpy.ones((16, 16), "float16"))
        with pytest.raises(tensorcore.Error, match="first array is a tensor"):
            tensorcore.matmul(numpy.ones((16, 16), "float16"), b)
    assert_right(got, a, b)
    own = [name.partition("::")[2] for name in seen if name.startswith("tensorcore")]
    assert own == ["call", "matmul", "call", "linear", "conv", "attention"]


def test_no_derivative_is_dropped():
    a, b = integers(), integers()

    def multiply(x):
        return tensorcore.matmul(b, x)

    traced = TRACERS["make_fx"](multiply, (a,))
    for function in (multiply, traced, tensorcore.compile(SQUARE)):
        with forward_ad.dual_level():
            with pytest.raises(tensorcore.Error, match="forward-mode"):
                function(forward_ad.make_dual(a, b))
            assert function(a).shape == (16, 16)
        with pytest.raises(tensorcore.Error, match="forward-mode"):
            torch.func.jvp(torch.vmap(function), (a[None],), (b[None],))
    with pytest.raises(tensorcore.Error, match="gradients are not recorded"):
        torch.func.vjp(torch.vmap(tensorcore.compile(SQUARE)), a[None])
    for function in (multiply, traced):
        _, pull_back = torch.func.vjp(torch.vmap(function), a[None])
        assert torch.equal(pull_back(a[None])[0][0], b.T @ a)


def test_a_user_s_own_derivative_may_call_us():
    a, b = integers(), integers()

    class Matmul(torch.autograd.Function):
        forward = jvp = staticmethod(lambda _, x: tensorcore.matmul(x, b))

    with forward_ad.dual_level():
        y, tangent = forward_ad.unpack_dual(Matmul.apply(forward_ad.make_dual(a, b)))
    assert torch.equal(y, a @ b)
    assert torch.equal(tangent, b @ b)
