"""What the back end fuses in a training step, and how it bounds the step's memory."""

import contextlib
import re
from unittest import mock

import pytest

import tensorcore
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    BACKEND,
    TIME_OUT,
    Compiled,
    assert_as_close,
    check_model,
    fresh_compiler,
    torch,
    widen,
)

# isort: split
# Without PyTorch, the import above has skipped this module.
from tensorcore._torch import memory, partition
from tensorcore._torch.importer.builder import Builder

functional, bf16 = torch.nn.functional, torch.bfloat16
pytestmark = TIME_OUT


def leaves(*shapes):
    return [(torch.randn(x) / x[-1] ** 0.25).to(bf16).requires_grad_() for x in shapes]


@pytest.fixture
def graphs():
    """The launches of each graph that is compiled."""
    found, original = [], partition.partition

    def record(graph, **arguments):
        original(graph, **arguments)
        targets = (node.target for node in graph.nodes)
        found.append([x.launch for x in targets if hasattr(x, "launch")])

    with mock.patch("tensorcore._torch.backend.partition", record):
        yield found


@pytest.fixture
def small_savings(monkeypatch, tmp_path):
    # The keys of PyTorch's caches do not see this patch.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(memory, "_MIN_SAVING", 1024)


def differentiate(function, inputs):
    """Returns the results, and the gradients of the first."""
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    wanted = [x for x in inputs if x.requires_grad]
    return [*results, *torch.autograd.grad(results[0], wanted)]


def assert_right(got, function, inputs):
    eager, exact = (differentiate(function, x) for x in (inputs, [*map(widen, inputs)]))
    # Each tensor is judged alone, because the loss is far larger than its gradients.
    for tensors in zip(got, eager, exact, strict=True):
        assert_as_close(*([x.detach()] for x in tensors), bf16)


def check_gradients(function, *inputs):
    assert_right(differentiate(Compiled(function), inputs), function, inputs)


def count_writes(launches):
    return sum(len(launch.translation.region.writes) for launch in launches)


def _loss_and_logits(x, w, labels):
    logits = functional.linear(x, w)
    wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return functional.cross_entropy(wide.flatten(0, -2), labels.flatten()), logits


def _loss(*inputs):
    return _loss_and_logits(*inputs)[0]


def _classifier(rows, classes):
    labels = torch.randint(classes, rows)
    labels.view(-1)[:3] = torch.tensor([0, -100, classes - 1])
    return *leaves((*rows, 16), (classes, 16)), labels


@pytest.mark.parametrize("rows", [(48,), (2, 24)], ids=["matrix", "sequences"])
def test_a_cross_entropy_stores_only_narrow_logits(graphs, rows):
    check_gradients(_loss, *_classifier(rows, 1001))
    (forward,), (backward,) = graphs
    for launch in forward, backward:
        parameters = launch.function._parameters
        arrays = [
            torch.empty(x.shape, dtype=getattr(torch, x.dtype)) for x in parameters
        ]
        assert all(x.dtype == bf16 for x in arrays if x.numel() >= 48 * 1001)
        # The only large temporary is the gradient of the logits, in 16 bits.
        limit = 48 * 1001 * (4 if launch is backward else 1)
        assert launch.function.workspace_size(*arrays) < limit
    explanation = backward.function.explanation
    assert "reduction over 1001" not in explanation
    # Only the two arguments have copies, for the case that they are misaligned.
    repacked = re.findall(r"repack +elementwise over (\w+)", explanation)
    assert sorted(map(int, repacked)) == [48 * 16, 1001 * 16]


@pytest.mark.parametrize("label", [1001, -1])
def test_a_label_out_of_range_is_an_error(label):
    x, w, labels = _classifier((48,), 1001)
    labels[7] = label
    with pytest.raises(tensorcore.Error, match="out of range"):  # noqa: PT012
        Compiled(_loss)(x, w, labels)
        tensorcore.wait()


def test_a_swiglu_s_gradient_is_one_gemm_with_two_results(graphs):
    def block(x, gate, up, down):
        return ((functional.silu(x @ gate) * (x @ up)) @ down).square().sum()

    check_gradients(block, *leaves((40, 16), (16, 64), (16, 64), (64, 16)))
    (backward,) = graphs[1]
    # The only SIMT kernel has the gradient of the square.
    kernels = re.findall(r"kernel +(\w+ over \w+)", backward.function.explanation)
    assert kernels == [f"elementwise over {40 * 16}"]


def _layers(x, *weights):
    for w in weights:
        x = (x @ w).tanh()
    return x.square().sum()


@pytest.mark.usefixtures("small_savings")
def test_training_graphs_are_cut_and_no_other(graphs):
    inputs = leaves(*[(48, 48)] * 6)
    check_gradients(_layers, *inputs)
    with torch.no_grad():
        Compiled(_layers)(*inputs)
    forward, backward, inference = map(len, graphs)
    assert forward > 1
    assert backward > 1
    assert inference == 1


def test_a_small_backward_graph_is_not_cut(graphs):
    check_gradients(_layers, *leaves(*[(48, 48)] * 6))
    assert list(map(len, graphs)) == [1, 1]


@pytest.mark.usefixtures("small_savings")
@pytest.mark.parametrize("rows", [(48,), (2, 24)], ids=["matrix", "sequences"])
def test_the_gradient_of_logits_overwrites_them(graphs, rows):
    check_gradients(_loss, *_classifier(rows, 200))
    assert count_writes(graphs[1]) == 1


