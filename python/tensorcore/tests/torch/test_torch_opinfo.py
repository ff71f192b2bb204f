"""A sample of PyTorch's OpInfo database, against eager PyTorch.

One graph holds many samples, because each compile has a large fixed cost.
"""

import itertools
import random
import re

import pytest

from tensorcore.tests.support.torch_compile import (  # noqa: F401
    DEVICE,
    TIME_OUT,
    Compiled,
    exact_convolutions,
    fresh_compiler,
    left_nodes,
    torch,
)

pytest.importorskip("expecttest", reason="PyTorch's OpInfo needs expecttest")
pytestmark = [TIME_OUT, pytest.mark.usefixtures("exact_convolutions")]

# The back end takes the ops that these decompose into.
NAMES = {
    "pointwise": """abs add atan2 bitwise_xor clamp cos eq erf exp ge isnan log1p
        logical_and lt masked_fill maximum mul ne neg round rsqrt sigmoid sign sub
        true_divide where nn.functional.gelu nn.functional.hardswish""",
    "views": """cat chunk constant_pad_nd expand flip movedim permute repeat
        reshape select select_scatter slice_scatter split_with_sizes squeeze stack tril
        unbind unflatten""",
    "indexing": "cumsum gather index_copy index_select msort nn.functional.embedding",
    "reductions": """amax any log_softmax mean prod softmax sum var_mean
        nn.functional.group_norm nn.functional.layer_norm nn.functional.rms_norm""",
    "contractions": """addmm baddbmm bmm matmul nn.functional.conv2d
        nn.functional.conv_transpose1d nn.functional.linear""",
}
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.int64: 0}


def _cases(names, dtype, count):
    """Yields a description, a graph and its inputs, for `count` samples of each op."""
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.utils._pytree import tree_flatten, tree_leaves

    # The import would otherwise freeze the flags of `torch.backends` for other tests.
    with torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db

    ops = {op.name: op for op in op_db if not op.variant_test_name}
    generator = random.Random(str(dtype))
    for op in (ops[name] for name in names):
        if dtype not in op.supported_dtypes(DEVICE):
            continue
        samples = list(itertools.islice(op.sample_inputs(DEVICE, dtype), 40))
        samples = [
            sample
            for sample in samples
            if all(
                x.dim() and 0 < x.numel() < 4000
                for x in tree_leaves((sample.input, sample.args))
                if torch.is_tensor(x)
            )
        ]
        for sample in generator.sample(samples, min(count, len(samples))):
            sample = sample.noncontiguous() if generator.random() < 0.3 else sample
            leaves, tree = tree_flatten((sample.input, sample.args, sample.kwargs))

            def call(*tensors, op=op, leaves=leaves, tree=tree):
                rest = iter(tensors)
                filled = [next(rest) if torch.is_tensor(x) else x for x in leaves]
                first, arguments, keywords = tree.unflatten(filled)
                return tree_leaves(op(first, *arguments, **keywords))

            tensors = list(filter(torch.is_tensor, leaves))
            yield f"{op.name}: {sample.summary()}", make_fx(call)(*tensors), tensors


def _order(tensor):
    return [tensor.stride(dim) for dim, size in enumerate(tensor.shape) if size > 1]


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        (kind, dtype)
        for kind, dtype in itertools.product(NAMES, TOLERANCES)
        if dtype.is_floating_point or kind != "contractions"
    ],
    ids=str,
)
def test_opinfo(kind, dtype, left_nodes):  # noqa: F811
    names, graphs, inputs = zip(*_cases(NAMES[kind].split(), dtype, 2), strict=True)

    def together(inputs):
        return [graph(*x) for graph, x in zip(graphs, inputs, strict=True)]

    got, eager = Compiled(together)(inputs), together(inputs)
    for name, ours, theirs in zip(names, got, eager, strict=True):
        for x, y in zip(ours, theirs, strict=True):
            tolerance = TOLERANCES.get(y.dtype, 0)
            # A sum's error is relative to its terms, for which the results stand.
            is_sum = tolerance and kind in ("contractions", "reductions")
            scale = float(y.nan_to_num(0, 0, 0).abs().max()) if is_sum else 1
            torch.testing.assert_close(
                x,
                y,
                rtol=tolerance,
                atol=tolerance * max(scale, 1),
                equal_nan=True,
                msg=lambda text, name=name: f"{name}\n{text}",
            )
            # Eager's views and pointwise ops follow rules that PyTorch can trace.
            assert kind not in ("pointwise", "views") or _order(x) == _order(y), name
    # Some samples are empty, or decompose into ops that address storage.
    excused = "Inductor|is empty|left (as_strided|copy_|embedding_renorm|pin)\\("
    assert [line for line in left_nodes if not re.search(excused, line)] == []
