"""Finding attention that a model spells as two products around a softmax.

This reads Dynamo's graph, whose nodes are the model's own calls, before there is any
gradient. Only what is understood in full is matched.
"""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, Node

from tensorcore._torch.graph.nodes import DeclinedError
from tensorcore._torch.graph.placement import same

_MODULES = {"_operator", "builtins", "torch", "torch._C._nn", "torch.nn.functional"}
_PRODUCTS = {"bmm", "matmul"}
_CASTS = {"bfloat16", "clone", "contiguous", "float", "half", "to", "type", "type_as"}
_RESHAPES = {"reshape", "view"}
# These read no element of their first operand, and those none of their second.
_MEASURES = {"dim", "size"}
_IMITATIONS = {"expand_as", "to", "type_as", "view_as"}
_IN_PLACE = {"iadd": "add", "imul": "mul", "itruediv": "div"}


def example(node: object) -> Any:
    """The fake value of a node."""
    return node.meta.get("example_value") if isinstance(node, Node) else None


def spelling(node: Node) -> str:
    """The name of PyTorch's method, function or operator that `node` calls, if any."""
    if node.op == "call_method":
        return str(node.target).removeprefix("__").removesuffix("__")
    is_known = getattr(node.target, "__module__", None) in _MODULES
    return node.target.__name__ if node.op == "call_function" and is_known else ""


def _kind(node: Node) -> str:
    """One name for all spellings, also in place: only a link reads its operand."""
    name = spelling(node).removesuffix("_")
    return "div" if name == "truediv" else _IN_PLACE.get(name, name)


def _require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def _bind(node: Node, signature: Callable[..., Any]) -> Any:
    """Calls `signature` with the node's arguments, if it takes them."""
    with contextlib.suppress(TypeError):
        inspect.signature(signature).bind(*node.args, **node.kwargs)
        return signature(*node.args, **node.kwargs)
    raise DeclinedError


def same_sizes(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def _reader(node: Node) -> Node:
    """The one node that reads the elements of `node`."""
    readers = [
        user
        for user in node.users
        if spelling(user) not in _MEASURES
        and (spelling(user) not in _IMITATIONS or user.args[0] is node)
    ]
    _require(len(readers) == 1)
    _require([*readers[0].args, *readers[0].kwargs.values()].count(node) == 1)
    return readers[0]


def _number(operand: object) -> float:
    """That of a literal, or of a constant tensor with no dimensions."""
    if isinstance(operand, Node):
        _require(spelling(operand) == "full" and len(operand.args) == 2)
        fake, number = example(operand), operand.args[1]
        _require(fake.dim() == 0 and fake._version == 0)
        return rounded(_number(number), fake.dtype)
    if not isinstance(operand, int | float):
        raise DeclinedError
    return float(operand)


def rounded(number: float, dtype: torch.dtype) -> float:
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return float(torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype))


def _may_write(node: Node) -> bool:
    name = spelling(node)
    if not name or name in ("setitem", "delitem") or name.endswith("_"):
        return True
    if node.target in torch.fx.node._side_effectful_functions:
        return True
    made = example(node)
    # An op in place gives its operand back, however it is spelled.
    return made is None or (
        isinstance(made, torch.Tensor)
        and name not in _CASTS
        and any(made is example(operand) for operand in node.all_input_nodes)
    )


@dataclass(frozen=True)
class Mask:
    """It is added to the scores, unless it has a `fill` to put in their place."""

    node: Node
    fill: float | None = None
    # The value of its elements that leaves a score as it is.
    keeps: bool = True


