"""PyTorch's attention ops, and the custom ops that the back end adds to a graph.

Each custom op has a reference implementation, which runs if it is not lowered.
"""

from collections.abc import Sequence
from typing import Any

import torch

from tensorcore._torch.graph.nodes import aten

# Maps each forward op of SDPA to the corner where its causal diagonal starts.
SDPA_CORNERS = {
    aten._scaled_dot_product_cudnn_attention.default: "upper_left",
    aten._scaled_dot_product_efficient_attention.default: "upper_left",
    aten._scaled_dot_product_flash_attention.default: "lower_right",
    aten._scaled_dot_product_flash_attention_for_cpu.default: "upper_left",
}
SDPA_BACKWARD = {
    getattr(aten, f"{op.overloadpacket.__name__}_backward").default
    for op in SDPA_CORNERS
}


def _empty(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    return torch.empty_permuted(
        tensor.shape, order, dtype=tensor.dtype, device=tensor.device
    )


def _copy(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    """Makes a dense copy whose dimensions are stored in `order`, outermost first."""
    return _empty(tensor, order).copy_(tensor)


# A pin fixes the strides of a tensor. `layouts` inserts and lowers it.
torch.library.custom_op("tensorcore::pin", _copy, mutates_args=()).register_fake(_empty)
PIN = torch.ops.tensorcore.pin.default


def _allocate_attention(query: Any, _key: Any, values: Any, *rest: Any) -> torch.Tensor:
    *_, joins_heads = rest
    shape = *query.shape[:3], values.shape[3]
    order = (0, 2, 1, 3) if joins_heads else (0, 1, 2, 3)
    return torch.empty_permuted(shape, order, dtype=query.dtype, device=query.device)


def _reference_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    values: torch.Tensor,
    masks: Sequence[torch.Tensor],
    fills: Sequence[float],
    scale: float,
    rounds: bool,
    joins_heads: bool,
) -> torch.Tensor:
    """Attention that, unlike SDPA, means exactly what the ops below mean.

    A boolean mask replaces the score with its fill wherever it is false. Any other mask
    is added, and with `rounds` the masked score is rounded to the operands' type. With
    `joins_heads`, the result is BSHD in memory.
    """
    scores = query.float() @ key.float().mT * scale
    for mask, fill in zip(masks, fills, strict=True):
        if mask.dtype == torch.bool:
            scores = scores.where(mask, fill)
        else:
            scores = (scores + mask).to(query.dtype if rounds else scores.dtype).float()
    result = scores.softmax(-1).to(values.dtype) @ values
    return _allocate_attention(query, key, values, joins_heads).copy_(result)


torch.library.custom_op(
    "tensorcore::attention", _reference_attention, mutates_args=()
).register_fake(_allocate_attention)
RAISED_ATTENTION = torch.ops.tensorcore.attention.default
