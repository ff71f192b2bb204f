"""Calls of a `Function` while PyTorch traces, transforms or intercepts its ops.

PyTorch cannot see a kernel launch, so such a call becomes the op `tensorcore::call`.
The op's first argument is a recipe: JSON that holds everything but the tensors. The op
is functional. It returns an updated copy of each argument that the call writes, and
then the call's results.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tensorcore._error import Error
from tensorcore._runtime import capi, frameworks, plans
from tensorcore._runtime.dispatch import (
    LIBRARY,
    register_loop,
    reject_tangents,
    to_json,
)
from tensorcore._runtime.frameworks import dtype_name
from tensorcore._runtime.function import Function
from tensorcore._runtime.signature import ArgumentSpec, ResultType

# In a recipe's arguments, these strings are placeholders for tensors.
_READ, _WRITTEN = "read", "written"

LIBRARY.define("call(str recipe, Tensor[] tensors) -> Tensor[]")
_CALL = torch.ops.tensorcore.call.default


def _fill(recipe: Mapping[str, Any], tensors: Sequence[Any]) -> tuple[Any, ...]:
    rest = iter(tensors)
    return tuple(next(rest) if isinstance(x, str) else x for x in recipe["arguments"])


def _written(recipe: Mapping[str, Any]) -> list[bool]:
    return [x == _WRITTEN for x in recipe["arguments"] if isinstance(x, str)]


def _function(recipe: Mapping[str, Any]) -> Function:
    source = recipe["source"].encode("latin-1")
    return plans.recompile(source, **recipe["options"])


def _like(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_empty_strided(tensor.shape, tensor.stride())


def _run(text: str, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    recipe = json.loads(text)
    pairs = list(zip(tensors, _written(recipe), strict=True))
    copies = [_like(x).copy_(x) for x, written in pairs if written]
    rest = iter(copies)
    arguments = _fill(recipe, [next(rest) if written else x for x, written in pairs])
    with frameworks.recording_disabled():
        made = _function(recipe)(*arguments)
    results = made if isinstance(made, tuple) else () if made is None else (made,)
    return copies + [x for x in results if not any(x is copy for copy in copies)]


def _describe(tensor: torch.Tensor) -> ResultType:
    shape, strides = (tuple(map(int, x)) for x in (tensor.shape, tensor.stride()))
    return shape, strides, dtype_name(tensor.dtype)


def _new_results(
    recipe: Mapping[str, Any], types: list[ResultType]
) -> list[ResultType]:
    function = _function(recipe)
    arrays = _fill(recipe, [capi.Array.of(shape, x) for shape, _, x in types])
    results = function._measure_results(function._read(arrays))
    return results if len(arrays) == function._inputs else []


def _run_fake(text: str, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    recipe = json.loads(text)
    pairs = zip(tensors, _written(recipe), strict=True)
    return [_like(x) for x, written in pairs if written] + [
        tensors[0].new_empty_strided(shape, strides, dtype=getattr(torch, dtype))
        for shape, strides, dtype in _new_results(recipe, list(map(_describe, tensors)))
    ]


def _reject_derivatives(text: str, tensors: list[torch.Tensor]) -> Any:
    """The autograd kernel, which also runs under `torch.func` and in a replay."""
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise Error(frameworks.NO_GRADIENTS)
    reject_tangents(tensors)
    with torch._C._AutoDispatchBelowAutograd():
        return _CALL(text, tensors)


LIBRARY.impl("call", _run, "CompositeExplicitAutograd")
LIBRARY.impl("call", _reject_derivatives, "Autograd")
torch.library.register_fake(_CALL, _run_fake, lib=LIBRARY)
register_loop(_CALL)


def _record(
    recipe: Mapping[str, Any], values: Sequence[Any], specs: Sequence[ArgumentSpec]
) -> list[torch.Tensor]:
    """Makes the call through `tensorcore::call`, and returns the new results."""
    arguments, tensors = [], []
    for value, spec in zip(values, specs, strict=False):
        try:
            if spec.store:
                spec.store(value)
            elif isinstance(value, torch.Tensor):
                tensors.append(value)
                value = _WRITTEN if spec.written else _READ
            elif value is not None or not spec.optional:
                kind = type(value).__name__
                raise Error(f"PyTorch can record a call only on tensors, not a {kind}")
        except (Error, OverflowError) as error:
            raise Error(f"{spec.name}: {error}") from None
        arguments.append(value)
    recipe = {**recipe, "arguments": arguments}
    outputs = iter(_CALL(to_json(recipe), tensors))
    for tensor, written in zip(tensors, _written(recipe), strict=True):
        if written:
            tensor.copy_(next(outputs))
    return list(outputs)


def call_function(
    function: Function, arguments: tuple[Any, ...], stream: Any, workspace: Any
) -> Any:
    if stream is not None or workspace is not None:
        raise Error("a call that PyTorch records takes no stream and no workspace")
    source, options = function._shared.origin
    # Latin-1 maps every byte to a character, so that bytecode survives JSON.
    recipe = {"source": source.decode("latin-1"), "options": options}
    outputs = _record(recipe, arguments, function._specs)
    results = (*arguments[function._inputs :], *outputs)
    return results[0] if len(results) == 1 else results or None