@dataclass
class Chain:
    # From the product of queries and keys to that of weights and values.
    links: list[Node]
    scale: float = 1
    masks: list[Mask] = field(default_factory=list)
    # The scores after each mask, and the type of each sum with one.
    masked: list[torch.Tensor] = field(default_factory=list)
    sums: set[torch.dtype] = field(default_factory=set)
    dropout: float = 0

    @property
    def operands(self) -> tuple[Node, ...]:
        """The queries, the transposed keys and the values."""
        return (*self.links[0].args, self.links[-1].args[1])

    @property
    def dtype(self) -> torch.dtype:
        return example(self.links[0]).dtype

    @property
    def frame(self) -> Any:
        """The shape of the scores to which the masks are broadcast."""
        return (self.masked or [example(self.links[0])])[0].shape

    def _mask(self, link: Node, mask: Mask) -> None:
        fake, scores = example(mask.node), example(link)
        _require(isinstance(fake, torch.Tensor) and fake.device == scores.device)
        kinds = (self.dtype, torch.float32) if mask.fill is None else (torch.bool,)
        _require(fake.dtype in kinds)
        self.masks.append(mask)
        self.masked.append(scores)
        _require(same_sizes(scores.shape, self.frame))

    def _edit_scores(self, link: Node, scores: Node) -> None:
        kind, dtype = _kind(link), example(link).dtype
        if kind in ("add", "div", "mul"):
            left, right = _bind(link, lambda input, other: (input, other))
            _require(left is scores or kind != "div")
            other = right if left is scores else left
            if kind == "add":
                self._mask(link, Mask(other))
                self.sums.add(dtype)
            else:
                _require(not self.masks and (factor := _number(other)))
                self.scale *= factor if kind == "mul" else 1 / factor
            return
        if kind == "masked_fill":
            mask, fill = _bind(link, lambda input, mask, value: (mask, value))
            keeps = False
        else:
            _require(kind == "where" and link.op == "call_function")
            mask, a, b = _bind(link, lambda condition, a, b: (condition, a, b))
            keeps, fill = a is scores, b if a is scores else a
        self._mask(link, Mask(mask, rounded(_number(fill), dtype), keeps))

    def _drop(self, link: Node) -> None:
        p, active = _bind(
            link, lambda input, p=0.5, training=True, inplace=False: (p, training)
        )
        _require(isinstance(active, bool) and not self.dropout)
        self.dropout = _number(p) * active

    def extend(self, *, weighted: bool) -> Node:
        """Takes links up to the next softmax or product, and gives that."""
        while True:
            last = self.links[-1]
            link = _reader(last)
            self.links.append(link)
            kind, old, new = _kind(link), example(last), example(link)
            _require(isinstance(new, torch.Tensor) and new.device == old.device)
            _require(new.dtype in (self.dtype, torch.float32))
            if kind == "softmax" or kind in _PRODUCTS:
                return link
            if kind in _RESHAPES:
                _require(new.dtype == old.dtype)
                _require(same_sizes(new.shape[-2:], old.shape[-2:]))
                continue
            _require(same_sizes(new.shape, old.shape))
            if kind == "dropout" and weighted:
                self._drop(link)
            elif kind not in _CASTS:
                _require(not weighted)
                self._edit_scores(link, last)
            elif self.masks and not weighted:
                # A rounding decides which scores a large mask absorbs.
                _require(new.dtype.itemsize >= old.dtype.itemsize)


def _is_product(node: Node) -> bool:
    return (
        spelling(node) in _PRODUCTS
        and not node.kwargs
        and len(node.args) == 2
        and all(getattr(example(x), "ndim", 0) >= 2 for x in node.args)
    )


def _follow(product: Node) -> Chain:
    chain, scores = Chain([product]), example(product)
    softmax = chain.extend(weighted=False)
    _require(spelling(softmax) == "softmax")
    dim = _bind(softmax, lambda input, dim, *_, dtype=None, _stacklevel=0: dim)
    _require(dim in (-1, example(softmax).dim() - 1))
    before, after = example(chain.links[-2]).dtype, example(softmax).dtype
    _require(not chain.masks or after.itemsize >= before.itemsize)

    last = chain.extend(weighted=True)
    _require(_is_product(last) and last.args[0] is chain.links[-2])
    _require(example(last).dtype == chain.dtype)
    for tensor in (last, last.args[0]):
        _require(same_sizes(example(tensor).shape[:-1], scores.shape[:-1]))
    _require(0 < chain.scale < math.inf and len(chain.sums) <= 1)
    # All operands will be read where the chain ends.
    node = product
    while (node := node.next) is not last:
        _require(node in chain.links or node.op == "get_attr" or not _may_write(node))
    return chain


def find_chains(graph: Graph) -> Iterator[Chain]:
    """Each may be replaced before the next is asked for."""
    for product in list(filter(_is_product, graph.nodes)):
        with contextlib.suppress(DeclinedError):
            yield _follow(product)
