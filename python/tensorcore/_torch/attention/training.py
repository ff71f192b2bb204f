"""Replaces SDPA's ops with our operators, where it has a gradient or dropout.

The two passes must drop the same weights, so they are replaced together, in the joint
graph. If no region takes one of the operators later, it still runs our kernel.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._inductor import config
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._operators.attention import ATTENTION, GRADIENT
from tensorcore._operators.operator import Operator
from tensorcore._ops.attention.operands import HEAD_SIZES
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import SDPA_BACKWARD, SDPA_CORNERS, aten, fake_value
from tensorcore._torch.graph.sizes import Layout, same_shape, same_size

_OPERANDS = ("query", "key", "value")
_RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
# The gradient's kernels need this compute capability.
_MIN_CAPABILITY = 8, 0


def _named(node: Node) -> dict[str, Any]:
    return nodes.named(node, node.args, node.kwargs)


def _is_supported(given: Mapping[str, Any]) -> bool:
    query, key, value = operands = [fake_value(given[name]) for name in _OPERANDS]
    sizes = query.shape[1], key.shape[1], query.shape[3], value.shape[3]
    return (
        query.dtype in (torch.float16, torch.bfloat16)
        and all(isinstance(size, int) for size in sizes)
        and all(size in HEAD_SIZES for size in sizes[2:])
        and not any(
            free_unbacked_symbols(x) or same_size(x.numel(), 0) for x in operands
        )
        and isinstance(given["dropout_p"], float | int)
        and isinstance(given["scale"] or 0, float | int)
        and abs(given["scale"] or 0) < torch.finfo(torch.float32).max
        and not given.get("return_debug_mask")
        and not (given["dropout_p"] and config.fallback_random)
        and (
            query.device.type != "cuda"
            or torch.cuda.get_device_capability(query.device) >= _MIN_CAPABILITY
        )
    )


def _items(node: Node) -> list[Node]:
    return [user for user in node.users if user.target is operator.getitem]


def _readers(node: Node) -> list[Node]:
    """The users of `node`, and those of its aliases in their place."""
    found = []
    for user in node.users:
        found += _readers(user) if user.target is aten.alias.default else [user]
    return found


def _find_repeated(heads: Node) -> Node | None:
    """The five dimensions that `heads` is a copy of, if the third is a broadcast."""
    copy = heads.args[0] if heads.target in _RESHAPES else None
    if copy is None or copy.target is not aten.clone.default:
        return None
    source, shape = fake_value(copy.args[0]), fake_value(heads).shape
    is_repeat = (
        source.dim() == 5
        and 2 in Layout.of(source).broadcast
        and all(isinstance(size, int) for size in source.shape[1:3])
        and same_shape([source.shape[0], *source.shape[3:]], [shape[0], *shape[2:]])
    )
    return copy.args[0] if is_repeat else None


def _find_sum(gradient: Node, repeated: Node) -> Node | None:
    """The sum of `gradient` over the copies in `repeated`, if it has no other use."""
    view, *others = gradient.users or [gradient]
    total, *more = view.users or [view]
    is_sum = (
        not (others or more)
        and view.target in _RESHAPES
        and same_shape(fake_value(view).shape, fake_value(repeated).shape)
        and total.target is aten.sum.dim_IntList
        and (list(total.args[1]), *total.args[2:]) == ([2], True)
        and not total.kwargs
    )
    return total if is_sum else None


class _Replacement:
    """One forward op, with the backward ops that read its results."""

    def __init__(self, forward: Node, backwards: list[Node]) -> None:
        self._graph, self._forward, self._backwards = forward.graph, forward, backwards
        self._given = _named(forward)
        # Maps a gradient of repeated K/V heads to its sum.
        self._sums: dict[Node, Node] = {}

    def _call(self, like: Node, target: Any, *arguments: Any, **keywords: Any) -> Node:
        """The new node is a part of `like`, as to checkpointing and to its pass."""
        node = nodes.call(self._graph, target, *arguments, **keywords)
        kept = like.meta.keys() - {"val", "tensor_meta", "eager_input_vals"}
        node.meta.update({key: like.meta[key] for key in kept})
        return node

    def _apply(self, like: Node, op: Operator, given: Mapping[str, Any]) -> list[Node]:
        values = {**vars(op.bind(())), **given}
        node = self._call(like, op.overload, *(values[name] for name in op.names))
        count = len(fake_value(node))
        return [self._call(like, operator.getitem, node, i) for i in range(count)]

    def _substitute(self, old: Node, new: Node) -> None:
        """Later views of `old` may rely on its strides."""
        wanted = Layout.of(fake_value(old))
        if Layout.of(fake_value(new)).order != wanted.order:
            order = list(wanted.order)
            new = self._call(old, aten.permute.default, new, order)
            new = self._call(
                old, aten.clone.default, new, memory_format=torch.contiguous_format
            )
            new = self._call(
                old, aten.permute.default, new, [*map(order.index, range(len(order)))]
            )
        old.replace_all_uses_with(new)

    def _share_heads(self) -> dict[str, Node]:
        """Reads K/V heads that were repeated once, so neither pass holds the copies."""
        repeated = [_find_repeated(self._given[name]) for name in _OPERANDS[1:]]
        key, value = repeated
        if (
            not (key and value)
            or fake_value(key).shape[2] != fake_value(value).shape[2]
        ):
            return {}
        items = [x for node in self._backwards for x in _items(node)]
        sums = {
            x: _find_sum(x, key if x.args[1] == 1 else value)
            for x in items
            if x.args[1] in (1, 2) and x.users
        }
        if not all(sums.values()):
            return {}
        self._sums = sums
        return {
            name: self._call(self._forward, aten.select.int, source, 2, 0)
            for name, source in zip(_OPERANDS[1:], repeated, strict=True)
        }

    def run(self) -> None:
        forward, given = self._forward, self._given
        with self._graph.inserting_before(forward):
            shared = {name: given[name] for name in (*_OPERANDS, "is_causal", "scale")}
            shared |= self._share_heads()
            shared |= {
                "attn_mask": given.get("attn_bias") or given.get("attn_mask"),
                "dropout_p": float(given["dropout_p"]),
                "enable_gqa": True,
                "causal_corner": SDPA_CORNERS[forward.target]
                if given["is_causal"]
                else None,
            }
            if given["dropout_p"]:
                device = fake_value(given["query"]).device
                shared["dropout_seed"] = self._call(
                    forward,
                    aten.randint.default,
                    2**63 - 1,
                    [],
                    dtype=torch.int64,
                    device=device,
                )
            output, lse = self._apply(forward, ATTENTION, shared)
            for item in _items(forward):
                if item.args[1] == 0:
                    self._substitute(item, output)
        for backward in self._backwards:
            self._replace_backward(backward, shared | {"output": output, "lse": lse})

    def _replace_backward(self, backward: Node, shared: Mapping[str, Any]) -> None:
        items = [item for item in _items(backward) if item.users]
        own = {
            "output_grad": backward.args[0],
            "mask_needs_grad": any(item.args[1] == len(_OPERANDS) for item in items),
        }
        with self._graph.inserting_before(backward):
            gradients = self._apply(backward, GRADIENT, {**shared, **own})
            for item in items:
                gradient = gradients[item.args[1]]
                if total := self._sums.get(item):
                    item, gradient = (
                        total,
                        self._call(total, aten.unsqueeze.default, gradient, 2),
                    )
                self._substitute(item, gradient)


def replace_sdpa(graph: Graph, obstacle: Callable[[torch.device], str]) -> None:
    """`obstacle` returns why our kernels cannot run on a device, or "" if they can."""
    for forward in [node for node in graph.nodes if node.target in SDPA_CORNERS]:
        given = _named(forward)
        # Only backward ops may read what follows the result.
        readers = [
            x for item in _items(forward) if item.args[1] for x in _readers(item)
        ]
        if (
            (readers or given["dropout_p"])
            and all(reader.target in SDPA_BACKWARD for reader in readers)
            and not obstacle(fake_value(given["query"]).device)
            and _is_supported(given)
        ):
            backwards = list(dict.fromkeys(readers))
            _Replacement(forward, backwards).run()
            for node in (*backwards, forward):
                nodes.erase_with_users(node)
