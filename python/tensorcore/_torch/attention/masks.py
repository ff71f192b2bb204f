"""Gives SDPA's masks the forms with which kernels can skip the hidden scores."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, GraphModule, Node, map_arg

from tensorcore._torch.attention.chains import example
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import SDPA_BACKWARD, SDPA_CORNERS, aten, fake_value
from tensorcore._torch.graph.sizes import Layout

_SDPA = torch.nn.functional.scaled_dot_product_attention
_MASK_NAMES = ("attn_bias", "attn_mask")
_UNDEFINED = (aten.empty, aten.empty_permuted, aten.empty_strided)


def hide_with_infinity(
    module: GraphModule, obstacle: Callable[[torch.device], str]
) -> None:
    """Converts SDPA's masks of bools to floats in Dynamo's graph, as PyTorch would.

    For cuDNN, PyTorch 2.11 writes -65504 in place of minus infinity. That hides no key
    for certain, so all keys would be read. `obstacle` is as for `raise_attention`.
    """
    names = "query", "key", "value", "attn_mask"
    for submodule in [x for x in module.modules() if isinstance(x, GraphModule)]:
        graph = submodule.graph
        for node in graph.find_nodes(op="call_function", target=_SDPA):
            given = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
            mask = example(given.get("attn_mask"))
            if mask is None or mask.dtype != torch.bool or obstacle(mask.device):
                continue
            with graph.inserting_before(node):
                zero = graph.call_method("new_zeros", (given["query"], ()))
                bias = graph.call_function(
                    torch.where, (given["attn_mask"], zero, -math.inf)
                )
            node.replace_input_with(given["attn_mask"], bias)
            submodule.recompile()


def _is_reproducible(node: Node) -> bool:
    return node.target is operator.getitem or (
        getattr(node.target, "namespace", "") in ("aten", "prims")
        and node.target.overloadpacket not in _UNDEFINED
        and torch.Tag.nondeterministic_seeded not in node.target.tags
        and not node.is_impure()
    )


def _evaluate(mask: Node) -> torch.Tensor | None:
    """The value of `mask`, if it depends on no input of the graph."""
    found, pending = {mask}, [mask]
    while pending:
        if not _is_reproducible(node := pending.pop()):
            return None
        fresh = set(node.all_input_nodes) - found
        found |= fresh
        pending += fresh
    values: dict[Node, Any] = {}
    for node in sorted(found):
        arguments, keywords = map_arg((node.args, node.kwargs), values.__getitem__)
        values[node] = node.target(*arguments, **keywords)
    return values[mask]


def _is_causal(mask: Node, length: int) -> bool:
    with unset_fake_temporarily():
        if (bias := _evaluate(mask)) is None:
            return False
        for dim in Layout.of(bias).broadcast:
            bias = bias.narrow(dim, 0, 1)
        causal = bias.new_full((length, length), -math.inf).triu(1)
        return bool((bias == causal).all())


def _set(node: Node, name: str, value: object) -> None:
    names = [argument.name for argument in node.target._schema.arguments]
    if names.index(name) < len(node.args):
        node.update_arg(names.index(name), value)
    else:
        node.update_kwarg(name, value)


def _mask_name(node: Node) -> str | None:
    given = nodes.named(node, node.args, node.kwargs)
    return next((name for name in _MASK_NAMES if given.get(name)), None)


def declare_causal(graph: Graph) -> None:
    """Replaces constant causal masks with `is_causal`, where there is a gradient.

    The pipeline does this for the forward op, but the backward graph gets a mask only
    as an input. In the joint graph, the mask is not yet saved for it.
    """
    verdicts: dict[Node, bool] = {}
    for backward in [node for node in graph.nodes if node.target in SDPA_BACKWARD]:
        given = nodes.named(backward, backward.args, backward.kwargs)
        if not (name := _mask_name(backward)):
            continue
        mask, output = given[name], given["out"]
        while output.target is aten.alias.default:
            output = output.args[0]
        forward = output.args[0] if output.target is operator.getitem else output
        queries, keys = (fake_value(given[x]).shape[2] for x in ("query", "key"))
        if (
            forward.target not in SDPA_CORNERS
            or not (isinstance(queries, int) and isinstance(keys, int))
            or queries != keys
        ):
            continue
        if mask not in verdicts:
            verdicts[mask] = _is_causal(mask, keys)
        if verdicts[mask] and (own := _mask_name(forward)):
            for node, argument in ((forward, own), (backward, name)):
                _set(node, argument, None)
                _set(node, "is_causal", True)
