"""`tensorcore.attention`."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, get_args

from tensorcore._error import Error
from tensorcore._ir import ShapedValue, ops
from tensorcore._ops.dtypes import check_operand_types, result_type
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder, size_bucket
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View, broadcast_shapes, merge_leading

Corner = Literal["upper_left", "lower_right"]

_HALF_TYPES = ("float16", "bfloat16")
HEAD_SIZES = range(8, 257, 8)

# A call with at most this many queries counts as a decoding step.
_MAX_DECODE_QUERIES = 32
_MAX_WINDOW = 2**30
_MAX_SCALE = 3.4e38

# Each letter marks a dimension of the operand as the batch, the queries or the keys.
_AXES = {
    "query": "b.q.",
    "key": "b.k.",
    "value": "b.k.",
    "output": "b.q.",
    "lse": "b.q",
    "bias": "b.qk",
    "query_lengths": "b",
    "key_lengths": "b",
}


def _check_operands(query: View, key: View, value: View) -> None:
    query.check_dtype(_HALF_TYPES)
    for operand in (query, key, value):
        check_operand_types(query, operand)
        if operand.rank < 2:
            raise operand.error("but must end in positions and channels")
        if operand.shape[-1] not in HEAD_SIZES:
            raise operand.error("but a head's size must be a multiple of 8, up to 256")
        if operand.shape[-3:-2] == (0,):
            raise operand.error("but needs a head at least")
    if key.shape[-1] != query.shape[-1]:
        raise key.error(f"but query has {query.shape[-1]} channels")
    if value.shape[-2] != key.shape[-2]:
        raise value.error(f"but key has {key.shape[-2]} positions")


def _broadcast(query: View, key: View, value: View, grouped: bool) -> list[View]:
    """Broadcasts Q, K and V to one batch shape, each with a head dimension."""
    operands = query, key, value
    batch = broadcast_shapes(*(x.shape[:-3] for x in operands))
    q_heads = broadcast_shapes((1,), query.shape[-3:-2])
    kv_heads = broadcast_shapes((1,), key.shape[-3:-2], value.shape[-3:-2])
    shapes = f"shapes {query.shape}, {key.shape} and {value.shape}"
    if batch is None or q_heads is None or kv_heads is None:
        raise Error(f"{shapes} do not broadcast")
    heads = q_heads if grouped else broadcast_shapes(q_heads, kv_heads)
    if heads is None:
        raise Error(f"{shapes} differ in their heads, which needs enable_gqa")
    if heads[0] % kv_heads[0]:
        raise Error(f"{shapes} have heads of keys that do not divide those of queries")
    query = query.broadcast((*batch, *heads, *query.shape[-2:]))
    kv = [x.broadcast((*batch, *kv_heads, *x.shape[-2:])) for x in (key, value)]
    # A single K/V head that was expanded is multi-query attention, and needs no copy.
    if not any(x.varies(-3) for x in kv):
        kv = [x.narrow(-3, 0, 1) for x in kv]
    return [query, *kv]


def _causality(is_causal: object, corner: object, window: object) -> dict[str, Any]:
    if corner not in get_args(Corner):
        raise Error(
            f"causal_corner is {corner!r}, but must be one of {get_args(Corner)}"
        )
    if not is_causal and (window is not None or corner != "upper_left"):
        raise Error("causal_corner and window need is_causal=True")
    if window is None:
        return {"corner": corner if is_causal else None}
    if not isinstance(window, numbers.Integral) or int(window) < 1:
        raise Error(f"window is {window!r}, but must be an integer from 1 on")
    return {"corner": corner, "window": min(int(window), _MAX_WINDOW)}


def _check_scale(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, numbers.Real) or not abs(float(scale)) < _MAX_SCALE:
        raise Error(f"scale is {scale!r}, but must be a finite number of float32")
    return float(scale)


def _result_strides(query: View, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The result is BSHD in memory if the query is, so merging its heads is a view."""
    if not (query.varies(-3) and query.varies(-2)):
        return dense_strides(shape)
    if query.strides[-3] >= query.strides[-2]:
        return dense_strides(shape)
    *batch, heads, queries, size = shape
    *outer, position, head, channel = dense_strides([*batch, queries, heads, size])
    return *outer, head, position, channel


def _merge_batch(views: Mapping[str, View]) -> dict[str, View]:
    merged = merge_leading(list(views.values()), views["query"].rank - 3)
    if (count := merged[0].rank - 3) > 1:
        raise Error(
            f"the batch has {count} dimensions that cannot be merged into one; "
            "make the arrays contiguous"
        )
    merged = merged if count else [view.unsqueeze(0) for view in merged]
    return dict(zip(views, merged, strict=True))


def _dynamic_axes(query: View, key: View) -> dict[str, range | None]:
    """Maps the letter of each dynamic axis to its range of sizes.

    Outside prefill the keys have no range, because a KV cache grows without bound.
    """
    batch, _, queries, _ = query.shape
    is_prefill = key.shape[2] == queries > _MAX_DECODE_QUERIES
    sizes = {"b": batch, "q": queries} | ({"k": queries} if is_prefill else {})
    axes = {axis: bucket for axis, n in sizes.items() if (bucket := size_bucket(n))}
    return {**axes} if is_prefill else {**axes, "k": None}


