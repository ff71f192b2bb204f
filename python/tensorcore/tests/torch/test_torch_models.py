"""Models under `torch.compile`: small ones in the simulator, whole ones on a GPU."""

import re

import pytest

from tensorcore.tests.support import gpu
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    BACKEND,
    DEVICE,
    TIME_OUT,
    TYPES,
    check_model,
    exact_convolutions,
    fresh_compiler,
    step,
    torch,
)

# isort: split
# Without PyTorch, the import above has skipped this module.
from tensorcore.tests.support import networks

pytestmark = TIME_OUT

SMALL = {
    "resnet": networks.Network(lambda: networks.ResNet((2,), 8, 8), (3, 3, 16, 16)),
    "bert": networks.Network(lambda: networks.Bert(1, 16, 8, 50), (3, 6), words=50),
    "llama": networks.Network(lambda: networks.LlamaBlock(16, 24, 8, 1, 6), (3, 6, 16)),
}
# Symbolic sizes make Inductor much slower.
SMALLER = SMALL | {
    "resnet": networks.Network(lambda: networks.ResNet((1,), 8, 8), (3, 3, 16, 16))
}
PHASES = pytest.mark.parametrize("training", [False, True], ids=["infer", "train"])


def _assert_only_attention_is_left(compiled):
    assert compiled.taken
    assert set(compiled.left) <= {
        "the back end takes no attention on torch.float32",
        "the back end takes no gradient of such an attention",
    }


@PHASES
@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.usefixtures("exact_convolutions")
def test_small_models(name, types, training):
    dtype, autocast = TYPES[types]
    model, x = SMALL[name].build(dtype, DEVICE), SMALL[name].new_input(dtype, DEVICE)
    _assert_only_attention_is_left(check_model(model, [x], autocast, training=training))


@PHASES
@pytest.mark.parametrize("name", SMALL)
def test_one_compile_serves_every_batch(name, training):
    network, dtype = SMALLER[name], torch.bfloat16
    inputs = [network.new_input(dtype, DEVICE, batch) for batch in (5, 2)]
    torch._dynamo.mark_dynamic(inputs[0], 0)
    with torch._dynamo.config.patch(error_on_recompile=True):
        compiled = check_model(network.build(dtype, DEVICE), inputs, training=training)
    _assert_only_attention_is_left(compiled)


# Freezing folds each batch norm into a filter, and merges the GEMMs for Q, K and V.
@pytest.mark.parametrize(("name", "launches"), [("resnet", 9), ("bert", 5)])
def test_frozen_weights(name, launches):
    network, dtype = SMALL[name], torch.bfloat16
    model, x = network.build(dtype, DEVICE), network.new_input(dtype, DEVICE)
    # These settings freeze a CPU's graph like a GPU's, and keep it from oneDNN.
    as_on_gpu = {"cpp.weight_prepack": False, "cpp.enable_concat_linear": True}
    with torch._inductor.config.patch(as_on_gpu | {"freezing": True}):
        compiled = check_model(model, [x])
    _assert_only_attention_is_left(compiled)
    assert len(compiled.taken) == launches
    assert not any("batch_norm" in line for line in compiled.taken)


@PHASES
def test_images_stay_channels_last_in_a_model_that_has_them_first(training):
    from torch._inductor.utils import run_and_get_code

    network, dtype = SMALLER["resnet"], torch.bfloat16
    model = network.build(dtype, DEVICE).to(memory_format=torch.contiguous_format)
    x = network.new_input(dtype, DEVICE).contiguous()
    compiled = torch.compile(model, backend=BACKEND, options={"report": len})
    _, modules = run_and_get_code(step, compiled, model, x, None, training)
    # The batch of 3 distinguishes images from filters.
    transposed = r"linalg.transpose ins\(\S+ : tensor<3x([\dx]+)x\w+>"
    assert set(re.findall(transposed, " ".join(modules))) == {"3x16x16"}


def test_derivatives_fuse_into_backward_gemms():
    model = networks.BertLayer(16, 8)
    x = torch.randn(3, 6, 16)
    taken = check_model(model, [x], torch.bfloat16, training=True).taken
    assert any("gelu_backward" in line for line in taken)


class TestOnGpu:
    pytestmark = gpu.MARKS[0]

    @staticmethod
    def _check(network, types, batches, **keywords):
        dtype, autocast = TYPES[types]
        inputs = [network.new_input(dtype, DEVICE, batch) for batch in batches]
        model = network.build(dtype, DEVICE)
        compiled = check_model(model, inputs, autocast, **keywords)
        _assert_only_attention_is_left(compiled)

    @PHASES
    @pytest.mark.parametrize("name", networks.NETWORKS)
    def test_whole_models(self, name, training):
        network = networks.NETWORKS[name]
        batch = max(1, network.shape[0] // 4)
        self._check(network, "bf16", [batch], training=training)

    @PHASES
    @pytest.mark.parametrize("name", SMALL)
    def test_cuda_graphs(self, name, training):
        from torch._dynamo.utils import counters

        skipped = counters["inductor"]["cudagraph_skips"]
        # The calls warm up, record and replay.
        batches, ours = [4] * 4, {"triton.cudagraphs": True}
        self._check(SMALL[name], "autocast", batches, training=training, options=ours)
        assert counters["inductor"]["cudagraph_skips"] == skipped

    @pytest.mark.parametrize("name", SMALL)
    @pytest.mark.usefixtures("exact_convolutions")
    def test_changing_batches(self, name):
        self._check(SMALL[name], "f32", [2, 40, 7])

    def test_a_capture_by_the_user(self):
        network, dtype = SMALL["resnet"], torch.bfloat16
        compiled = torch.compile(network.build(dtype, DEVICE), backend="tensorcore")
        x, other = (network.new_input(dtype, DEVICE) for _ in range(2))
        graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            expected = compiled(other)
            with torch.cuda.graph(graph):
                y = compiled(x)
        x.copy_(other)
        graph.replay()
        assert torch.equal(y, expected)
