"""Translates scaled dot-product attention (SDPA) to `tensorcore.attention`.

The output and the log-sum-exp get the forms that PyTorch's own op gives them, because
its backward op reads them.
"""

import math
import operator
from typing import Any

import torch
from torch.fx import Node

from tensorcore._ir import Scalar
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import SDPA_CORNERS, DeclinedError, aten, fake_value
from tensorcore._torch.graph.sizes import Layout, size_of
from tensorcore._torch.importer import views
from tensorcore._torch.importer.builder import Body, Builder, operands
from tensorcore._torch.importer.rules import Kind, rule, used_results
from tensorcore._torch.importer.values import Tensor

# The position of the log-sum-exp among an op's results.
_LSE = 1


def _has_lse(node: Node) -> bool:
    # The memory-efficient op returns an empty log-sum-exp unless one is requested.
    return _LSE in used_results(node) and size_of(fake_value(node)[_LSE].numel()) != 0


def _adapt_lse(b: Builder, lse: Tensor, fake: Any, *, may_hide_all: bool) -> Tensor:
    def replace(_: Body, x: Scalar) -> Scalar:
        return x.compare("oeq", -math.inf).select(x.constant(0), x)

    # For a query that sees no key, minus infinity would make the gradients NaN.
    if may_hide_all:
        lse = b.map(replace, [lse], lse.shape)
    # The memory-efficient op pads each row, and cuDNN's adds a dimension of size 1.
    shape = [*map(size_of, fake.shape)]
    if shape[2] != lse.shape[2]:
        lse = views.pad(b, lse, [0, shape[2] - lse.shape[2]], math.inf)
    return views.reshape(b, lse, shape)


@rule(Kind.CONTRACTION, *SDPA_CORNERS)
def _attention(b: Builder, node: Node, *arguments: Any, **named: Any) -> list[Tensor]:
    # The ops share the names of their arguments, but not the positions.
    given = nodes.named(node, arguments, named)
    query, scale = given["query"], given["scale"]
    if given["dropout_p"] != 0 or given.get("return_debug_mask"):
        raise DeclinedError("it has dropout")
    if not isinstance(scale or 0, int | float):
        raise DeclinedError("its scale is symbolic")
    if not math.isfinite(scale or 0):
        raise DeclinedError("its scale is not finite")
    if query.dtype not in ("f16", "bf16"):
        dtype = fake_value(node.args[0]).dtype
        raise DeclinedError(f"the back end takes no attention on {dtype}")

    fakes, corner = fake_value(node), SDPA_CORNERS[node.target] * given["is_causal"]
    inputs = [b.arrange(given[name]) for name in ("query", "key", "value")]
    outputs = [b.empty(map(size_of, fakes[0].shape), query.dtype)]
    clauses = [operands("ins", *inputs), f"outs({outputs[0]})"]
    if _has_lse(node):
        outputs.append(b.empty(query.shape[:3], "f32"))
        clauses.append(f"lse({outputs[_LSE]})")
    if mask := given.get("attn_bias") or given.get("attn_mask"):
        mask = mask.expand((1,) * (4 - mask.rank) + mask.shape).narrowed(range(4))
        clauses.append(f"bias({b.arrange(mask)})")
    if scale is not None:
        clauses.append(f"scale({b.scalar(scale, 'f32').name})")
    head = f"tensorcore.attention causal {corner}" if corner else "tensorcore.attention"
    op = f"{head} {' '.join(clauses)} -> {', '.join(x.type for x in outputs)}"
    arrays = b.define(op, *outputs)
    output, *lse = (Tensor.of(x, x.sizes, range(len(x.sizes))) for x in arrays)

    order = Layout.of(fakes[0]).order
    output = Tensor.of(b.arrange(output, order), output.shape, order)
    may_hide_all = bool(mask) or corner == "lower_right"
    return [
        output,
        *(_adapt_lse(b, x, fakes[_LSE], may_hide_all=may_hide_all) for x in lse),
    ]


def detach_unused_state(node: Node) -> None:
    """Replaces the results that hold nothing when there is no dropout.

    They are sequence lengths and the state of the random number generator, which the
    backward op takes but does not read.
    """
    graph = node.graph
    for item in [user for user in node.users if user.target is operator.getitem]:
        if item.args[1] < _LSE + _has_lse(node):
            continue
        wanted = fake_value(item)
        with graph.inserting_before(item):
            if isinstance(wanted, torch.Tensor):
                device = fake_value(node)[0].device if wanted.is_meta else wanted.device
                sizes = [_size_node(node, size) for size in wanted.shape]
                options = {"dtype": wanted.dtype, "device": device}
                stand_in = nodes.call(graph, aten.empty.memory_format, sizes, **options)
            else:
                stand_in = _size_node(node, wanted)
        for user in list(item.users):
            user.args, user.kwargs = torch.fx.map_arg(
                (user.args, user.kwargs),
                lambda x, old=item, new=stand_in: new if x is old else x,
            )
        graph.erase_node(item)


def _size_node(node: Node, size: Any) -> Any:
    """`size` as an argument of a node. A symbolic one is a size of an operand."""
    if not isinstance(size, torch.SymInt) or isinstance(size := size_of(size), int):
        return size
    operand, dim = next(
        (operand, dim)
        for operand in node.args[:2]
        for dim, own in enumerate(fake_value(operand).shape)
        if size_of(own) == size
    )
    return nodes.call(node.graph, aten.sym_size.int, operand, dim)
