"""Builds the function of an attention, or of its gradients, from a call's arrays."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from tensorcore._error import Error
from tensorcore._ir import ops
from tensorcore._ops.attention import operands, serving
from tensorcore._ops.attention.sizes import add_arguments
from tensorcore._ops.dtypes import result_type
from tensorcore._ops.plan_builder import PlanBuilder
from tensorcore._runtime.views import View

Corner = Literal["upper_left", "lower_right"]

MAX_SIZE = 2**30
_MAX_SCALE = 3.4e38

# Maps the name of each optional array to the op's clause.
CLAUSES = {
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
    "dropout_seed": "seed",
}
# The dimension of K/V heads, in each array that has one.
_KEY_HEADS = {"key": -3, "value": -3, "key_scales": -1, "value_scales": -1}
_SERVING = {"query_offsets", "key_offsets", "page_table"}


class Settings(NamedTuple):
    """The arguments that are no arrays, in the order in which an `Op` takes them."""

    dropout_p: object
    is_causal: object
    scale: object
    enable_gqa: bool
    causal_corner: object
    window: object
    max_seqlen_q: int | None
    head_dim_v: object
    return_lse: bool
    out_dtype: object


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
    return {"corner": corner or default, "window": min(int(window), MAX_SIZE)}


def _check_scale(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, numbers.Real) or not abs(float(scale)) < _MAX_SCALE:
        raise Error(f"scale is {scale!r}, but must be a finite number of float32")
    return float(scale)


def _name_clauses(query: View, key: View, *optional: View | None) -> dict[str, View]:
    given: dict[str, View] = {"query": query, "key": key}
    for clause, view in zip(CLAUSES.values(), optional, strict=True):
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


def _check_dropout(rate: object, seed: View | None) -> float:
    if not isinstance(rate, numbers.Real) or not 0 <= float(rate) <= 1:
        raise Error(f"dropout_p is {rate!r}, but must be a number from 0 to 1")
    if rate and not seed:
        raise Error(
            "dropout needs dropout_seed, unless PyTorch's generator can give it"
        )
    if seed:
        seed.check_dtype(["int64"])
        if seed.shape not in ((), (1,)):
            raise seed.error("but must have one element")
    return float(rate)


@dataclass
class _Attention:
    """A call whose operands have been checked."""

    settings: Settings
    # The caller's arrays, and the views of those that have a batch, by their clauses.
    given: dict[str, View]
    views: dict[str, View]
    scores: tuple[int, ...]
    # The rank of the caller's results, in which the heads of matrices are left out.
    rank: int
    plan: PlanBuilder

    @classmethod
    def of(cls, name: str, arrays: Sequence[Any], settings: Settings) -> "_Attention":
        given = _name_clauses(*arrays)
        if settings.head_dim_v is None and "value" not in given:
            raise Error("value is None, so head_dim_v must say how much of key it is")
        query, key = given["query"], given["key"]
        value = given.setdefault("value", key)
        if is_serving := bool(_SERVING & given.keys()):
            query, key, value, count = serving.arrange(given)
        operands.check_operands(query, key, value)
        rank = max(x.rank for x in (query, key, value))
        if not is_serving:
            query, key, value = operands.broadcast(
                query, key, value, settings.enable_gqa
            )

        batch = (count,) if is_serving else query.shape[:-3]
        table = given.get("page_table")
        keys = key.shape[-2] * (table.shape[1] if table else 1)
        scores = (*batch, *query.shape[-3:-1], keys)
        views = {"query": query, "key": key, "value": value}
        views |= _view_options(given, scores, key.shape[-3], rank)
        return cls(settings, given, views, scores, rank, PlanBuilder(name))

    def add_rows(
        self, clause: str, array: View | None, of: str, channels: int, dtype: str
    ) -> None:
        """Adds an array with the rows of "query", "key" or "value", or allocates it."""
        like = self.views[of]
        shape = (*like.shape[:-1], channels)
        if ("query_offsets" if of == "query" else "key_offsets") in self.given:
            own = self.plan.add_result(array, (shape[2], shape[1], channels), dtype)
            self.views[clause] = own.select([None, 1, 0, 2])
        else:
            strides = operands.result_strides(like, shape)[-self.rank :]
            own = self.plan.add_result(array, shape[-self.rank :], dtype, strides)
            self.views[clause] = own.broadcast(shape)

    def add_lse(self, clause: str, array: View | None) -> None:
        rows, is_packed = self.views["query"].shape[:-1], "query_offsets" in self.given
        own = self.plan.add_result(array, rows[1 - self.rank + is_packed :], "float32")
        self.views[clause] = own.broadcast(rows)

    def finish(self) -> PlanBuilder:
        settings, given, views = self.settings, self.given, self.views
        count, heads = self.scores[0], self.scores[-3]
        if not (is_serving := bool(_SERVING & given.keys())):
            views = operands.merge_batch(views)
            count = views["query"].shape[0]
        views |= {clause: view for clause, view in given.items() if clause in _SERVING}
        if sinks := given.get("sinks"):
            sinks.check_dtype((*operands.HALF_TYPES, "float32"))
            views["sinks"] = sinks.broadcast((heads,))
        if rate := _check_dropout(settings.dropout_p, given.get("seed")):
            views["seed"] = given["seed"].select([])

        default: Corner = "lower_right" if is_serving else "upper_left"
        ops.attention(
            self.plan.function,
            add_arguments(self.plan, views, count),
            **_causality(
                settings.is_causal, settings.causal_corner, settings.window, default
            ),
            scale=_check_scale(settings.scale),
            max_queries=settings.max_seqlen_q if "query_offsets" in given else None,
            dropout=rate,
        )
        return self.plan


def build(*arguments: Any) -> PlanBuilder:
    """Takes the query, the key, the `CLAUSES`, two outputs and the `Settings`."""
    *arrays, out, lse = arguments[: -len(Settings._fields)]
    settings = Settings(*arguments[-len(Settings._fields) :])
    call = _Attention.of("attention", arrays, settings)
    views = call.views
    heads = {name: dim for name, dim in _KEY_HEADS.items() if name in views}
    # A single K/V head that was expanded is multi-query attention, and needs no copy.
    if not _SERVING & call.given.keys() and not any(
        views[name].varies(dim) for name, dim in heads.items()
    ):
        views |= {name: views[name].narrow(dim, 0, 1) for name, dim in heads.items()}
    dtype = result_type(views["query"], settings.out_dtype, out, exact=False)
    if dtype == "float64":
        raise Error("the result cannot hold float64, only float16, bfloat16, float32")
    channels = operands.count_channels(views["value"], settings.head_dim_v)
    call.add_rows("output", out, "query", channels, dtype)
    if settings.return_lse:
        call.add_lse("lse", lse)
    return call.finish()


def build_gradient(*arguments: Any) -> PlanBuilder:
    """Builds the gradients, in the shapes that the operands are broadcast to.

    The `Settings` are followed by whether the mask needs a gradient.
    """
    count = len(Settings._fields) + 1
    query, key, output, lse, output_grad, *optional, lse_grad = arguments[: -count - 4]
    *settings, has_bias_grad = arguments[-count:]
    call = _Attention.of("attention_grad", [query, key, *optional], Settings(*settings))
    views, plan = call.views, call.plan
    channels = views["value"].shape[-1]
    if call.given.keys() & {"page_table", "key_scales", "value_scales"} or (
        key.dtype != query.dtype
    ):
        raise Error("an attention on pages or on an 8-bit cache has no gradient")
    if not {query.shape[-1], channels} <= set(operands.HEAD_SIZES):
        raise Error("an attention has a gradient only for head sizes up to 256")
    if has_bias_grad and call.given.keys() & _SERVING:
        raise Error("the mask of packed sequences has no gradient")
    call.add_rows("output", output, "query", channels, output.dtype)
    call.add_rows("output_grad", output_grad, "query", channels, query.dtype)
    call.add_lse("lse", lse)
    if lse_grad:
        call.add_lse("lse_grad", lse_grad)
    # Those have only been checked as results are.
    plan.results.clear()
    for name in ("query", "key", "value"):
        call.add_rows(f"{name}_grad", None, name, views[name].shape[-1], query.dtype)
    if has_bias_grad:
        views["bias_grad"] = plan.add_result(
            None, call.scores, call.given["bias"].dtype
        )
    return call.finish()
