"""The helpers and fixtures that the tests of the PyTorch back end share."""

import copy
import logging
import math
from unittest import mock

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from tensorcore._torch import partition  # noqa: E402
from tensorcore._torch.backend import Backend  # noqa: E402

# Tensors are on this device by default, except those that a compiled function makes, as
# Dynamo ignores the default. CPU tensors run on the simulator.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BACKEND = Backend(devices=(DEVICE,))

# Inductor takes minutes on a whole model. No signal interrupts a hang in the driver.
TIME_OUT = pytest.mark.timeout(900, method="thread")

# Each entry has the parameters' type and the autocast type.
TYPES = {
    "f32": (torch.float32, None),
    "bf16": (torch.bfloat16, None),
    "autocast": (torch.float32, torch.bfloat16),
}


class Compiled:
    """A function or a model under the back end, with its report."""

    def __init__(self, function, options=None, devices=None, **keywords):
        self.lines = []
        options = {"report": self.lines.append, **(options or {})}
        backend = Backend(devices) if devices else BACKEND
        keywords = {"backend": backend, "fullgraph": True} | keywords
        self._compiled = torch.compile(function, options=options, **keywords)

    def __call__(self, *inputs, **keywords):
        return self._compiled(*inputs, **keywords)

    @property
    def taken(self):
        """The kernel that each op became, such as "gemm, with relu"."""
        return [x.partition(" as ")[2] for x in self.lines if x.startswith("took")]

    @property
    def ops(self):
        """The same without what is fused, such as "gemm"."""
        return [taken.partition(",")[0] for taken in self.taken]

    @property
    def left(self):
        """The reason for each op that stayed with PyTorch."""
        return [x.partition("): ")[2] for x in self.lines if x.startswith("left")]


def widen(x):
    if isinstance(x, torch.nn.Module):
        return copy.deepcopy(x).double()
    return x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x


def assert_as_close(got, eager, exact, dtype):
    """Asserts that each tensor has eager's form, and about eager's error or less."""
    # A gradient that should be zero is only noise, so the others give it a scale.
    typical = math.sqrt(
        sum(float(x.double().square().mean()) for x in exact) / len(exact)
    )
    for index, (ours, theirs, right) in enumerate(zip(got, eager, exact, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), index
        size = max(float(right.double().norm()), typical * math.sqrt(right.numel()) / 8)
        errors = [float((x.double() - right.double()).norm()) for x in (ours, theirs)]
        assert errors[0] <= 3 * errors[1] + 4 * torch.finfo(dtype).eps * size, index


def outputs(function, *inputs):
    with torch.no_grad():
        result = function(*inputs)
    return list(result) if isinstance(result, tuple) else [result]


def check(function, *inputs, **keywords):
    """Compares a function of tensors with eager PyTorch, and returns it compiled."""
    compiled = Compiled(function, **keywords)
    got, eager = outputs(compiled, *inputs), outputs(function, *inputs)
    exact = outputs(function, *map(widen, inputs))
    assert_as_close(got, eager, exact, inputs[0].dtype)
    return compiled


def step(run, model, x, autocast, training):
    """Returns the output, and in training the gradients and the updated buffers."""
    model.train(training).zero_grad()
    with (
        torch.set_grad_enabled(training),
        torch.autocast(x.device.type, autocast, enabled=autocast is not None),
    ):
        y = run(x)
    if not training:
        return [y.clone()]
    # Signs are exact in every type. An unweighted sum would have no gradient through a
    # final norm.
    generator = torch.Generator(DEVICE).manual_seed(0)
    signs = torch.randint(2, y.shape, generator=generator)
    y.backward((signs * 2 - 1).to(y))
    tensors = [y, *(p.grad for p in model.parameters()), *model.buffers()]
    return [tensor.detach().clone() for tensor in tensors]


def check_model(model, inputs, autocast=None, *, training=False, **keywords):
    """Compares a model with eager PyTorch on each input, and returns it compiled."""
    eager, exact = copy.deepcopy(model), widen(model)
    compiled = Compiled(model, **keywords)
    for x in inputs:
        assert_as_close(
            step(compiled, model, x, autocast, training),
            step(eager, eager, x, autocast, training),
            step(exact, exact, widen(x), None, training),
            autocast or next(model.parameters()).dtype,
        )
    return compiled


class _PartitionedError(Exception):
    pass


def partitioned(function, *inputs, **keywords):
    """Returns the report and the launches of the first graph, without running it."""
    launches, original = [], partition.partition

    def stop(graph, **arguments):
        original(graph, **arguments)
        targets = (node.target for node in graph.nodes)
        launches.extend(x.launch for x in targets if hasattr(x, "launch"))
        raise _PartitionedError

    compiled = Compiled(function, **keywords)
    with (
        mock.patch("tensorcore._torch.backend.partition", stop),
        pytest.raises(Exception, match=_PartitionedError.__name__),
    ):
        compiled(*inputs)
    return compiled, launches


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(DEVICE):
        yield


@pytest.fixture
def left_nodes():
    """The log's lines, one for each node of any kind that stays with Inductor."""
    lines, logger, handler = [], logging.getLogger("tensorcore"), logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    yield lines
    logger.setLevel(logging.NOTSET)
    logger.removeHandler(handler)


@pytest.fixture
def exact_convolutions():
    """Turns off cuDNN's default of TF32, which we follow and CPU eager does not."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
