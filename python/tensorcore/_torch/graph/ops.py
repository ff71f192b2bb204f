"""The ops that the back end adds to a graph, as PyTorch itself would run them."""

from collections.abc import Sequence
from typing import Any

import torch

from tensorcore._torch.graph.nodes import aten

# Each op, and where the diagonal of its `is_causal` starts.
CORNERS = {
    aten._scaled_dot_product_cudnn_attention.default: "upper_left",
    aten._scaled_dot_product_efficient_attention.default: "upper_left",
    aten._scaled_dot_product_flash_attention.default: "lower_right",
    aten._scaled_dot_product_flash_attention_for_cpu.default: "upper_left",
}
GRADIENTS = {
    getattr(aten, f"{op.overloadpacket.__name__}_backward").default for op in CORNERS
}


def _empty(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    return torch.empty_permuted(
        tensor.shape, order, dtype=tensor.dtype, device=tensor.device
    )


def _copy(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    """A dense copy, with its dimensions in `order` from the outermost."""
    return _empty(tensor, order).copy_(tensor)


torch.library.custom_op("tensorcore::pin", _copy, mutates_args=()).register_fake(_empty)
PIN = torch.ops.tensorcore.pin.default


def _allocate(query: Any, _key: Any, values: Any, *rest: Any) -> torch.Tensor:
    *_, joins_heads = rest
    return torch.empty_permuted(
        (*query.shape[:3], values.shape[3]),
        (0, 2, 1, 3) if joins_heads else (0, 1, 2, 3),
        dtype=query.dtype,
        device=query.device,
    )


def _by_definition(
    query: torch.Tensor,
    key: torch.Tensor,
    values: torch.Tensor,
    masks: Sequence[torch.Tensor],
    fills: Sequence[float],
    scale: float,
    rounds: bool,
    joins_heads: bool,
) -> torch.Tensor:
    """Unlike `scaled_dot_product_attention`, it means just what these ops mean.

    A mask of bools puts its fill where it is false. Any other is added, and with
    `rounds` the sum is rounded to the operands' type.
    """
    scores = query.float() @ key.float().mT * scale
    for mask, fill in zip(masks, fills, strict=True):
        if mask.dtype == torch.bool:
            scores = scores.where(mask, fill)
        else:
            scores = (scores + mask).to(query.dtype if rounds else scores.dtype).float()
    result = scores.softmax(-1).to(values.dtype) @ values
    return _allocate(query, key, values, joins_heads).copy_(result)


torch.library.custom_op(
    "tensorcore::attention", _by_definition, mutates_args=()
).register_fake(_allocate)
RAISED = torch.ops.tensorcore.attention.default
