"""Checks an attention's arrays, and views them as the op's operands."""

from collections.abc import Mapping

from tensorcore._error import Error
from tensorcore._ops.dtypes import check_operand_types
from tensorcore._runtime.capi import dense_strides
from tensorcore._runtime.views import View, broadcast_shapes, merge_leading

HALF_TYPES = ("float16", "bfloat16")
_CACHE_TYPES = ("float8_e4m3fn", "float8_e5m2")
# Every chip has a kernel for these. Wider heads need the shared memory of sm_80.
HEAD_SIZES = range(8, 257, 8)
_MAX_HEAD_SIZE, _MAX_VALUE_SIZE = 576, 512


def check_operands(query: View, key: View, value: View) -> None:
    query.check_dtype(HALF_TYPES)
    is_narrow = key.dtype in _CACHE_TYPES
    for operand in (key, value):
        check_operand_types(key if is_narrow else query, operand)
    if value.dtype != key.dtype:
        raise Error(f"key holds {key.dtype}, but value holds {value.dtype}")
    unit = 16 if is_narrow else 8
    for operand in (query, key, value):
        if operand.rank < 2:
            raise operand.error("but must end in positions and channels")
        if operand.shape[-1] not in range(unit, _MAX_HEAD_SIZE + 1, unit):
            raise operand.error(
                f"but a head's size must be a multiple of {unit}, "
                f"up to {_MAX_HEAD_SIZE}"
            )
        if operand.shape[-3:-2] == (0,):
            raise operand.error("but needs a head at least")
    if key.shape[-1] != query.shape[-1]:
        raise key.error(f"but query has {query.shape[-1]} channels")
    if value.shape[-2] != key.shape[-2]:
        raise value.error(f"but key has {key.shape[-2]} positions")


def count_channels(value: View, head_dim_v: object) -> int:
    """The channels of the result, which are the first of `value`."""
    limit = min(value.shape[-1], _MAX_VALUE_SIZE)
    if head_dim_v is None and value.shape[-1] > limit:
        raise value.error(
            f"but the result has at most {limit} channels; see head_dim_v"
        )
    size = value.shape[-1] if head_dim_v is None else head_dim_v
    if not isinstance(size, int) or size not in range(8, limit + 1, 8):
        raise Error(
            f"head_dim_v is {size!r}, but must be a multiple of 8, up to {limit}"
        )
    return size


def broadcast(query: View, key: View, value: View, grouped: bool) -> list[View]:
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
    return [query, *kv]


def result_strides(query: View, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The result is BSHD in memory if the query is, so merging its heads is a view."""
    if not (query.varies(-3) and query.varies(-2)):
        return dense_strides(shape)
    if query.strides[-3] >= query.strides[-2]:
        return dense_strides(shape)
    *batch, heads, queries, size = shape
    *outer, position, head, channel = dense_strides([*batch, queries, heads, size])
    return *outer, head, position, channel


def merge_batch(views: Mapping[str, View]) -> dict[str, View]:
    merged = merge_leading(list(views.values()), views["query"].rank - 3)
    if (count := merged[0].rank - 3) > 1:
        raise Error(
            f"the batch has {count} dimensions that cannot be merged into one; "
            "make the arrays contiguous"
        )
    merged = merged if count else [view.unsqueeze(0) for view in merged]
    return dict(zip(views, merged, strict=True))