@pytest.mark.usefixtures("small_savings")
@pytest.mark.parametrize("rows", [(48,), (2, 24)], ids=["matrix", "sequences"])
def test_logits_that_are_returned_stay_intact(graphs, rows):
    check_gradients(_loss_and_logits, *_classifier(rows, 200))
    assert count_writes(graphs[1]) == 0


def _step(inputs, retains):
    """Compiles anew with PyTorch's caches on, and checks one or two backward passes."""
    torch.compiler.reset()
    loss, passes = torch.compile(_loss, backend=BACKEND)(*inputs), []
    for keeps in [True, False] if retains else [False]:
        passes.append(torch.autograd.grad(loss, inputs[:2], retain_graph=keeps))
    assert all(map(torch.equal, passes[0], passes[-1]))
    assert_right([loss, *passes[0]], _loss, inputs)


@pytest.mark.usefixtures("small_savings")
@pytest.mark.parametrize("order", [(True, False, True), (False, True, False)])
def test_a_retained_graph_runs_twice_beside_a_cached_one(graphs, order):
    inputs = _classifier((48,), 200)
    with torch._functorch.config.patch(enable_autograd_cache=False):
        for retains in order:
            _step(inputs, retains)
    # The forward graph is compiled once, and so is each variant of the backward one.
    assert list(map(count_writes, graphs)) == [0, not order[0], not order[1]]


@pytest.mark.usefixtures("small_savings")
@pytest.mark.parametrize("first", [True, False])
def test_autograd_s_cache_never_runs_an_overwriting_graph_twice(first):
    inputs = _classifier((48,), 200)
    _step(inputs, first)
    _step(inputs, False)
    # This cache has one entry for both variants, and PyTorch refuses the wrong one.
    refusal = pytest.raises(RuntimeError, match="non-empty donated buffers")
    with contextlib.nullcontext() if first else refusal:
        _step(inputs, True)


def test_a_saved_tensor_with_a_saved_view_is_never_overwritten(monkeypatch):
    graph, shared = torch.fx.Graph(), torch.empty(4, 8)
    for name, value in (("a", shared), ("b", shared.t()), ("c", torch.empty(4, 8))):
        graph.placeholder(name).meta["val"] = value
    graph.output(())
    monkeypatch.setattr(memory, "get_donated_idxs", lambda: [0, 1, 2])
    memory.mark_training(graph, is_backward=True)
    inputs = graph.find_nodes(op="placeholder")
    assert [node.meta[memory._SAVED] for node in inputs] == [False, False, True]


@pytest.mark.parametrize(
    ("pool", "dynamic"),
    [
        ({"kernel_size": 3, "stride": 2, "padding": 1}, False),
        ({"kernel_size": 3, "stride": 2, "padding": 1}, True),
        ({"kernel_size": 2}, False),
        ({"kernel_size": (2, 3), "stride": (3, 2), "ceil_mode": True}, False),
        ({"kernel_size": 2, "stride": 1, "padding": (1, 0)}, False),
    ],
)
def test_the_gradient_of_a_max_pool_is_ours(graphs, pool, dynamic):
    # Few distinct values make many ties, and every sum exact.
    x = torch.randint(4, (2, 11, 14, 8)).to(bf16).permute(0, 3, 1, 2).requires_grad_()

    def run(function):
        y = function(x)
        weights = torch.arange(y.numel()).reshape(y.shape) % 7
        return torch.autograd.grad(y, x, weights.to(bf16))[0]

    def step(x):
        return functional.max_pool2d(x, **pool)

    assert torch.equal(run(Compiled(step, dynamic=dynamic)), run(step))
    assert "max_pool2d_with_indices_backward" in graphs[1][0].translation.source


@pytest.mark.parametrize("has_norms", [True, False])
def test_only_the_first_normed_activation_is_recomputed(
    graphs, small_savings, has_norms
):
    layers = []
    for channels in (8, 16, 24):
        layers.append(torch.nn.Conv2d(channels, channels + 8, 1, bias=False))
        layers += [torch.nn.BatchNorm2d(channels + 8)] * has_norms + [torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)
    x = torch.randn(4, 8, 6, 6).to(memory_format=torch.channels_last)
    check_model(model, [x], bf16, training=True)
    results = [x for launch in graphs[0] for x in launch.translation.region.results]
    activations = [x for x in results if x.target is torch.ops.aten.relu.default]
    channels = sorted(x.meta["val"].shape[1] for x in activations)
    assert channels == ([24, 32] if has_norms else [16, 24, 32])


@pytest.mark.parametrize("hides_offsets", [False, True])
def test_a_max_pool_s_indices_and_its_gradient_from_them(hides_offsets, monkeypatch):
    if hides_offsets:
        # So it is where the indices come from another region.
        forget = property(lambda _: {}, lambda *_: None)
        monkeypatch.setattr(Builder, "window_offsets", forget, raising=False)
    x = torch.randint(4, (2, 11, 14, 8)).to(bf16).permute(0, 3, 1, 2).requires_grad_()

    def step(x):
        y, indices = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
        return y.sum(), indices

    for ours, theirs in zip(
        differentiate(Compiled(step), [x]), differentiate(step, [x]), strict=True
    ):
        assert torch.equal(ours, theirs)
