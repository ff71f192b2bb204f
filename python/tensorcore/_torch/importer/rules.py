"""The table of the ops that have a translation."""

import enum
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from torch.fx import Node, map_arg

from tensorcore._torch.graph.nodes import DeclinedError, fake_value
from tensorcore._torch.graph.sizes import Size, size_of
from tensorcore._torch.importer.builder import Builder
from tensorcore._torch.importer.scalars import mlir_type


class Kind(enum.Enum):
    """How freely an op can move between regions."""

    # It moves no data, so whoever reads it repeats it.
    VIEW = enum.auto()
    # Either compiler can fuse it into a neighbor, or compute it twice.
    LIGHT = enum.auto()
    # It is light, but it copies its first operand unless it may overwrite it.
    UPDATE = enum.auto()
    REDUCTION = enum.auto()
    # It is a GEMM, a convolution or an attention, whose operands are in memory.
    CONTRACTION = enum.auto()


class Rule(NamedTuple):
    kind: Kind
    # It takes the builder, the node and the node's arguments, in which a `Tensor`
    # stands for each tensor. It may raise `DeclinedError`.
    translate: Callable[..., Any]


RULES: dict[Any, Rule] = {}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def rule(kind: Kind, *targets: Any) -> Callable[[_Function], _Function]:
    def register(translate: _Function) -> _Function:
        RULES.update(dict.fromkeys(targets, Rule(kind, translate)))
        return translate

    return register


def result_shape(node: Node) -> tuple[Size, ...]:
    return tuple(map(size_of, fake_value(node).shape))


def result_type(node: Node) -> str:
    return mlir_type(fake_value(node).dtype)


def used_results(node: Node) -> set[int]:
    return {user.args[1] for user in node.users if user.target is operator.getitem}


def translate(builder: Builder, node: Node, tensors: Mapping[Node, Any]) -> Any:
    """Emits `node`, given the values of the tensors that it reads."""
    if node.target is operator.getitem:
        return tensors[node.args[0]][node.args[1]]

    def look_up(operand: Node) -> Any:
        if operand in tensors:
            return tensors[operand]
        if isinstance(value := fake_value(operand), int | float | torch.SymInt):
            return size_of(value)
        raise DeclinedError("an operand is neither a tensor nor a size")

    arguments, keywords = map_arg((node.args, node.kwargs), look_up)
    return RULES[node.target].translate(builder, node, *arguments, **keywords)
