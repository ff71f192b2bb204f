"""Raises the chains that `chains` finds to PyTorch's SDPA, before autograd runs.

The pipeline raises attention itself, but only PyTorch's kernels have dropout and a
backward pass. Inductor has patterns for this too, but they overlook the softmax's
dimension, scales and the values of masks, so this module keeps them from matching.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import config
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._torch.attention.chains import Chain, example, find_chains, op_name
from tensorcore._torch.graph.nodes import DeclinedError, aten, fake_value
from tensorcore._torch.graph.sizes import same_shape, same_size
from tensorcore._torch.importer.reductions import reduced_dims

_HALF_TYPES = (torch.float16, torch.bfloat16)
_MAX_HEAD_SIZE = 256


def _differentiable_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    values: torch.Tensor,
    kept: torch.Tensor | None,
    scale: float,
    dropout: float,
) -> torch.Tensor:
    """Attention through PyTorch's SDPA. `kept` marks the keys that queries see."""
    is_usable = key.isfinite().all(-1)[..., None, :]
    if kept is not None:
        is_usable = is_usable & kept
        # SDPA's kernels add the mask, which would let a hidden NaN through.
        key = key.where(kept.mT, 0)
    result = torch.nn.functional.scaled_dot_product_attention(
        query, key, values, kept, dropout, scale=scale
    )
    # Where no score is finite a softmax gives NaN, but SDPA may give zeros.
    is_finite = is_usable.any(-1, keepdim=True) & query.isfinite().all(-1, keepdim=True)
    return result + torch.where(is_finite, 0, math.nan).to(result.dtype)


def attend(
    query: torch.Tensor,
    transposed_key: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor | None,
    *,
    keeps: bool,
    dtype: torch.dtype,
    heads: int | None,
    scale: float,
    dropout: float,
    joins_heads: bool,
) -> torch.Tensor:
    """Replaces a chain. `heads` is given if the mask applies to reshaped scores."""
    operands = query, transposed_key.mT, values
    batch = torch.broadcast_shapes(*(x.shape[:-2] for x in operands))
    count = heads or (batch[1] if len(batch) == 2 else 1)
    query, key, values = (
        x.to(dtype).expand(*batch, -1, -1).reshape(-1, count, *x.shape[-2:])
        for x in operands
    )
    if mask is not None:
        if not heads and len(batch) == 1 and mask.dim() == 3:
            mask = mask.unsqueeze(1)
        mask = (mask if keeps else ~mask)[(None,) * (4 - mask.dim())]
        mask = mask[:, :, :1].expand(-1, -1, 1, key.shape[2])
    result = _differentiable_attention(query, key, values, mask, scale, dropout)
    result = result.reshape(*batch, *result.shape[-2:])
    return result if joins_heads else result.contiguous()


def _fits_our_kernel(chain: Chain) -> bool:
    query, _, values = map(example, chain.operands)
    sizes = query.shape[-1], values.shape[-1]
    return (
        chain.dtype in _HALF_TYPES
        and not (chain.dropout or example(chain.links[-1]).requires_grad)
        and all(isinstance(n, int) and n % 8 == 0 for n in sizes)
        and max(sizes) <= _MAX_HEAD_SIZE
        and (len(chain.mask_shape) < 4 or isinstance(chain.mask_shape[1], int))
    )


def _fits_pytorchs_kernels(chain: Chain, *, tf32: bool) -> bool:
    """Whether SDPA may run the chain.

    Its gradients are wrong for a row whose scores a finite mask absorbs, so only a
    key mask of minus infinity is allowed.
    """
    if chain.dtype not in _HALF_TYPES and not (tf32 and chain.dtype == torch.float32):
        return False
    if len(chain.masks) > 1 or (chain.dropout and config.fallback_random):
        return False
    return all(
        mask.fill == -math.inf and not _varies_by_query(example(mask.node))
        for mask in chain.masks
    )


def _varies_by_query(mask: torch.Tensor) -> bool:
    return mask.dim() > 1 and not (
        same_size(mask.shape[-2], 1) or same_size(mask.stride(-2), 0)
    )


def _joins_heads(result: Node) -> bool:
    """Whether `result` is only transposed and made dense, which hides its strides."""
    return all(
        op_name(user) in ("permute", "transpose")
        and all(op_name(x) in ("contiguous", "flatten", "reshape") for x in user.users)
        for user in result.users
    )


def _replace(graph: Graph, chain: Chain) -> None:
    last, mask_shape = chain.links[-1], chain.mask_shape
    scores = example(chain.links[0]).shape
    is_reshaped = not same_shape(mask_shape, scores)
    if is_reshaped and not (len(mask_shape) == 4 and isinstance(mask_shape[1], int)):
        return
    settings = {
        "keeps": all(mask.keeps for mask in chain.masks),
        "dtype": chain.dtype,
        "heads": mask_shape[1] if is_reshaped else None,
        "scale": chain.scale,
        "dropout": chain.dropout,
        "joins_heads": len(scores) == 4 and _joins_heads(last),
    }
    mask = chain.masks[0].node if chain.masks else None
    with graph.inserting_before(last):
        node = graph.call_function(attend, (*chain.operands, mask), settings)
    node.meta.update(last.meta)
    last.replace_all_uses_with(node)
    for link in reversed(chain.links):
        if not link.users:
            graph.erase_node(link)


def raise_attention(
    module: GraphModule, obstacle: Callable[[torch.device], str], *, tf32: bool
) -> None:
    """Replaces each chain that SDPA can run, unless our kernel can.

    `obstacle` returns why our kernels cannot run on a device, or "" if they can.
    """
    if config.emulate_precision_casts:
        return
    for submodule in [x for x in module.modules() if isinstance(x, GraphModule)]:
        for chain in find_chains(submodule.graph):
            scores, *others = map(example, (chain.links[0], *chain.operands))
            if len(chain.mask_shape) > 4 or any(
                free_unbacked_symbols(x) or same_size(x.numel(), 0) for x in others
            ):
                continue
            is_ours = not obstacle(scores.device) and _fits_our_kernel(chain)
            if not is_ours and _fits_pytorchs_kernels(chain, tf32=tf32):
                _replace(submodule.graph, chain)
                submodule.recompile()


def _opaque(tensor: Any) -> Any:
    return tensor


def hide_softmaxes(graph: Graph, obstacle: Callable[[torch.device], str]) -> None:
    """Puts identity nodes inside each softmax, so Inductor's patterns miss it."""
    hidden = list(graph.find_nodes(op="call_function", target=aten.exp.default))
    # Another pattern moves a scale past the max, where the pipeline would not find it.
    for node in graph.find_nodes(op="call_function", target=aten.amax.default):
        with contextlib.suppress(DeclinedError):
            if len(node.args) > 1 and not obstacle(fake_value(node).device):
                reduced_dims(node, node.args[1])
                hidden.append(node)
    for node in hidden:
        users = list(node.users)
        with graph.inserting_after(node):
            opaque = graph.call_function(_opaque, (node,))
        opaque.meta["val"] = fake_value(node)
        node.replace_all_uses_with(opaque, users.__contains__)


def reveal_softmaxes(graph: Graph) -> None:
    for opaque in graph.find_nodes(op="call_function", target=_opaque):
        opaque.replace_all_uses_with(opaque.args[0])
        graph.erase_node(opaque)
