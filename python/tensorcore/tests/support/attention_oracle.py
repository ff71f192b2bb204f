"""Attention in float64, and how far from it a right kernel may be."""

import math

import ml_dtypes
import numpy

# The last place of an f32. Tensor cores round their sums toward zero, so all of it
# may be lost.
_ULP = 2.0**-23


def wide(array):
    return numpy.asarray(array).astype("float64")


def normal(rng, shape, dtype, spread=1):
    return (spread * rng.standard_normal(shape)).astype("float32").astype(dtype)


def _half_ulp(values, dtype):
    info = ml_dtypes.finfo(dtype)
    exponents = numpy.frexp(numpy.maximum(values, float(info.smallest_normal)))[1]
    return float(info.eps) * 2.0 ** (exponents - 2)


def visible(queries, keys, corner, window, query_lengths, key_lengths):
    """Whether a query sees a key. The lengths have the batch's shape, or are None."""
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
):
    """The output and the lse, each as a pair: its exact values and their bounds.

    `edit` changes all scores, by a slope of at most 1. It also gives its own error.
    """
    q, k, v = map(wide, (query, key, value))
    if k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (x.repeat(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    size, keys = q.shape[-1], k.shape[-2]
    scale = size**-0.5 if scale is None else scale
    seen = visible(q.shape[-2], keys, corner, window, query_lengths, key_lengths)

    # `slack` is a score's error. That of its sum walks at random.
    scores = q @ k.mT * scale
    slack = _ULP * math.sqrt(size) * abs(scale) * (abs(q) @ abs(k).mT)
    if bias is not None and bias.dtype == bool:
        seen = seen & bias
    elif bias is not None:
        scores = scores + wide(bias)
    if edit:
        scores, more = edit(scores)
        slack = slack + more
    seen = seen & (scores > -math.inf)
    most = numpy.where(seen, scores, -math.inf).max(-1, keepdims=True, initial=-1e300)
    blind = ~seen.any(-1, keepdims=True)
    most = numpy.where(blind, 0, most)
    scores = numpy.where(seen, scores, most)
    powers = numpy.exp(scores - most) * seen
    total = powers.sum(-1, keepdims=True) + blind
    weights = powers / total
    output = weights @ v

    # A power has the error of the exponential, and of the roundings of its argument.
    moved = weights * (slack + _ULP * (4 + 2 * abs(scores) + 2 * abs(most)))
    # Sums take 16 keys at a time, are rescaled, and are divided once.
    summing = _ULP * (4 + keys / 16)
    lost = moved.sum(-1, keepdims=True) + summing
    rounded = _half_ulp(1, query.dtype) + summing
    bound = (moved + rounded * weights) @ abs(v) + lost * abs(output)
    # A tiny weight is rounded as a subnormal number.
    bound += _half_ulp(0, query.dtype) * (seen @ abs(v)) / total
    bound += _half_ulp(abs(output) + bound, result or query.dtype)

    lse = numpy.where(blind, -math.inf, most + numpy.log(total))
    spread = lost + 2 * _ULP * (abs(most) + numpy.log(total))
    return (output, bound * ~blind), (lse[..., 0], (spread * ~blind)[..., 0])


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
