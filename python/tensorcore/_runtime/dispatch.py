"""What all of our PyTorch operators share."""

import json
import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map

from tensorcore._error import Error
from tensorcore._runtime.frameworks import dtype_name

LIBRARY = torch.library.Library("tensorcore", "FRAGMENT")


def _convert(setting: object) -> object:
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


def to_json(settings: object) -> str:
    return json.dumps(settings, default=_convert)


def reject_tangents(tensors: Iterable[torch.Tensor]) -> None:
    if any(forward_ad.unpack_dual(x).tangent is not None for x in tensors):
        raise Error("forward-mode derivatives are not computed; use detach()")


def register_loop(operator: Callable[..., Any]) -> None:
    """Has `vmap` make one call for each index."""

    def run(batch: Any, dims: Any, *arguments: Any) -> tuple[Any, Any]:
        def select(value: Any, dim: Any, index: int) -> Any:
            if isinstance(dim, list | tuple):
                return [select(*pair, index) for pair in zip(value, dim, strict=True)]
            return value if dim is None else value.select(dim, index)

        calls = [operator(*select(arguments, dims, i)) for i in range(batch.batch_size)]
        results = tree_map(lambda *parts: torch.stack(parts), *calls)
        return results, tree_map(lambda _: 0, results)

    torch.library.register_vmap(operator, run, lib=LIBRARY)
