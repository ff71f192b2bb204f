"""`tensorcore.attention`."""

import numbers
import sys
from typing import Any

from tensorcore._error import Error
from tensorcore._ops.attention import plan
from tensorcore._ops.attention.plan import CLAUSES, MAX_SIZE, Corner
from tensorcore._ops.plan_builder import Array, Option
from tensorcore._runtime.plans import Op

_run = Op(
    "attention", plan.build, ["query", "key"], list(CLAUSES), ["out", "out[1]"]
).run
Op(
    "attention_grad",
    plan.build_gradient,
    ["query", "key", "output", "lse", "output_grad"],
    [*CLAUSES, "lse_grad"],
    ["query_grad", "key_grad", "value_grad", "mask_grad"],
)


def _round_hint(longest: Any) -> int | None:
    """Rounds `max_seqlen_q` up to a power of two, so that few functions serve all."""
    if longest is None:
        return None
    if not isinstance(longest, numbers.Integral) or longest < 0:
        raise Error(f"max_seqlen_q is {longest!r}, but must be an integer from 0 on")
    # Comparisons let a compiled graph serve all sizes up to the same power.
    hint = 1
    while not longest <= hint and hint < MAX_SIZE:
        hint *= 2
    return hint


def draw_seed(query: Any) -> Any:
    """A seed from PyTorch's generator, or None for another library's array."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(query, torch.Tensor)):
        return None
    return torch.randint(2**63 - 1, (), device=query.device)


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
    dropout_seed: Array | None = None,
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
        dropout_seed: One int64, which decides what `dropout_p` drops. For tensors, the
            default is drawn from PyTorch's generator for their device.
        head_dim_v: How many of the first channels of `value` to use. If `value` is
            None they are those of `key`, as in multi-head latent attention.
        return_lse: Whether to return the log-sum-exp of each query's scores too. The
            result is then the pair (output, lse), and so is `out`.

    `out_dtype`, `out`, `stream` and `options` mean the same as in `matmul`.
    """
    if dropout_p and dropout_seed is None:
        dropout_seed = draw_seed(query)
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
    optional = attn_mask, *lengths, *places, *heads, dropout_seed
    masking = dropout_p, is_causal, scale, enable_gqa, causal_corner, window
    settings = *masking, _round_hint(max_seqlen_q), head_dim_v, return_lse, out_dtype
    result = _run((query, key, value, *optional, *outs), settings, options, stream)
    # PyTorch's operator always gives the log-sum-exp, which its gradient needs.
    return result[0] if isinstance(result, tuple) and not return_lse else result
