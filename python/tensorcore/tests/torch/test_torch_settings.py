"""The PyTorch back end's options, the settings that it follows, and the caches."""

import sys

import pytest

import tensorcore
from tensorcore.tests.support.processes import run
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    BACKEND,
    DEVICE,
    TIME_OUT,
    Compiled,
    fresh_compiler,
    partitioned,
    torch,
)

functional = torch.nn.functional
pytestmark = TIME_OUT

# TF32 rounds this value to 1.
FINE = 1 + 2**-15


def _both(x, w):
    return x[0, 0] @ w[..., 0, 0].T, functional.conv2d(x, w)


def _are_exact(compiled):
    x, w = torch.full((1, 8, 8, 8), FINE), torch.eye(8)[..., None, None]
    return [bool(y.eq(FINE).all()) for y in compiled(x, w)]


@pytest.fixture(autouse=True)
def _restore_settings():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        yield
    torch.set_float32_matmul_precision("highest")
    torch.use_deterministic_algorithms(False)


def test_tf32_follows_each_setting_as_it_changes():
    # With no report, PyTorch's caches are on.
    compiled = torch.compile(_both, backend=BACKEND)
    assert _are_exact(compiled) == [True, False]
    torch.backends.cudnn.allow_tf32 = False
    assert _are_exact(compiled) == [True, True]
    torch.set_float32_matmul_precision("high")
    assert _are_exact(compiled) == [False, True]


def test_an_option_beats_a_setting():
    assert _are_exact(Compiled(_both, options={"precision": "high"})) == [True, True]


def test_determinism_reaches_the_compiler():
    def deterministic():
        x, w, found = torch.ones(1, 8, 8, 8), torch.ones(8, 8, 1, 1), []
        for function in (lambda x, _: x @ x, functional.conv2d):
            torch.compiler.reset()
            _, (launch,) = partitioned(lambda x, w, f=function: f(x, w), x, w)
            found.append(("deterministic", True) in launch.translation.options)
        return found

    assert deterministic() == [False, False]
    torch.backends.cudnn.deterministic = True
    assert deterministic() == [False, True]
    torch.use_deterministic_algorithms(True)
    assert deterministic() == [True, True]


def test_an_option_of_both_compilers_reaches_both():
    from tensorcore._torch.backend import SHARED_OPTIONS

    with pytest.raises(tensorcore.Error, match="the options are") as refusal:
        tensorcore.compile("", unknown=1)
    ours = str(refusal.value).partition("the options are ")[2].replace("-", "_")
    shared = set(ours.split(", ")) & set(torch._inductor.config.get_config_copy())
    assert {"deterministic"} <= shared <= set(SHARED_OPTIONS)

    seen = []

    def watch(graph):
        seen.extend(getattr(torch._inductor.config, name) for name in shared)

    options = dict.fromkeys(SHARED_OPTIONS, True) | {"post_grad_custom_pre_pass": watch}
    _, (launch,) = partitioned(lambda x: x @ x, torch.ones(8, 8), options=options)
    assert launch.translation.options == (
        ("batch_invariant", True),
        ("deterministic", True),
    )
    assert seen == [True] * len(shared)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precison": "high"}, "precison"),
        ({"precision": "low"}, "low"),
        ({"fp8_history": 4}, "fp8_history needs an argument"),
        ({"chip": ["sm_80"]}, "is no option"),
        ({"report": True}, "report is a function"),
    ],
)
def test_a_wrong_option_is_an_error(options, message):
    with pytest.raises(Exception, match=message):
        Compiled(lambda x: x @ x, options=options)(torch.ones(8, 8))


def test_inductor_gets_its_own_options_and_keeps_the_users_pass():
    seen = []

    def watch(graph):
        seen.append(torch._inductor.config.max_fusion_size)

    options = {"post_grad_custom_pre_pass": watch, "max_fusion_size": 7}
    compiled, _ = partitioned(lambda x: x @ x, torch.ones(8, 8), options=options)
    assert (seen, compiled.taken) == ([7], ["gemm"])


def test_a_mode_goes_to_inductor():
    seen = []

    def watch(graph):
        seen.append(torch._inductor.config.triton.cudagraphs)

    compiled = torch.compile(lambda x: x @ x, backend=BACKEND, mode="reduce-overhead")
    calls = tensorcore.totals()["calls"]
    with torch._inductor.config.patch(post_grad_custom_pre_pass=watch):
        assert compiled(torch.ones(8, 8)).eq(8).all()
    assert seen == [True]
    assert tensorcore.totals()["calls"] > calls


def test_inductors_wrapper_in_cpp_keeps_every_op():
    options = {"cpp_wrapper": True}
    compiled, _ = partitioned(lambda x: x @ x, torch.ones(8, 8), options=options)
    assert compiled.left == ["only Inductor's Python wrapper can call our kernels"]


def test_the_name_needs_no_import_and_cpu_tensors_stay_with_pytorch():
    script = """
import torch
x, options = torch.ones(8, 8), {"report": print}
print(torch.compile(lambda x: x @ x, backend="tensorcore", options=options)(x).sum())
"""
    done = run(sys.executable, "-c", script)
    assert done.stdout.splitlines() == [
        "left mm(float32[8, 8], float32[8, 8]): its tensors are on the cpu",
        "tensor(512.)",
    ], done.stderr


def test_a_second_process_runs_from_pytorchs_caches(tmp_path):
    script = f"""
import torch, tensorcore
from tensorcore._torch.backend import Backend
from torch._dynamo.utils import counters
torch.set_default_device({DEVICE!r})
w = torch.ones(8, 8, requires_grad=True)
y = torch.compile(lambda x: x @ w, backend=Backend([{DEVICE!r}]))(torch.ones(4, 8))
y.backward(torch.ones(4, 8))
hits = counters["aot_autograd"]["autograd_cache_hit"]
print(hits, int(tensorcore.totals()["calls"]), int(y.sum()), int(w.grad.sum()))
"""
    for hits in (0, 1):
        done = run(sys.executable, "-c", script, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
        assert done.stdout == f"{hits} 2 256 256\n", done.stderr
