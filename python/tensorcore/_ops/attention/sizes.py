"""Chooses which sizes of an attention are dynamic, so that calls share a function."""

from collections.abc import Mapping

from tensorcore._ir import ShapedValue
from tensorcore._ops.plan_builder import PlanBuilder, size_bucket
from tensorcore._runtime.views import View

# A call with at most this many queries counts as a decoding step.
_MAX_DECODE_QUERIES = 32

# A letter marks a dimension of the operand as the batch, the queries, the keys, the
# offsets or a sequence's pages.
_AXES = {
    "query": "b.q.",
    "key": "b.k.",
    "value": "b.k.",
    "output": "b.q.",
    "lse": "b.q",
    "bias": "b.qk",
    "seed": "",
    "query_lengths": "b",
    "key_lengths": "b",
    "query_offsets": "o",
    "key_offsets": "o",
    "page_table": "bp",
    "key_scales": "b.",
    "value_scales": "b.",
    "sinks": ".",
}
_BROADCAST = ("bias", "key_scales", "value_scales")


def _axes(name: str, views: Mapping[str, View]) -> str:
    # A gradient has the axes of its array.
    name = name.removesuffix("_grad")
    is_key = name in ("key", "value")
    if is_key and "page_table" in views:
        return "...."
    is_packed = ("key_offsets" if is_key else "query_offsets") in views
    if is_packed and name in ("query", "key", "value", "output", "lse"):
        return "." + _AXES[name][1:]
    return _AXES[name]


def _dynamic_axes(views: Mapping[str, View], batch: int) -> dict[str, range | None]:
    """Maps the letter of each dynamic axis to its range of sizes.

    The keys of a contiguous KV cache have no range, because it grows without bound.
    """
    queries, keys = views["query"].shape[2], views["key"].shape[2]
    sizes = {"b": batch, "q": queries}
    if table := views.get("page_table"):
        sizes["p"] = table.shape[1]
    elif keys == queries > _MAX_DECODE_QUERIES or "key_offsets" in views:
        sizes["k"] = keys
    axes: dict[str, range | None] = {
        axis: bucket for axis, n in sizes.items() if (bucket := size_bucket(n))
    }
    if sequences := axes.get("b"):
        axes["o"] = range(sequences.start + 1, sequences.stop + 1)
    if "p" in axes or not (table or "k" in sizes):
        axes["k"] = None
    return axes


def add_arguments(
    plan: PlanBuilder, views: Mapping[str, View], batch: int
) -> dict[str, ShapedValue]:
    dynamic = _dynamic_axes(views, batch)
    arrays: dict[str, ShapedValue] = {}
    for name, view in views.items():
        if name == "value" and view == views["key"]:
            arrays[name] = arrays["key"]
            continue
        axes = _axes(name, views)
        dims = {dim: axis for dim, axis in enumerate(axes) if axis in dynamic}
        # The op needs a static size of 1 wherever an array is broadcast.
        for dim in range(view.rank) if name in _BROADCAST else ():
            if view.shape[dim] > 1 and view.strides[dim] == 0:
                view = view.narrow(dim, 0, 1)
                dims.pop(dim, None)
        arrays[name] = plan.dynamic_argument(view, dims)
        for dim, axis in dims.items():
            if (sizes := dynamic[axis]) and (name in ("query", "key") or axis in "op"):
                plan.function.bound(arrays[name], dim, sizes)
    return arrays
