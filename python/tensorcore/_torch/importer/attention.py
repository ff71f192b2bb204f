"""Translates PyTorch's attention (SDPA), and our own operators for attention.

SDPA's output and log-sum-exp get the forms that PyTorch's kernels give them, because
its backward op may read them.
"""

import math
import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node

from tensorcore._ir import Scalar
from tensorcore._ops.attention.plan import CLAUSES
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import (
    OUR_ATTENTIONS,
    SDPA_CORNERS,
    DeclinedError,
    aten,
    fake_value,
)
from tensorcore._torch.graph.sizes import Layout, size_of
from tensorcore._torch.importer import views
from tensorcore._torch.importer.builder import Body, Builder, operands
from tensorcore._torch.importer.rules import Kind, rule, used_results
from tensorcore._torch.importer.scalars import mlir_type
from tensorcore._torch.importer.values import Array, Tensor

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


def _emit(
    b: Builder,
    name: str,
    given: Mapping[str, Any],
    corner: str | None,
    clauses: list[str],
    outputs: list[Array],
) -> list[Tensor]:
    """Appends the op `name`. `clauses` are those between its inputs and its mask."""
    inputs = operands("ins", *(b.arrange(given[x]) for x in ("query", "key", "value")))
    words = [
        f"tensorcore.{name}",
        *([f"causal {corner}"] if corner else []),
        inputs,
        *clauses,
    ]
    if mask := given.get("attn_bias") or given.get("attn_mask"):
        mask = mask.expand((1,) * (4 - mask.rank) + mask.shape).narrowed(range(4))
        words.append(f"bias({b.arrange(mask)})")
    if given["scale"] is not None:
        words.append(f"scale({b.scalar(given['scale'], 'f32').name})")
    if given["dropout_p"]:
        rate = b.scalar(given["dropout_p"], "f32")
        words.append(f"dropout({rate.name}, {b.arrange(given['dropout_seed'], [])})")
    op = f"{' '.join(words)} -> {', '.join(x.type for x in outputs)}"
    return [Tensor.of(x, x.sizes, range(len(x.sizes))) for x in b.define(op, *outputs)]


def _like(b: Builder, x: Tensor, fake: Any) -> Tensor:
    order = Layout.of(fake).order
    return Tensor.of(b.arrange(x, order), x.shape, order)


def _is_plain(given: Mapping[str, Any]) -> bool:
    """Whether a call of our operator says no more than one of SDPA could."""
    query, key, value = (given[x] for x in ("query", "key", "value"))
    unused = {*CLAUSES, "window", "head_dim_v", "out_dtype", "lse_grad"}
    unused -= {"value", "attn_mask", "dropout_seed"}
    return (
        all(given.get(name) is None for name in unused)
        and given["options"] == "{}"
        and query.rank == key.rank == value.rank == 4
        and query.shape[0] == key.shape[0]
        and key.shape[:2] == value.shape[:2]
        and (query.shape[1] != 1 or key.shape[1] == 1)
    )


@rule(Kind.CONTRACTION, *OUR_ATTENTIONS)
def _ours(b: Builder, node: Node, *arguments: Any, **named: Any) -> list[Tensor]:
    given, fakes = nodes.named(node, arguments, named), fake_value(node)
    if not _is_plain(given):
        raise DeclinedError("it is called directly, with more than SDPA's arguments")
    outputs = [b.empty(map(size_of, x.shape), mlir_type(x.dtype)) for x in fakes]
    if "output_grad" in given:
        output, lse, gradient = (
            b.arrange(given[x]) for x in ("output", "lse", "output_grad")
        )
        clauses = [
            operands("forward", output, lse),
            operands("output_grad", gradient),
            operands("outs", *outputs[:3]),
            operands("bias_grad", *outputs[3:]),
        ]
    else:
        clauses = [operands("outs", outputs[0]), operands("lse", outputs[1])]
    corner = given["causal_corner"] or "upper_left" if given["is_causal"] else None
    results = _emit(b, OUR_ATTENTIONS[node.target], given, corner, clauses, outputs)
    return [_like(b, x, fake) for x, fake in zip(results, fakes, strict=True)]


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
    outputs = [b.empty(map(size_of, fakes[0].shape), query.dtype)]
    clauses = [f"outs({outputs[0]})"]
    if _has_lse(node):
        outputs.append(b.empty(query.shape[:3], "f32"))
        clauses.append(f"lse({outputs[_LSE]})")
    output, *lse = _emit(b, "attention", given, corner, clauses, outputs)
    mask = given.get("attn_bias") or given.get("attn_mask")
    may_hide_all = bool(mask) or corner == "lower_right"
    return [
        _like(b, output, fakes[0]),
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
