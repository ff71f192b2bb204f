"""The arguments of `tensorcore.attention`, and the op that they describe."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, get_args

from tensorcore._error import Error
from tensorcore._ir import ops
from tensorcore._ops.attention import operands, serving
from tensorcore._ops.attention.sizes import add_arguments
from tensorcore._ops.dtypes import result_type
from tensorcore._ops.plan_builder import Array, Option, PlanBuilder
from tensorcore._runtime.plans import Op
from tensorcore._runtime.views import View

Corner = Literal["upper_left", "lower_right"]

_MAX_SIZE = 2**30
_MAX_SCALE = 3.4e38

# Maps the name of each optional array to the op's clause.
_CLAUSES = {
    "value": "value",
    "attn_mask": "bias",
    "query_lengths": "query_lengths",
    "key_lengths": "key_lengths",
    "seqused_q": "query_lengths",
    "seqused_k": "key_lengths",
    "cu_seqlens_q": "query_offsets",
    "cu_seqlens_k": "key_offsets",
    "page_table": "page_table",
    "k_descale": "key_scales",
    "v_descale": "value_scales",
    "sinks": "sinks",
}
_SERVING = {"query_offsets", "key_offsets", "page_table"}


def _causality(
    is_causal: object, corner: object, window: object, default: Corner
) -> dict[str, Any]:
    if corner not in (None, *get_args(Corner)):
        raise Error(
            f"causal_corner is {corner!r}, but must be one of {get_args(Corner)}"
        )
    if not is_causal and (window is not None or corner == "lower_right"):
        raise Error("causal_corner and window need is_causal=True")
    if window is None:
        return {"corner": corner or default if is_causal else None}
    if not isinstance(window, numbers.Integral) or int(window) < 1:
        raise Error(f"window is {window!r}, but must be an integer from 1 on")
    return {"corner": corner or default, "window": min(int(window), _MAX_SIZE)}


def _check_scale(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, numbers.Real) or not abs(float(scale)) < _MAX_SCALE:
        raise Error(f"scale is {scale!r}, but must be a finite number of float32")
    return float(scale)


def _round_hint(longest: object) -> int | None:
    """Rounds `max_seqlen_q` up to a power of two, so that few functions serve all."""
    if longest is None:
        return None
    if not isinstance(longest, numbers.Integral) or int(longest) < 0:
        raise Error(f"max_seqlen_q is {longest!r}, but must be an integer from 0 on")
    return min(1 << (max(int(longest), 1) - 1).bit_length(), _MAX_SIZE)


def _name_clauses(query: View, key: View, *optional: View | None) -> dict[str, View]:
    given: dict[str, View] = {"query": query, "key": key}
    for clause, view in zip(_CLAUSES.values(), optional, strict=True):
        if view and (other := given.setdefault(clause, view)) is not view:
            raise Error(f"{other.name} and {view.name} mean the same; pass only one")
    return given


def _view_mask(given: Mapping[str, View], scores: tuple[int, ...], rank: int) -> View:
    mask = given["bias"]
    mask.check_dtype(("bool", *operands.HALF_TYPES, "float32"))
    view = mask.broadcast(scores[-rank:]).broadcast(scores)
    for dim, clause in ((-2, "query_offsets"), (-1, "key_offsets")):
        if clause in given and view.varies(dim):
            raise mask.error(f"but cannot vary along what {given[clause].name} packs")
    return view


def _view_options(
    given: Mapping[str, View], scores: tuple[int, ...], kv_heads: int, rank: int
) -> dict[str, View]:
    """Broadcasts the optional arrays that have a batch to that of the `scores`."""
    batch = scores[:-3]
    views = {"bias": _view_mask(given, scores, rank)} if "bias" in given else {}
    for clause, dtype, shape in (
        ("query_lengths", "int32", batch),
        ("key_lengths", "int32", batch),
        ("key_scales", "float32", (*batch, kv_heads)),
        ("value_scales", "float32", (*batch, kv_heads)),
    ):
        if view := given.get(clause):
            view.check_dtype([dtype])
            views[clause] = view.broadcast(shape)
    return views


def _add_results(
    plan: PlanBuilder,
    query: View,
    outs: list[View | None],
    types: list[str],
    channels: int,
    rank: int,
    is_packed: bool,
) -> dict[str, View]:
    """Adds the output and, if there are two `types`, the log-sum-exp."""
    rows = query.shape[:-1]
    shape = (*rows, channels)
    if is_packed:
        result = plan.add_result(outs[0], (rows[2], rows[1], channels), types[0])
        views = {"output": result.select([None, 1, 0, 2])}
    else:
        # If all operands are matrices, the result has no head dimension.
        strides = operands.result_strides(query, shape)[-rank:]
        result = plan.add_result(outs[0], shape[-rank:], types[0], strides)
        views = {"output": result.broadcast(shape)}
    if types[1:]:
        lse = plan.add_result(outs[1], rows[1 - rank + is_packed :], types[1])
        views["lse"] = lse.broadcast(rows)
    return views


def _build(*arguments: Any) -> PlanBuilder:
    *arrays, out, lse, causality, sizes, scale, gqa, return_lse, out_dtype = arguments
    head_dim_v, longest = sizes
    given = _name_clauses(*arrays)
    if head_dim_v is None and "value" not in given:
        raise Error("value is None, so head_dim_v must say how much of key it is")
    query, key = given["query"], given["key"]
    value = given.setdefault("value", key)
    is_serving, is_packed = bool(_SERVING & given.keys()), "query_offsets" in given
    if is_serving:
        query, key, value, count = serving.arrange(given)
    operands.check_operands(query, key, value)
    rank = max(x.rank for x in (query, key, value))
    if not is_serving:
        query, key, value = operands.broadcast(query, key, value, gqa)
    dtype = result_type(query, out_dtype, out, exact=False)
    if dtype == "float64":
        raise Error("the result cannot hold float64, only float16, bfloat16, float32")

    batch = (count,) if is_serving else query.shape[:-3]
    table = given.get("page_table")
    keys = key.shape[-2] * (table.shape[1] if table else 1)
    scores = (*batch, *query.shape[-3:-1], keys)
    views = {"query": query, "key": key, "value": value}
    views |= _view_options(given, scores, key.shape[-3], rank)
    plan = PlanBuilder("attention")
    channels = operands.count_channels(value, head_dim_v)
    types = [dtype, "float32"] if return_lse else [dtype]
    views |= _add_results(plan, query, [out, lse], types, channels, rank, is_packed)
    if not is_serving:
        views = operands.merge_batch(views)
        count = views["query"].shape[0]
    views |= {clause: view for clause, view in given.items() if clause in _SERVING}
    if sinks := given.get("sinks"):
        sinks.check_dtype((*operands.HALF_TYPES, "float32"))
        views["sinks"] = sinks.broadcast(query.shape[-3:-2])

    default: Corner = "lower_right" if is_serving else "upper_left"
    is_causal, corner, window = causality
    ops.attention(
        plan.function,
        add_arguments(plan, views, count),
        **_causality(is_causal, corner, window, default),
        scale=_check_scale(scale),
        max_queries=longest if is_packed else None,
    )
    return plan


_run = Op(
    "attention", _build, ["query", "key"], list(_CLAUSES), outputs=["out", "out[1]"]
).run


def attention(
    query: Array,
    key: Array,
    value: Array | None,
    attn_mask: Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_corner: Corner | None = None,
    window: int | None = None,
    query_lengths: Array | None = None,
    key_lengths: Array | None = None,
    seqused_q: Array | None = None,
    seqused_k: Array | None = None,
    cu_seqlens_q: Array | None = None,
    cu_seqlens_k: Array | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    page_table: Array | None = None,
    k_descale: Array | None = None,
    v_descale: Array | None = None,
    sinks: Array | None = None,
    head_dim_v: int | None = None,
    return_lse: bool = False,
    out_dtype: object = None,
    out: Array | tuple[Array, Array] | None = None,
    stream: object = None,
    **options: Option,
) -> Any:
    """Computes `softmax(query @ key.T * scale + mask) @ value` as FlashAttention does.

    The arguments up to `enable_gqa` are those of PyTorch's
    `scaled_dot_product_attention`. The operands are float16 or bfloat16, with the shape
    (..., heads, sequence, head size). `key` and `value` may instead be 8-bit floats.
    `dropout_p` must be 0.

    Args:
        causal_corner: The corner of the score matrix that the causal diagonal passes
            through. Decoding with a KV cache needs "lower_right", which is the default
            for packed sequences and pages. Otherwise the default is "upper_left".
        window: The size of a sliding window. A query sees this many keys, ending at
            the causal diagonal.
        query_lengths: The number of valid queries in each batch entry, as int32.
        key_lengths: The number of valid keys in each batch entry, as int32.
        seqused_q: FlashAttention's name for `query_lengths`.
        seqused_k: FlashAttention's name for `key_lengths`.
        cu_seqlens_q: Where each sequence's queries start, and where the last ends, as
            int32. `query` and the result are then (tokens, heads, head size).
        cu_seqlens_k: The same for `key` and `value`.
        max_seqlen_q: The most queries in a packed sequence, which helps to choose a
            kernel. The result is right whatever it is.
        max_seqlen_k: Accepted as FlashAttention takes it. No kernel needs it.
        page_table: The pages of each sequence, as (batch, pages) of int32. `key` and
            `value` are then (pages, page size, heads, head size).
        k_descale: The factors of the keys, as float32, broadcast to (batch, heads).
        v_descale: The same for the values.
        sinks: One more score for each head, which has no value.
        head_dim_v: How many of the first channels of `value` to use. If `value` is
            None they are those of `key`, as in multi-head latent attention.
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
    if value is key and head_dim_v is not None:
        value = None
    lengths = query_lengths, key_lengths, seqused_q, seqused_k
    places = cu_seqlens_q, cu_seqlens_k, page_table
    heads = k_descale, v_descale, sinks
    arrays = query, key, value, attn_mask, *lengths, *places, *heads, *outs
    causality = is_causal, causal_corner, window
    sizes = head_dim_v, _round_hint(max_seqlen_q)
    settings = causality, sizes, scale, enable_gqa, return_lse, out_dtype
    return _run(arrays, settings, options, stream)
