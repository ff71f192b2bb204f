"""Computes attention in float64, and bounds the error of a correct kernel."""

import math

import ml_dtypes
import numpy

# This is the ulp of an f32. Tensor cores truncate their accumulators, so they may lose
# a whole ulp.
ULP = 2.0**-23


def wide(array):
    return numpy.asarray(array).astype("float64")


def normal(rng, shape, dtype, spread=1):
    return (spread * rng.standard_normal(shape)).astype("float32").astype(dtype)


def half_ulp(values, dtype):
    info = ml_dtypes.finfo(dtype)
    exponents = numpy.frexp(numpy.maximum(values, float(info.smallest_normal)))[1]
    return float(info.eps) * 2.0 ** (exponents - 2)


def visible(queries, keys, corner, window, query_lengths, key_lengths):
    """Returns which keys each query sees. Lengths are None or one per batch item."""
    i, j = numpy.ogrid[:queries, :keys]
    rows, columns = (
        size if given is None else wide(given).clip(0, size)[..., None, None, None]
        for given, size in ((query_lengths, queries), (key_lengths, keys))
    )
    seen = (i < rows) & (j < columns)
    if corner:
        behind = i - j + (columns - rows if corner == "lower_right" else 0)
        seen = seen & (behind >= 0) & (behind < (window or math.inf))
    return seen


def philox(first, second, key, rounds):
    """Philox-2x32, on arrays of uint64 that hold 32 bits each."""
    low = numpy.uint64(0xFFFFFFFF)
    for _ in range(rounds):
        product = (first & low) * numpy.uint64(0xD256D193)
        first, second = (product >> 32) ^ key ^ second, product & low
        key = (key + numpy.uint64(0x9E3779B9)) & low
    return first, second


def dropout(shape, rate, seed):
    """Returns the factor of each weight, as the manual defines it."""
    b, h, q, k = (x.astype("uint64") for x in numpy.ix_(*map(range, shape)))
    low, high = (numpy.uint64(int(seed) >> n & 0xFFFFFFFF) for n in (0, 32))
    offset, key = philox(low, high, b * shape[1] + h, 10)
    words = philox(q - (q & 8) + offset, k - (k & 8), key, 7)
    bits = numpy.where(q & 8, *words[::-1]) >> (2 * (k & 8)) & 0xFFFF
    rate = float(numpy.float32(rate))
    return (bits >= min(round(rate * 2**16), 0xFFFF)) * (rate < 1 and 1 / (1 - rate))


def attend(
    query,
    key,
    value,
    *,
    result=None,
    scale=None,
    bias=None,
    corner=None,
    window=None,
    query_lengths=None,
    key_lengths=None,
    edit=None,
    sinks=None,
    kept=1,
):
    """Returns the output and the lse, each as a pair of exact values and bounds.

    `edit` transforms the scores with a slope of at most 1, and also returns its own
    error. `kept` is what `dropout` gives.
    """
    q, k, v = map(wide, (query, key, value))
    if k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (x.repeat(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    size, keys = q.shape[-1], k.shape[-2]
    scale = size**-0.5 if scale is None else scale
    seen = visible(q.shape[-2], keys, corner, window, query_lengths, key_lengths)

    # `slack` bounds a score's error, whose roundings add like a random walk.
    scores = q @ k.mT * scale
    slack = ULP * math.sqrt(size) * abs(scale) * (abs(q) @ abs(k).mT)
    if bias is not None and bias.dtype == bool:
        seen = seen & bias
    elif bias is not None:
        scores = scores + wide(bias)
    if edit:
        scores, more = edit(scores)
        slack = slack + more
    seen = seen & (scores > -math.inf)
    row_max = numpy.where(seen, scores, -math.inf).max(
        -1, keepdims=True, initial=-1e300
    )
    blind = ~seen.any(-1, keepdims=True)
    row_max = numpy.where(blind, 0, row_max)
    scores = numpy.where(seen, scores, row_max)
    exponentials = numpy.exp(scores - row_max) * seen
    total = exponentials.sum(-1, keepdims=True) + blind
    probabilities = exponentials / total
    output = probabilities * kept @ v

    # An exponential has its own error, and that of the roundings of its argument.
    moved = probabilities * (slack + ULP * (4 + 2 * abs(scores) + 2 * abs(row_max)))
    # Accumulators take 16 keys at a time, are rescaled, and are divided once.
    summing = ULP * (4 + keys / 16)
    lost = moved.sum(-1, keepdims=True) + summing
    rounded = half_ulp(1, query.dtype) + summing
    bound = (moved + rounded * probabilities) * kept @ abs(v) + lost * abs(output)
    # A tiny probability is rounded as a subnormal number.
    bound += half_ulp(0, query.dtype) * (seen * kept @ abs(v)) / total

    lse = numpy.where(blind, -math.inf, row_max + numpy.log(total))
    spread = lost + 2 * ULP * (abs(row_max) + numpy.log(total))
    bound, spread = bound * ~blind, spread * ~blind
    if sinks is not None:
        whole = numpy.logaddexp(lse, wide(sinks)[:, None, None])
        spread = spread + 8 * ULP * (1 + abs(whole) + abs(row_max))
        share = numpy.exp(lse - whole)
        output, lse = output * share, whole
        bound = bound * share + abs(output) * 2 * spread
    bound += half_ulp(abs(output) + bound, result or query.dtype) * ~blind
    return (output, bound), (lse[..., 0], spread[..., 0])


def assert_within(got, exact, bound, note=""):
    assert got.shape == exact.shape, note
    got = wide(got)
    with numpy.errstate(invalid="ignore"):
        wrong = ~((got == exact) | (abs(got - exact) <= bound))
    if wrong.any():
        at = tuple(numpy.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} elements are wrong; {at} is {got[at]}, "
            f"not {exact[at]} +- {bound[at]}\n{note}"
        )
