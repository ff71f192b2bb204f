"""Direct calls while PyTorch traces, transforms or watches its ops.

PyTorch cannot see a launch, so such a call becomes the op `tensorcore::call`. Its
first argument is a recipe, which says all but the tensors. It writes none of those,
and gives new ones: first for the arguments that the call writes, then its results.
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
from tensorcore._runtime.frameworks import Result, name_dtype
from tensorcore._runtime.function import Function
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.signature import Role
from tensorcore._runtime.views import View

# These stand for the tensors among a recipe's arguments.
_READ, _WRITTEN = "read", "written"

_library = torch.library.Library("tensorcore", "FRAGMENT")
_library.define("call(str recipe, Tensor[] tensors) -> Tensor[]")
_CALL = torch.ops.tensorcore.call.default


def _spell(setting: object) -> object:
    """What JSON has no form for."""
    if isinstance(setting, numbers.Integral | torch.SymInt):
        return int(setting)
    if isinstance(setting, numbers.Real | torch.SymFloat):
        return float(setting)
    if isinstance(setting, bytes | os.PathLike):
        return os.fsdecode(setting)
    if isinstance(setting, torch.Tensor):
        raise Error("a setting is a tensor, but must be a number")
    return name_dtype(setting)


def _freeze(setting: Any) -> Any:
    return tuple(map(_freeze, setting)) if isinstance(setting, list) else setting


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
    with frameworks.unwatched():
        if "source" in recipe:
            made = _function(recipe)(*arguments)
        else:
            builder = plans.BUILDERS[recipe["builder"]]
            made = builder.run(
                arguments, _freeze(recipe["settings"]), recipe["options"]
            )
    results = made if isinstance(made, tuple) else () if made is None else (made,)
    return copies + [x for x in results if not any(x is copy for copy in copies)]


def _describe(tensor: torch.Tensor) -> Result:
    shape, strides = (tuple(map(int, x)) for x in (tensor.shape, tensor.stride()))
    return shape, strides, name_dtype(tensor.dtype)


def _new_results(recipe: Mapping[str, Any], forms: list[Result]) -> list[Result]:
    if "source" in recipe:
        function = _function(recipe)
        arrays = _fill(recipe, [capi.Array.of(shape, x) for shape, _, x in forms])
        results = function._measure_results(function._read(arrays))
        return results if len(arrays) == function._inputs else []
    builder = plans.BUILDERS[recipe["builder"]]
    pairs = enumerate(zip(builder.roles, _fill(recipe, forms), strict=True))
    views = [x and View(role.name, i, x[2], *x[:2]).tidy() for i, (role, x) in pairs]
    draft = builder.draft(*views, *_freeze(recipe["settings"]))
    return [(x.shape, x.strides, x.dtype) for x in draft.results if x.index < 0]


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
            own = [x if dim is None else x.select(dim, index) for x, dim in pairs]
            yield _CALL(text, own)

    results = [torch.stack(column) for column in zip(*calls(), strict=True)]
    return results, [0] * len(results)


def _refuse_derivatives(text: str, tensors: list[torch.Tensor]) -> Any:
    """It also runs for each level of `torch.func`, and whenever a trace is replayed."""
    for tensor in tensors:
        if tensor.requires_grad and torch.is_grad_enabled():
            raise Error(frameworks.NO_GRADIENTS)
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise Error("forward-mode derivatives are not computed; use detach()")
    with torch._C._AutoDispatchBelowAutograd():
        return _CALL(text, tensors)


_library.impl("call", _run, "CompositeExplicitAutograd")
_library.impl("call", _refuse_derivatives, "Autograd")
torch.library.register_fake(_CALL, _run_fake, lib=_library)
torch.library.register_vmap(_CALL, _run_batched, lib=_library)


def _record(
    recipe: Mapping[str, Any], values: Sequence[Any], roles: Sequence[Role]
) -> list[torch.Tensor]:
    """Gives the results that the call allocates."""
    arguments, tensors = [], []
    for value, role in zip(values, roles, strict=False):
        try:
            if role.store:
                role.store(value)
            elif isinstance(value, torch.Tensor):
                tensors.append(value)
                value = _WRITTEN if role.written else _READ
            elif value is not None or not role.optional:
                kind = type(value).__name__
                raise Error(f"PyTorch can record a call only on tensors, not a {kind}")
        except (Error, OverflowError) as error:
            raise Error(f"{role.name}: {error}") from None
        arguments.append(value)
    recipe = {**recipe, "arguments": arguments}
    made = iter(_CALL(json.dumps(recipe, default=_spell), tensors))
    for tensor, written in zip(tensors, _written(recipe), strict=True):
        if written:
            tensor.copy_(next(made))
    return list(made)


def call(
    function: Function, arguments: tuple[Any, ...], stream: Any, workspace: Any
) -> Any:
    if stream is not None or workspace is not None:
        raise Error("a call that PyTorch records takes no stream and no workspace")
    source, options = function._owner.origin
    # Latin-1 has a character for each byte of bytecode.
    recipe = {"source": source.decode("latin-1"), "options": options}
    made = _record(recipe, arguments, function._roles)
    results = (*arguments[function._inputs :], *made)
    return results[0] if len(results) == 1 else results or None


def build(
    builder: Builder,
    values: tuple[Any, ...],
    settings: tuple[Any, ...],
    options: Mapping[str, Any],
    stream: Any,
) -> Any:
    if stream is not None:
        raise Error("a call that PyTorch records takes no stream")
    recipe = {"builder": builder.name, "settings": settings, "options": dict(options)}
    made = iter(_record(recipe, values, builder.roles))
    given = (next(made, None) if x is None else x for x in values[builder.inputs :])
    results = tuple(x for x in given if x is not None)
    return results[0] if len(results) == 1 else results
