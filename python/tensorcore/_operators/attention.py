"""The operators `attention` and `attention_grad`."""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from tensorcore._operators.operator import Call, Operator, Shape, to_dtype

# The operator's schema has two results, so `return_lse` must hold.
_SETTINGS = (
    "float dropout_p=0., bool is_causal=False, float? scale=None, "
    "bool enable_gqa=False, str? causal_corner=None, int? window=None, "
    "int? max_seqlen_q=None, int? head_dim_v=None, bool return_lse=True, "
    "ScalarType? out_dtype=None"
)
_PLACES = ("cu_seqlens_q", "cu_seqlens_k", "page_table")


def _operands(call: Call) -> list[Shape]:
    """The shapes that the query, the key and the value are broadcast to."""
    value = call.key if call.value is None else call.value
    shapes = [x.shape for x in (call.query, call.key, value)]
    if any(getattr(call, name) is not None for name in _PLACES):
        return shapes
    batch = torch.broadcast_shapes(*(x[:-3] for x in shapes))
    shared = torch.broadcast_shapes(*(x[-3:-2] for x in shapes[1:]))
    heads = shapes[0][-3:-2] or (1,) * len(shared)
    if not call.enable_gqa:
        heads = torch.broadcast_shapes(heads, shared)
    counts = heads, *[shared or (1,) * len(heads)] * 2
    return [(*batch, *n, *x[-2:]) for n, x in zip(counts, shapes, strict=True)]


def _shapes(call: Call) -> Sequence[Shape]:
    (*rows, _), _, value = _operands(call)
    lse = rows if call.cu_seqlens_q is None else rows[::-1]
    return [(*rows, call.head_dim_v or value[-1]), lse]


def _gradient_shapes(call: Call) -> Sequence[Shape]:
    shapes = query, key, _ = _operands(call)
    scores = (*(1,) * (len(query) == 2), *query[:-1], key[-2])
    return [*shapes, scores] if call.mask_needs_grad else shapes


def _decompose(call: Call) -> Any:
    """The gradient's kernel takes values that have just the result's channels."""
    if call.head_dim_v is None:
        return None
    value = call.key if call.value is None else call.value
    value = value.narrow(-1, 0, call.head_dim_v)
    return ATTENTION(call, value=value, head_dim_v=None)


def _sinks_gradient(call: Call, results: Sequence[Any], dy: Any, dlse: Any) -> Any:
    output, lse = results
    delta = (dy.float() * output.float()).sum(-1)
    delta = delta if call.cu_seqlens_q is None else delta.mT
    shares = (call.sinks.float().reshape(-1, 1) - lse).exp().nan_to_num(0)
    return (shares * (-delta if dlse is None else dlse - delta)).sum(-1)


def _derivative(
    call: Call,
    results: Sequence[Any],
    gradients: Sequence[Any],
    needed: Collection[str],
) -> dict[str, Any]:
    output, lse = results
    dy = torch.zeros_like(output) if gradients[0] is None else gradients[0]
    made = GRADIENT(
        call,
        output=output,
        lse=lse,
        output_grad=dy.to(call.query.dtype),
        lse_grad=gradients[1],
        mask_needs_grad="attn_mask" in needed,
    )
    found = dict(zip(("query", "key", "value", "attn_mask"), made, strict=False))
    if "sinks" in needed:
        found["sinks"] = _sinks_gradient(call, results, dy, gradients[1])
    return found


ATTENTION = Operator(
    "attention",
    _SETTINGS,
    _shapes,
    _derivative,
    saves_results=True,
    decompose=_decompose,
    conversions={"return_lse": lambda _: True, "out_dtype": to_dtype},
    results="(Tensor, Tensor)",
)
GRADIENT = Operator(
    "attention_grad",
    f"{_SETTINGS}, bool mask_needs_grad=False",
    _gradient_shapes,
    results="Tensor[]",
)
