"""Raising the chains that `chains` finds to attention, in place of Inductor.

Inductor's own patterns overlook the softmax's dimension, scales and the values of
masks, so they are kept from matching.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor import config
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from tensorcore._torch.attention.chains import (
    Chain,
    example,
    find_chains,
    same_sizes,
    spelling,
)
from tensorcore._torch.graph.nodes import aten, value
from tensorcore._torch.graph.ops import RAISED
from tensorcore._torch.graph.placement import same

_HALVES = (torch.float16, torch.bfloat16)
_MAX_HEAD_SIZE = 256


def _with_gradient(
    query: torch.Tensor,
    key: torch.Tensor,
    values: torch.Tensor,
    kept: torch.Tensor | None,
    scale: float,
    dropout: float,
) -> torch.Tensor:
    """PyTorch's own attention. `kept` tells which keys all queries see."""
    is_usable = key.isfinite().all(-1)[..., None, :]
    if kept is not None:
        is_usable = is_usable & kept
        # The kernels add their mask, which would let a hidden NaN through.
        key = key.where(kept.mT, 0)
    result = torch.nn.functional.scaled_dot_product_attention(
        query, key, values, kept, dropout, scale=scale
    )
    # Where no score is finite a softmax gives NaN, and the kernels may give zeros.
    is_sound = is_usable.any(-1, keepdim=True) & query.isfinite().all(-1, keepdim=True)
    return result + torch.where(is_sound, 0, math.nan).to(result.dtype)


def attend(
    query: torch.Tensor,
    transposed_key: torch.Tensor,
    values: torch.Tensor,
    masks: Sequence[torch.Tensor],
    *,
    fills: Sequence[float | None],
    keeps: Sequence[bool],
    dtype: torch.dtype,
    heads: int | None,
    scale: float,
    rounds: bool,
    dropout: float,
    is_ours: bool,
    joins_heads: bool,
) -> torch.Tensor:
    """What stands for a chain. `heads` is given if a mask meets reshaped scores."""
    operands = query, transposed_key.mT, values
    batch = torch.broadcast_shapes(*(x.shape[:-2] for x in operands))
    count = heads or (batch[1] if len(batch) == 2 else 1)
    query, key, values = (
        x.to(dtype).expand(*batch, -1, -1).reshape(-1, count, *x.shape[-2:])
        for x in operands
    )
    shaped = []
    for mask, kept in zip(masks, keeps, strict=True):
        if not heads and len(batch) == 1 and mask.dim() == 3:
            mask = mask.unsqueeze(1)
        shaped.append((mask if kept else ~mask)[(None,) * (4 - mask.dim())])
    if is_ours:
        numbers = [fill or 0.0 for fill in fills]
        result = RAISED(query, key, values, shaped, numbers, scale, rounds, joins_heads)
    else:
        seen = shaped[0][:, :, :1].expand(-1, -1, 1, key.shape[2]) if shaped else None
        result = _with_gradient(query, key, values, seen, scale, dropout)
    result = result.reshape(*batch, *result.shape[-2:])
    return result if joins_heads else result.contiguous()


def _fits_our_kernel(chain: Chain) -> bool:
    query, _, values = map(example, chain.operands)
    sizes = query.shape[-1], values.shape[-1]
    return (
        chain.dtype in _HALVES
        and not (chain.dropout or example(chain.links[-1]).requires_grad)
        and all(isinstance(n, int) and n % 8 == 0 for n in sizes)
        and max(sizes) <= _MAX_HEAD_SIZE
        and (len(chain.frame) < 4 or isinstance(chain.frame[1], int))
    )


def _fits_pytorchs_kernels(chain: Chain, *, tf32: bool) -> bool:
    """Their gradients are wrong for a row whose scores a finite mask absorbs."""
    if chain.dtype not in _HALVES and not (tf32 and chain.dtype == torch.float32):
        return False
    if len(chain.masks) > 1 or (chain.dropout and config.fallback_random):
        return False
    for mask in chain.masks:
        fake = example(mask.node)
        varies = fake.dim() > 1 and not (
            same(fake.shape[-2], 1) or same(fake.stride(-2), 0)
        )
        if varies or mask.fill != -math.inf:
            return False
    return True


def _joins_heads(result: Node) -> bool:
    """Whether it is only transposed and then made dense, so no strides of it show."""
    return all(
        spelling(user) in ("permute", "transpose")
        and all(spelling(x) in ("contiguous", "flatten", "reshape") for x in user.users)
        for user in result.users
    )


def _replace(graph: Graph, chain: Chain, *, is_ours: bool) -> None:
    last, frame = chain.links[-1], chain.frame
    scores = example(chain.links[0]).shape
    is_reshaped = not same_sizes(frame, scores)
    if is_reshaped and not (len(frame) == 4 and isinstance(frame[1], int)):
        return
    settings = {
        "fills": [mask.fill for mask in chain.masks],
        "keeps": [mask.keeps for mask in chain.masks],
        "dtype": chain.dtype,
        "heads": frame[1] if is_reshaped else None,
        "scale": chain.scale,
        "rounds": chain.dtype in chain.sums,
        "dropout": chain.dropout,
        "is_ours": is_ours,
        "joins_heads": len(scores) == 4 and _joins_heads(last),
    }
    masks = [mask.node for mask in chain.masks]
    with graph.inserting_before(last):
        made = graph.call_function(attend, (*chain.operands, masks), settings)
    made.meta.update(last.meta)
    last.replace_all_uses_with(made)
    for link in reversed(chain.links):
        if not link.users:
            graph.erase_node(link)


def raise_attention(
    module: GraphModule, obstacle: Callable[[torch.device], str], *, tf32: bool
) -> None:
    """`obstacle` says why our kernels cannot run on a device, if they cannot."""
    if config.emulate_precision_casts:
        return
    for own in [x for x in module.modules() if isinstance(x, GraphModule)]:
        for chain in find_chains(own.graph):
            scores, *others = map(example, (chain.links[0], *chain.operands))
            if len(chain.frame) > 4 or any(
                free_unbacked_symbols(x) or same(x.numel(), 0) for x in others
            ):
                continue
            is_ours = not obstacle(scores.device) and _fits_our_kernel(chain)
            if is_ours or _fits_pytorchs_kernels(chain, tf32=tf32):
                _replace(own.graph, chain, is_ours=is_ours)
                own.recompile()


def _veil(tensor: Any) -> Any:
    return tensor


def hide_softmaxes(graph: Graph) -> None:
    """Puts a node that no pattern knows inside each softmax of the joint graph."""
    for node in graph.find_nodes(op="call_function", target=aten.exp.default):
        users = list(node.users)
        with graph.inserting_after(node):
            veil = graph.call_function(_veil, (node,))
        veil.meta["val"] = value(node)
        node.replace_all_uses_with(veil, users.__contains__)


def reveal_softmaxes(graph: Graph) -> None:
    for veil in graph.find_nodes(op="call_function", target=_veil):
        veil.replace_all_uses_with(veil.args[0])
        graph.erase_node(veil)
