"""`matmul` and the other ops refuse bad arguments, and name the mistake."""

import numpy
import pytest

import tensorcore
from tensorcore import attention, conv, linear, matmul, pack_int4
from tensorcore.tests.support.generators.layers import E4M3, scales
from tensorcore.tests.support.generators.layers import integers as n

X, W, CODES = n(4, 32), n(8, 32), n(8, 32, dtype="int8")
IMAGE, FILTER = n(1, 4, 5, 5), n(6, 4, 3, 3)
X8, W8 = n(4, 256, dtype=E4M3), n(384, 256, dtype=E4M3)
Q, KV = n(2, 4, 3, 16), n(2, 2, 5, 16)

MISTAKES = {
    r"\(4, 32\) and \(8, 32\) cannot be multiplied": lambda: matmul(X, W),
    r"\(2, 4, 4\) and \(3, 4, 4\) cannot": lambda: matmul(n(2, 4, 4), n(3, 4, 4)),
    "input holds float16, but other holds int8": lambda: matmul(X, CODES.T),
    "input holds int64, but must be one of": lambda: matmul(
        *[numpy.eye(4, 4, 0, int)] * 2
    ),
    "other has shape .., but needs a dimension": lambda: matmul(X, numpy.float16(2)),
    "input: a list is not a DLPack array": lambda: matmul([[1.0]], X),
    "weight: a NoneType is not": lambda: linear(X, None),
    r"out has shape \(4, 32\), but the result has": lambda: matmul(X, W.T, out=X),
    "out holds float16, but the result holds float32": lambda: matmul(
        X, W.T, out_dtype=numpy.float32, out=n(4, 8)
    ),
    "the result cannot hold int32": lambda: matmul(X, W.T, out_dtype="int32"),
    "4 dimensions that cannot be merged": lambda: matmul(
        n(2, 1, 2, 1, 4, 4), n(1, 2, 1, 2, 4, 4)
    ),
    "color": lambda: matmul(X, W.T, color="red"),
    r"but weight has \(8, 16\)": lambda: linear(X, W[:, :16]),
    "which packs 256 columns": lambda: linear(X, W.astype("int32")),
    r"bias has shape \(7,\), which does not broadcast": lambda: linear(X, W, n(7)),
    "residual has shape": lambda: linear(X, W, residual=n(2, 4, 8)),
    "there is no activation 'swish'": lambda: linear(X, W, activation="swish"),
    "a gate needs an activation": lambda: linear(X, W, gated=True),
    "an even number of rows": lambda: linear(X, W[:7], activation="silu", gated=True),
    "a block lies in both halves": lambda: linear(
        X8, W8, weight_scale=scales(3, 2), activation="silu", gated=True
    ),
    r"input_scale .* \(4, 1\)$": lambda: linear(X, W, input_scale=scales(4)),
    r"\(8, a divisor of 32\)": lambda: linear(X, CODES, weight_scale=scales(8, 5)),
    r"\(384 or 3, 2\)": lambda: linear(X8, W8, weight_scale=scales(384, 4)),
    "groups need quantized weights": lambda: linear(X, W, weight_scale=scales(8, 2)),
    "needs integer weights": lambda: linear(CODES, CODES, weight_zero_point=n(8)),
    "codes must be from 0 to 15": lambda: pack_int4(CODES),
    "a multiple of 32 long": lambda: pack_int4(CODES[:, :24]),
    "1 to 3 spatial axes": lambda: conv(X, W),
    "weight has 2 spatial axes": lambda: conv(X, FILTER),
    "with groups=2": lambda: conv(IMAGE, FILTER, groups=2),
    "smaller than the filter": lambda: conv(IMAGE, FILTER, dilation=3),
    r"bias has shape \(4,\)": lambda: conv(IMAGE, FILTER, n(4)),
    "stride is 0": lambda: conv(IMAGE, FILTER, stride=0),
    r"dilation is \(1, 1, 1\)": lambda: conv(IMAGE, FILTER, dilation=[1, 1, 1]),
    "padding is '1], x'": lambda: conv(IMAGE, FILTER, padding="1], x"),
    '"same" needs a stride of 1': lambda: conv(IMAGE, FILTER, None, 2, "same"),
    "dropout needs dropout_seed": lambda: attention(Q, Q, Q, None, 0.1),
    "dropout_p is 2, but must be a number from": lambda: attention(Q, Q, Q, None, 2),
    "query holds float32, but must be": lambda: attention(*[Q.astype("f4")] * 3),
    "but value holds bfloat16": lambda: attention(Q, Q, Q.astype("bfloat16")),
    "must end in positions and channels": lambda: attention(Q, X[0], Q),
    "value .* a multiple of 8, up to 576": lambda: attention(Q, Q, Q[..., :12]),
    "needs a head at least": lambda: attention(Q[:, :0], Q, Q),
    "but query has 16 channels": lambda: attention(Q, Q[..., :8], Q),
    "but key has 3 positions": lambda: attention(Q, Q, Q[:, :, :2]),
    r"\(3, 4, 3, 16\) do not broadcast": lambda: attention(Q, Q, n(3, 4, 3, 16)),
    "which needs enable_gqa": lambda: attention(Q, KV, KV),
    "do not divide those of": lambda: attention(Q[:, :3], KV, KV, enable_gqa=True),
    r"attn_mask has shape \(3, 5\), which": lambda: attention(Q, Q, Q, n(3, 5)),
    "attn_mask holds int8": lambda: attention(Q, Q, Q, CODES[:3, :3]),
    "key_lengths holds int64": lambda: attention(Q, Q, Q, key_lengths=numpy.arange(2)),
    r"query_lengths has shape \(3,\)": lambda: attention(
        Q, Q, Q, query_lengths=n(3, dtype="int32")
    ),
    "need is_causal=True": lambda: attention(Q, Q, Q, window=2),
    "window is 0": lambda: attention(Q, Q, Q, is_causal=True, window=0),
    "causal_corner is 'left'": lambda: attention(Q, Q, Q, causal_corner="left"),
    "scale is nan": lambda: attention(Q, Q, Q, scale=float("nan")),
    "cannot hold float64": lambda: attention(Q, Q, Q, out_dtype="float64"),
    "out is a pair": lambda: attention(Q, Q, Q, return_lse=True, out=Q),
    r"out\[1\] holds float16": lambda: attention(
        Q, Q, Q, return_lse=True, out=(None, n(2, 4, 3))
    ),
    "2 dimensions that cannot be merged into one": lambda: attention(
        n(3, 2, 4, 3, 16), Q, Q
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(tensorcore.Error, match=message):
        MISTAKES[message]()


def test_pytorch_s_causal_bias_is_not_read_as_a_mask():
    torch = pytest.importorskip("torch")
    from torch.nn.attention.bias import causal_upper_left

    query = torch.from_numpy(Q)
    with pytest.raises(tensorcore.Error, match="pass is_causal and causal_corner"):
        attention(query, query, query, causal_upper_left(3, 3))
