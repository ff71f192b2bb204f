"""`tensorcore.attention`."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, get_args

from tensorcore._error import Error
from tensorcore._ir.builder import Tensor
from tensorcore._ops.contraction import check_factors, result_type
from tensorcore._ops.plan_builder import Array, Draft, Option, shared_sizes
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.plans import Builder
from tensorcore._runtime.views import View, common_shape, merge_leading

Corner = Literal["upper_left", "lower_right"]

HALVES = ("float16", "bfloat16")
HEAD_SIZES = range(8, 257, 8)

# A call with no more queries than this is a step of decoding.
_MOST_DECODED = 32
_LONGEST = 2**30
_LARGEST = 3.4e38

# Which dimension of each operand is the batch, the queries or the keys.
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
    query.require(HALVES)
    for operand in (query, key, value):
        check_factors(query, operand)
        if operand.rank < 2:
            raise operand.refuse("but must end in positions and channels")
        if operand.shape[-1] not in HEAD_SIZES:
            raise operand.refuse("but a head's size must be a multiple of 8, up to 256")
        if operand.shape[-3:-2] == (0,):
            raise operand.refuse("but needs a head at least")
    if key.shape[-1] != query.shape[-1]:
        raise key.refuse(f"but query has {query.shape[-1]} channels")
    if value.shape[-2] != key.shape[-2]:
        raise value.refuse(f"but key has {key.shape[-2]} positions")


def _broadcast(query: View, key: View, value: View, grouped: bool) -> list[View]:
    """Gives all three one batch, and a dimension of heads."""
    operands = query, key, value
    batch = common_shape(*(x.shape[:-3] for x in operands))
    own = common_shape((1,), query.shape[-3:-2])
    shared = common_shape((1,), key.shape[-3:-2], value.shape[-3:-2])
    shapes = f"shapes {query.shape}, {key.shape} and {value.shape}"
    if batch is None or own is None or shared is None:
        raise Error(f"{shapes} do not broadcast")
    heads = own if grouped else common_shape(own, shared)
    if heads is None:
        raise Error(f"{shapes} differ in their heads, which needs enable_gqa")
    if heads[0] % shared[0]:
        raise Error(f"{shapes} have heads of keys that do not divide those of queries")
    query = query.broadcast((*batch, *heads, *query.shape[-2:]))
    both = [x.broadcast((*batch, *shared, *x.shape[-2:])) for x in (key, value)]
    # One head that was expanded is read once, and needs no copy.
    if not any(x.varies(-3) for x in both):
        both = [x.narrow(-3, 0, 1) for x in both]
    return [query, *both]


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
    return {"corner": corner, "window": min(int(window), _LONGEST)}


def _factor(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, numbers.Real) or not abs(float(scale)) < _LARGEST:
        raise Error(f"scale is {scale!r}, but must be a finite number of float32")
    return float(scale)


def _result_strides(query: View, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Heads lie side by side if the query's do, so that joining them is a view."""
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
    merged = merged if count else [view.insert(0) for view in merged]
    return dict(zip(views, merged, strict=True))


def _dynamic_axes(query: View, key: View) -> dict[str, range | None]:
    """Each with its range, if it has one. A cache of keys grows without bound."""
    batch, _, queries, _ = query.shape
    is_self = key.shape[2] == queries > _MOST_DECODED
    sizes = {"b": batch, "q": queries} | ({"k": queries} if is_self else {})
    axes = {axis: own for axis, size in sizes.items() if (own := shared_sizes(size))}
    return {**axes} if is_self else {**axes, "k": None}


def _arguments(draft: Draft, views: Mapping[str, View]) -> dict[str, Tensor]:
    dynamic = _dynamic_axes(views["query"], views["key"])
    arrays = {}
    for name, view in views.items():
        dims = {dim: axis for dim, axis in enumerate(_AXES[name]) if axis in dynamic}
        # Where the mask is broadcast, the op wants a static size of 1.
        for dim in range(view.rank) if name == "bias" else ():
            if view.shape[dim] > 1 and view.strides[dim] == 0:
                view = view.narrow(dim, 0, 1)
                dims.pop(dim, None)
        arrays[name] = draft.resizable(view, dims)
        for dim, axis in dims.items():
            if (sizes := dynamic[axis]) and name in ("query", "key"):
                draft.graph.bound(arrays[name], dim, sizes)
    return arrays


def _draft(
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
) -> Draft:
    _check_operands(query, key, value)
    rank = max(x.rank for x in (query, key, value))
    query, key, value = _broadcast(query, key, value, enable_gqa)
    rows = query.shape[:-1]
    shape = (*rows, value.shape[-1])
    dtype = result_type(query, out_dtype, out, exact=False)
    if dtype == "float64":
        raise Error("the result cannot hold float64, only float16, bfloat16, float32")
    # Matrices alone give a result with no dimension of heads.
    strides = _result_strides(query, shape)[-rank:]
    draft = Draft("attention", out, shape[-rank:], dtype, strides)

    views = {"query": query, "key": key, "value": value}
    if attn_mask:
        attn_mask.require(("bool", *HALVES, "float32"))
        scores = (*rows, key.shape[-2])
        views["bias"] = attn_mask.broadcast(scores[-rank:]).broadcast(scores)
    for lengths in filter(None, (query_lengths, key_lengths)):
        lengths.require(["int32"])
        views[lengths.name] = lengths.broadcast(rows[:-2])
    views["output"] = draft.result.broadcast(shape)
    if return_lse:
        views["lse"] = draft.add_result(lse, rows[1 - rank :], "float32").broadcast(
            rows
        )
    draft.graph.attention(
        _arguments(draft, _merge_batch(views)),
        **_causality(*causality),
        scale=_factor(scale),
    )
    return draft


_run = Builder(
    _draft,
    ["query", "key", "value"],
    ["attn_mask", "query_lengths", "key_lengths"],
    second="out[1]",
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
    """PyTorch's `scaled_dot_product_attention` on 16-bit floats, without dropout.

    `causal_corner` says where the diagonal of `is_causal` starts, and `window` keeps
    that many keys up to it. The lengths hold an int32 for each batch. With
    `return_lse`, the result and `out` are pairs, whose second is the logarithm of each
    query's sum of exponentials. `out_dtype`, `out`, `stream` and `options` are as for
    `matmul`.
    """
    if dropout_p != 0:
        raise Error(f"dropout_p is {dropout_p!r}, but there is no dropout")
    # It is a tensor, whose elements mean nothing.
    if type(attn_mask).__name__ == "CausalBias":
        raise Error("attn_mask is a CausalBias; pass is_causal and causal_corner")
    outs: Any = (None, None) if out is None else out if return_lse else (out, None)
    if not isinstance(outs, tuple | list) or len(outs) != 2:
        raise Error("with return_lse, out is a pair: for the result and for the lse")
    arrays = query, key, value, attn_mask, query_lengths, key_lengths, *outs
    causality = is_causal, causal_corner, window
    settings = causality, scale, enable_gqa, return_lse, out_dtype
    return _run(arrays, settings, options, stream)