def _arguments(plan: PlanBuilder, views: Mapping[str, View]) -> dict[str, ShapedValue]:
    dynamic = _dynamic_axes(views["query"], views["key"])
    arrays = {}
    for name, view in views.items():
        dims = {dim: axis for dim, axis in enumerate(_AXES[name]) if axis in dynamic}
        # The op needs a static size of 1 wherever the mask is broadcast.
        for dim in range(view.rank) if name == "bias" else ():
            if view.shape[dim] > 1 and view.strides[dim] == 0:
                view = view.narrow(dim, 0, 1)
                dims.pop(dim, None)
        arrays[name] = plan.dynamic_argument(view, dims)
        for dim, axis in dims.items():
            if (sizes := dynamic[axis]) and name in ("query", "key"):
                plan.function.bound(arrays[name], dim, sizes)
    return arrays


def _build(
    query: View,
    key: View,
    value: View,
    attn_mask: View | None,
    query_lengths: View | None,
    key_lengths: View | None,
    out: View | None,
    lse: View | None,
    causality: tuple[object, object, object],
    scale: object,
    enable_gqa: bool,
    return_lse: bool,
    out_dtype: object,
) -> PlanBuilder:
    _check_operands(query, key, value)
    rank = max(x.rank for x in (query, key, value))
    query, key, value = _broadcast(query, key, value, enable_gqa)
    rows = query.shape[:-1]
    shape = (*rows, value.shape[-1])
    dtype = result_type(query, out_dtype, out, exact=False)
    if dtype == "float64":
        raise Error("the result cannot hold float64, only float16, bfloat16, float32")
    # If all operands are matrices, the result has no head dimension.
    strides = _result_strides(query, shape)[-rank:]
    plan = PlanBuilder("attention")
    result = plan.add_result(out, shape[-rank:], dtype, strides)

    views = {"query": query, "key": key, "value": value}
    if attn_mask:
        attn_mask.check_dtype(("bool", *_HALF_TYPES, "float32"))
        scores = (*rows, key.shape[-2])
        views["bias"] = attn_mask.broadcast(scores[-rank:]).broadcast(scores)
    for lengths in filter(None, (query_lengths, key_lengths)):
        lengths.check_dtype(["int32"])
        views[lengths.name] = lengths.broadcast(rows[:-2])
    views["output"] = result.broadcast(shape)
    if return_lse:
        lse = plan.add_result(lse, rows[1 - rank :], "float32")
        views["lse"] = lse.broadcast(rows)
    operands = _arguments(plan, _merge_batch(views))
    causal = _causality(*causality)
    ops.attention(plan.function, operands, **causal, scale=_check_scale(scale))
    return plan


_run = Op(
    "attention",
    _build,
    ["query", "key", "value"],
    ["attn_mask", "query_lengths", "key_lengths"],
    outputs=["out", "out[1]"],
).run


def attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_corner: Corner = "upper_left",
    window: int | None = None,
    query_lengths: Array | None = None,
    key_lengths: Array | None = None,
    return_lse: bool = False,
    out_dtype: object = None,
    out: Array | tuple[Array, Array] | None = None,
    stream: object = None,
    **options: Option,
) -> Any:
    """Computes `softmax(query @ key.T * scale + mask) @ value` as FlashAttention does.

    The arguments up to `enable_gqa` are those of PyTorch's
    `scaled_dot_product_attention`. The operands are float16 or bfloat16, with the shape
    (..., heads, sequence, head size). `dropout_p` must be 0.

    Args:
        causal_corner: The corner of the score matrix that the causal diagonal passes
            through. Decoding with a KV cache needs "lower_right".
        window: The size of a sliding window. A query sees this many keys, ending at
            the causal diagonal.
        query_lengths: The number of valid queries in each batch entry, as int32.
        key_lengths: The number of valid keys in each batch entry, as int32.
        return_lse: Whether to return the log-sum-exp of each query's scores too. The
            result is then the pair (output, lse), and so is `out`.

    `out_dtype`, `out`, `stream` and `options` mean the same as in `matmul`.
    """
    if dropout_p != 0:
        raise Error(f"dropout_p is {dropout_p!r}, but there is no dropout")
    # A CausalBias would pass for a tensor, but its elements are meaningless.
    if type(attn_mask).__name__ == "CausalBias":
        raise Error("attn_mask is a CausalBias; pass is_causal and causal_corner")
    outs: Any = (None, None) if out is None else out if return_lse else (out, None)
    if not isinstance(outs, tuple | list) or len(outs) != 2:
        raise Error("with return_lse, out is a pair: for the result and for the lse")
    arrays = query, key, value, attn_mask, query_lengths, key_lengths, *outs
    causality = is_causal, causal_corner, window
    settings = causality, scale, enable_gqa, return_lse, out_dtype
    return _run(arrays, settings, options, stream)
