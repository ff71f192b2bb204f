"""Computes attention's gradients in float64, and bounds a correct kernel's error."""

import math

import numpy

from tensorcore.tests.support.attention_oracle import ULP, half_ulp, wide


def _dot(x, y):
    """The dot products of rows, and their errors, which add like a random walk."""
    return x @ y.mT, ULP * math.sqrt(x.shape[-1]) * (abs(x) @ abs(y).mT)


def differentiate(arrays, seen, scale, edit, kept, result):
    """Returns dQ, dK, dV and dS, each as a pair of exact values and bounds.

    `arrays` has the operands by name. `edit` takes the scaled scores, and returns the
    final ones, their own error and their slope.
    """
    q, k, v, do, o = (
        wide(arrays[name])
        for name in ("query", "key", "value", "output_grad", "output")
    )
    dtype, shared = arrays["query"].dtype, k.shape[1]
    k, v = (x.repeat(q.shape[1] // shared, 1) for x in (k, v))
    products, slack = _dot(q, k)
    scores, more, slope = edit(products * scale)
    seen = seen & (scores > -math.inf)
    scores = numpy.where(seen, scores, -math.inf)
    sinks = wide(arrays.get("sinks", -math.inf))[..., None, None]
    top = numpy.maximum(scores.max(-1, keepdims=True, initial=-1e300), sinks)
    p = numpy.exp(scores - top)
    p /= (p.sum(-1, keepdims=True) + numpy.exp(sinks - top)).clip(1e-300)
    # The roundings of a large pivot cancel, because its row's sum is made anew.
    reach = numpy.where(seen, abs(scores - top) + abs(top) * (abs(top) < 2**14), 0)
    lost = 2 * (slack * abs(scale) + more).max(-1, keepdims=True, initial=0)
    lost = lost + 4 * ULP * (4 + reach + math.log(1 + k.shape[2]))

    dp, dp_slack = _dot(do, v)
    delta = (do * o).sum(-1) - wide(arrays.get("lse_grad", 0))
    difference = dp * kept - delta[..., None]
    spread = dp_slack * kept + ULP * 4 * abs(do * o).sum(-1, keepdims=True)
    ds = p * difference * slope
    # An error in a score moves the slope of a soft cap by no more than that.
    ds_bound = p * (spread + abs(difference) * (2 * lost + 2 * ULP))

    def multiply(weights, bounds, rows, factor):
        rounding = half_ulp(1, dtype) + ULP * (4 + rows.shape[2] / 16)
        tiny = half_ulp(0, dtype) * numpy.max(kept, initial=1) * (weights != 0)
        bounds = bounds + abs(weights) * rounding + tiny
        return numpy.stack([weights @ rows * factor, bounds @ abs(rows * factor)])

    def add_heads(pair):
        return pair.reshape(2, len(q), shared, -1, *pair.shape[-2:]).sum(3)

    gradients = [
        multiply(ds, ds_bound, k, scale),
        add_heads(multiply(ds.mT, ds_bound.mT, q, scale)),
        add_heads(multiply((p * kept).mT, (p * kept * lost).mT, do, 1)),
        (ds, ds_bound + 2.0**-120 * seen),
    ]
    return [(x, e + half_ulp(abs(x) + e, result) * (e > 0)) for x, e in gradients]
