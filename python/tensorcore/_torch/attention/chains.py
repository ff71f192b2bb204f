"""Finds attention that a model spells out as two matmuls around a softmax.

The matcher reads Dynamo's graph, whose nodes are the model's own calls, before autograd
has run. It matches a chain of ops only if it understands every op in it.
"""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, Node

from tensorcore._torch.graph.nodes import DeclinedError, rounded
from tensorcore._torch.graph.sizes import same_shape

_MODULES = {"_operator", "builtins", "torch", "torch._C._nn", "torch.nn.functional"}
_MATMULS = {"bmm", "matmul"}
_CASTS = {"bfloat16", "clone", "contiguous", "float", "half", "to", "type", "type_as"}
_RESHAPES = {"reshape", "view"}
# These ops read no element of their first operand.
_SHAPE_QUERIES = {"dim", "size"}
# These ops read only the shape or the type of their second operand.
_LIKE_OPS = {"expand_as", "to", "type_as", "view_as"}
_IN_PLACE = {"iadd": "add", "imul": "mul", "itruediv": "div"}


def example(node: object) -> Any:
    """The fake value of a node in Dynamo's graph, or None for anything else."""
    return node.meta.get("example_value") if isinstance(node, Node) else None


def op_name(node: Node) -> str:
    """The name of PyTorch's method, function or operator that `node` calls, if any."""
    if node.op == "call_method":
        return str(node.target).removeprefix("__").removesuffix("__")
    is_known = getattr(node.target, "__module__", None) in _MODULES
    return node.target.__name__ if node.op == "call_function" and is_known else ""


def _canonical_name(node: Node) -> str:
    """One name for all spellings of an op.

    In-place forms count too, because each value in a chain has only one reader.
    """
    name = op_name(node).removesuffix("_")
    return "div" if name == "truediv" else _IN_PLACE.get(name, name)


def _require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def _bind(node: Node, signature: Callable[..., Any]) -> Any:
    """Calls `signature` with the node's arguments, or declines if they do not fit."""
    with contextlib.suppress(TypeError):
        inspect.signature(signature).bind(*node.args, **node.kwargs)
        return signature(*node.args, **node.kwargs)
    raise DeclinedError


def _reader(node: Node) -> Node:
    """The one node that reads the elements of `node`."""
    readers = [
        user
        for user in node.users
        if op_name(user) not in _SHAPE_QUERIES
        and (op_name(user) not in _LIKE_OPS or user.args[0] is node)
    ]
    _require(len(readers) == 1)
    _require([*readers[0].args, *readers[0].kwargs.values()].count(node) == 1)
    return readers[0]


def _number(operand: object) -> float:
    """The value of a literal, or of a constant tensor with no dimensions."""
    if isinstance(operand, Node):
        _require(op_name(operand) == "full" and len(operand.args) == 2)
        fake, number = example(operand), operand.args[1]
        _require(fake.dim() == 0 and fake._version == 0)
        return rounded(_number(number), fake.dtype)
    if not isinstance(operand, int | float):
        raise DeclinedError
    return float(operand)


def _may_write(node: Node) -> bool:
    name = op_name(node)
    if not name or name in ("setitem", "delitem") or name.endswith("_"):
        return True
    if node.target in torch.fx.node._side_effectful_functions:
        return True
    result = example(node)
    # An in-place op returns its operand, however it is spelled.
    return result is None or (
        isinstance(result, torch.Tensor)
        and name not in _CASTS
        and any(result is example(operand) for operand in node.all_input_nodes)
    )


@dataclass(frozen=True)
class Mask:
    """An additive mask, or a boolean one that replaces hidden scores with `fill`."""

    node: Node
    fill: float | None = None
    # The value of a boolean mask that leaves a score unchanged.
    keeps: bool = True


