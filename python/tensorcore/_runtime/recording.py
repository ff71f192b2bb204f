"""Calls that are made while PyTorch traces, transforms or intercepts its ops.

PyTorch cannot see a kernel launch, so such a call becomes the op `tensorcore::call`.
The op's first argument is a recipe: JSON that holds everything but the tensors. The op
is functional. It returns an updated copy of each argument that the call writes, and
then the call's results.
"""

import json
import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from tensorcore._error import Error
from tensorcore._runtime import capi, frameworks, plans
from tensorcore._runtime.frameworks import dtype_name
from tensorcore._runtime.function import Function
from tensorcore._runtime.plans import Op
from tensorcore._runtime.signature import ArgumentSpec, ResultType
from tensorcore._runtime.views import View

# In a recipe's arguments, these strings are placeholders for tensors.
_READ, _WRITTEN = "read", "written"

_library = torch.library.Library("tensorcore", "FRAGMENT")
_library.define("call(str recipe, Tensor[] tensors) -> Tensor[]")
_CALL = torch.ops.tensorcore.call.default


def _to_json(setting: object) -> object:
    """Converts a setting that JSON cannot encode."""
    if isinstance(setting, numbers.Integral | torch.SymInt):
        return int(setting)
    if isinstance(setting, numbers.Real | torch.SymFloat):
        return float(setting)
    if isinstance(setting, bytes | os.PathLike):
        return os.fsdecode(setting)
    if isinstance(setting, torch.Tensor):
        raise Error("a setting is a tensor, but must be a number")
    return dtype_name(setting)


def _hashable(setting: Any) -> Any:
    return tuple(map(_hashable, setting)) if isinstance(setting, list) else setting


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
        if "source" in recipe:
            made = _function(recipe)(*arguments)
        else:
            op, settings = plans.OPS[recipe["op"]], _hashable(recipe["settings"])
            made = op.run(arguments, settings, recipe["options"])
    results = made if isinstance(made, tuple) else () if made is None else (made,)
    return copies + [x for x in results if not any(x is copy for copy in copies)]


def _describe(tensor: torch.Tensor) -> ResultType:
    shape, strides = (tuple(map(int, x)) for x in (tensor.shape, tensor.stride()))
    return shape, strides, dtype_name(tensor.dtype)


def _new_results(
    recipe: Mapping[str, Any], types: list[ResultType]
) -> list[ResultType]:
    if "source" in recipe:
        function = _function(recipe)
        arrays = _fill(recipe, [capi.Array.of(shape, x) for shape, _, x in types])
        results = function._measure_results(function._read(arrays))
        return results if len(arrays) == function._inputs else []
    op = plans.OPS[recipe["op"]]
    pairs = enumerate(zip(op.specs, _fill(recipe, types), strict=True))
    views = [
        x and View(spec.name, i, x[2], *x[:2]).normalized() for i, (spec, x) in pairs
    ]
    program = op.build(*views, *_hashable(recipe["settings"]))
    return [(x.shape, x.strides, x.dtype) for x in program.results if x.index < 0]


def _run_fake(text: str, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    recipe = json.loads(text)
    pairs = zip(tensors, _written(recipe), strict=True)
    return [_like(x) for x, written in pairs if written] + [
        tensors[0].new_empty_strided(shape, strides, dtype=getattr(torch, dtype))
        for shape, strides, dtype in _new_results(recipe, list(map(_describe, tensors)))
    ]


def _run_batched(
    batch: Any, dims: Any, text: str, tensors: list[torch.Tensor]
) -> tuple[list[torch.Tensor], list[int]]:
    def calls() -> Iterator[list[torch.Tensor]]:
        pairs = list(zip(tensors, dims[1], strict=True))
        for index in range(batch.batch_size):
            slices = [x if dim is None else x.select(dim, index) for x, dim in pairs]
            yield _CALL(text, slices)

    results = [torch.stack(column) for column in zip(*calls(), strict=True)]
    return results, [0] * len(results)


def _reject_derivatives(text: str, tensors: list[torch.Tensor]) -> Any:
    """The autograd kernel, which also runs under `torch.func` and in a replay."""
    for tensor in tensors:
        if tensor.requires_grad and torch.is_grad_enabled():
            raise Error(frameworks.NO_GRADIENTS)
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise Error("forward-mode derivatives are not computed; use detach()")
    with torch._C._AutoDispatchBelowAutograd():
        return _CALL(text, tensors)


_library.impl("call", _run, "CompositeExplicitAutograd")
_library.impl("call", _reject_derivatives, "Autograd")
torch.library.register_fake(_CALL, _run_fake, lib=_library)
torch.library.register_vmap(_CALL, _run_batched, lib=_library)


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
    outputs = iter(_CALL(json.dumps(recipe, default=_to_json), tensors))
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


def call_op(
    op: Op,
    values: tuple[Any, ...],
    settings: tuple[Any, ...],
    options: Mapping[str, Any],
    stream: Any,
) -> Any:
    if stream is not None:
        raise Error("a call that PyTorch records takes no stream")
    recipe = {"op": op.name, "settings": settings, "options": dict(options)}
    outputs = iter(_record(recipe, values, op.specs))
    given = (next(outputs, None) if x is None else x for x in values[op.inputs :])
    results = tuple(x for x in given if x is not None)
    return results[0] if len(results) == 1 else results
