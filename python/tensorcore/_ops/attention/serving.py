"""Views packed sequences and pages, in FlashAttention's layouts, as the op's."""

from collections.abc import Mapping

from tensorcore._error import Error
from tensorcore._runtime.views import View


def _check_table(table: View, rank: int) -> None:
    table.check_dtype(["int32"])
    if table.rank != rank:
        raise table.error(f"but must have rank {rank}")


def _arrange(array: View, offsets: View | None, table: View | None = None) -> View:
    """The array as batch, head, position and channel."""
    order: list[int | None]
    if offsets:
        order, shape = [None, 1, 0, 2], f"(tokens, heads, size), with {offsets.name}"
    elif table:
        order, shape = [0, 2, 1, 3], "(pages, page size, heads, size), with page_table"
    else:
        order, shape = [0, 1, 2, 3], "(batch, heads, positions, size)"
    if array.rank != 4 - (None in order):
        raise array.error(f"but must be {shape}")
    return array.select(order)


def arrange(views: Mapping[str, View]) -> tuple[View, View, View, int]:
    """Gives Q, K and V as the op takes them, and the number of sequences."""
    packed, offsets, table = map(
        views.get, ("query_offsets", "key_offsets", "page_table")
    )
    if table and offsets:
        raise Error("page_table and cu_seqlens_k exclude each other; pass seqused_k")
    if table and "key_lengths" not in views:
        raise Error("page_table needs seqused_k, the length of each sequence")
    query = _arrange(views["query"], packed)
    key, value = (_arrange(views[x], offsets, table) for x in ("key", "value"))
    if key.shape[:3] != value.shape[:3]:
        raise views["value"].error(f"but key has {views['key'].shape}")
    if 0 in (query.shape[1], key.shape[1]) or query.shape[1] % key.shape[1]:
        raise Error(
            f"key has {key.shape[1]} heads, which must divide the query's "
            f"{query.shape[1]}"
        )
    if table and not key.shape[2]:
        raise views["key"].error("but a page must hold a key")

    counts = {}
    for array, given in ((query, packed), (key, offsets or table)):
        if given:
            _check_table(given, 2 if given is table else 1)
        if given and given is not table and not given.shape[0]:
            raise given.error("but must start with a 0")
        source = given or array
        counts[source.name] = source.shape[0] - (source in (packed, offsets))
    if len(set(counts.values())) > 1:
        raise Error(
            ", but ".join(f"{name} has {n} sequences" for name, n in counts.items())
        )
    return query, key, value, max(counts.values())