@dataclass
class Chain:
    """The ops that spell out one attention, and the parameters found in them."""

    # The ops in order, from the matmul Q @ K^T to the matmul P @ V.
    links: list[Node]
    scale: float = 1
    masks: list[Mask] = field(default_factory=list)
    # The scores after each mask.
    masked: list[torch.Tensor] = field(default_factory=list)
    dropout: float = 0

    @property
    def operands(self) -> tuple[Node, ...]:
        """The queries, the transposed keys and the values."""
        return (*self.links[0].args, self.links[-1].args[1])

    @property
    def dtype(self) -> torch.dtype:
        return example(self.links[0]).dtype

    @property
    def mask_shape(self) -> Any:
        """The shape of the scores to which the masks are broadcast."""
        return (self.masked or [example(self.links[0])])[0].shape

    def _add_mask(self, link: Node, mask: Mask) -> None:
        fake, scores = example(mask.node), example(link)
        _require(isinstance(fake, torch.Tensor) and fake.device == scores.device)
        kinds = (self.dtype, torch.float32) if mask.fill is None else (torch.bool,)
        _require(fake.dtype in kinds)
        self.masks.append(mask)
        self.masked.append(scores)
        _require(same_shape(scores.shape, self.mask_shape))

    def _add_score_op(self, link: Node, scores: Node) -> None:
        kind, dtype = _canonical_name(link), example(link).dtype
        if kind in ("add", "div", "mul"):
            left, right = _bind(link, lambda input, other: (input, other))
            _require(left is scores or kind != "div")
            other = right if left is scores else left
            if kind == "add":
                self._add_mask(link, Mask(other))
            else:
                _require(not self.masks and (multiplier := _number(other)))
                self.scale *= multiplier if kind == "mul" else 1 / multiplier
            return
        if kind == "masked_fill":
            mask, fill = _bind(link, lambda input, mask, value: (mask, value))
            keeps = False
        else:
            _require(kind == "where" and link.op == "call_function")
            mask, a, b = _bind(link, lambda condition, a, b: (condition, a, b))
            keeps, fill = a is scores, b if a is scores else a
        self._add_mask(link, Mask(mask, rounded(_number(fill), dtype), keeps))

    def _add_dropout(self, link: Node) -> None:
        p, active = _bind(
            link, lambda input, p=0.5, training=True, inplace=False: (p, training)
        )
        _require(isinstance(active, bool) and not self.dropout)
        self.dropout = _number(p) * active

    def extend(self, *, after_softmax: bool) -> Node:
        """Appends ops up to the next softmax or matmul, and returns that op."""
        while True:
            last = self.links[-1]
            link = _reader(last)
            self.links.append(link)
            kind, old, new = _canonical_name(link), example(last), example(link)
            _require(isinstance(new, torch.Tensor) and new.device == old.device)
            _require(new.dtype in (self.dtype, torch.float32))
            if kind == "softmax" or kind in _MATMULS:
                return link
            if kind in _RESHAPES:
                _require(new.dtype == old.dtype)
                _require(same_shape(new.shape[-2:], old.shape[-2:]))
                continue
            _require(same_shape(new.shape, old.shape))
            if kind == "dropout" and after_softmax:
                self._add_dropout(link)
            elif kind not in _CASTS:
                _require(not after_softmax)
                self._add_score_op(link, last)
            elif self.masks and not after_softmax:
                # Narrowing here would change which scores a large mask absorbs.
                _require(new.dtype.itemsize >= old.dtype.itemsize)


def _is_matmul(node: Node) -> bool:
    return (
        op_name(node) in _MATMULS
        and not node.kwargs
        and len(node.args) == 2
        and all(getattr(example(x), "ndim", 0) >= 2 for x in node.args)
    )


def _match(matmul: Node) -> Chain:
    chain, scores = Chain([matmul]), example(matmul)
    softmax = chain.extend(after_softmax=False)
    _require(op_name(softmax) == "softmax")
    dim = _bind(softmax, lambda input, dim, *_, dtype=None, _stacklevel=0: dim)
    _require(dim in (-1, example(softmax).dim() - 1))
    before, after = example(chain.links[-2]).dtype, example(softmax).dtype
    _require(not chain.masks or after.itemsize >= before.itemsize)

    last = chain.extend(after_softmax=True)
    _require(_is_matmul(last) and last.args[0] is chain.links[-2])
    _require(example(last).dtype == chain.dtype)
    for tensor in (last, last.args[0]):
        _require(same_shape(example(tensor).shape[:-1], scores.shape[:-1]))
    _require(0 < chain.scale < math.inf)
    # The fused op reads all operands where the chain ends, so none may change before.
    node = matmul
    while (node := node.next) is not last:
        _require(node in chain.links or node.op == "get_attr" or not _may_write(node))
    return chain


def find_chains(graph: Graph) -> Iterator[Chain]:
    """Yields the chains lazily, so the caller may replace each before the next."""
    for matmul in list(filter(_is_matmul, graph.nodes)):
        with contextlib.suppress(DeclinedError):
            yield _match(matmul)
