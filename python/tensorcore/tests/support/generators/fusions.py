"""Graphs that front ends emit, grouped by how the compiler should fuse them."""

import dataclasses
import itertools

import numpy

from tensorcore.tests.support.generators.gemms import integers
from tensorcore.tests.support.generators.graphs import Model, Node
from tensorcore.tests.support.launches import Place

CHIPS = ["sm_61", "sm_75", "sm_80", "sm_89", "sm_90a", "sm_120"]


def _relu(a):
    return a.apply("max", 0)


def _einsum(spec, dtype="f16", result="f32", op=None, add=False):
    sizes = {"m": 20, "n": 24, "k": 40, "a": 2, "b": 3, "c": 2, "d": 2, "j": 3}
    model = Model()
    x, y, z = (
        tuple(sizes[loop] for loop in own) for own in spec.replace("->", ",").split(",")
    )
    x, y = model.input(x, dtype), model.input(y, dtype)
    init = model.input(z, result) if add else None
    return model.call(model.einsum(spec, x, y, result, init, op and f"linalg.{op}"))


def contractions():
    for spec in [
        "km,nk->nm",
        "bmk,kn->bmn",
        "mk,bkn->bmn",
        "mbk,nbk->bmn",
        "mjk,jkn->mn",
        "mkj,jnk->nm",
        "amk,kbn->ambn",
        "abcdmk,abcdkn->abcdmn",
        "mk,kbn->mbn",
    ]:
        yield spec, _einsum(spec)
    yield "matvec", _einsum("mk,k->m", op="matvec")
    yield "vecmat", _einsum("k,kn->n", op="vecmat")
    yield "batch-matvec", _einsum("bmk,bk->bm", op="batch_matvec")
    yield "batch-reduce", _einsum("bmk,bkn->mn", op="batch_reduce_matmul", add=True)
    yield "f16-outs", _einsum("mk,kn->mn", result="f16", op="matmul", add=True)
    yield "i8", _einsum("mk,kn->mn", "i8", "i32", "matmul", add=True)
    yield "f64", _einsum("bmk,bkn->bmn", "f64", "f64", "batch_matmul")

    model = Model()
    x, w = model.input((20, 48), "i8"), model.input((48, 24), "i8")
    unsigned = "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}"
    x, w = (Node(node.tensor, node.values % 256) for node in (x, w))
    yield "unsigned", model.call(model.einsum("mk,kn->mn", x, w, "i32", op=unsigned))

    model = Model(dynamic=21)
    x, w = model.input((21, 40)), model.input((24, 40), "bf16")
    yield "mixed", model.call(model.linear(model.cast(x, "f32"), model.cast(w, "f32")))


def _conv(op, spec, stride=1, dilation=1, pad=1, dynamic=False, chip="sm_90a"):
    sizes = {"n": 5, "c": 8, "f": 16, "g": 2, "m": 2, "x": 7, "y": 9, "z": 4}
    sizes |= {"r": 3, "s": 2, "t": 2}
    model = Model(5 if dynamic else None)
    image, weights, _ = spec.replace("->", ",").split(",")
    x, w = (model.input(tuple(sizes[loop] for loop in own)) for own in (image, weights))
    before = [pad * (loop in "xyz") for loop in image]
    x = model.pad(x, before, [2 * count for count in before])
    y = model.conv(op, spec, x, w, stride, dilation)
    residual = model.input(y.values.shape)
    y = model.map(lambda a, r: a.to("f16") + r, "f16", y, residual)
    return model.call(model.map(_relu, "f16", y), y, chip=chip)


def convolutions():
    """Yields convolutions with a pad, a residual and two results, all in one op."""
    for op, spec in [
        ("conv_1d", "x,r->x"),
        ("conv_1d_ncw_fcw", "ncx,fcr->nfx"),
        ("conv_2d_nchw_fchw", "ncxy,fcrs->nfxy"),
        ("conv_2d_nhwc_fhwc", "nxyc,frsc->nxyf"),
        ("conv_3d_ndhwc_dhwcf", "nxyzc,rstcf->nxyzf"),
        ("conv_2d_ngchw_gfchw", "ngcxy,gfcrs->ngfxy"),
        ("conv_2d_ngchw_fgchw", "ngcxy,fgcrs->ngfxy"),
        ("conv_2d_nhwgc_gfhwc", "nxygc,gfrsc->nxygf"),
        ("depthwise_conv_2d_nchw_chw", "ncxy,crs->ncxy"),
        ("depthwise_conv_2d_nhwc_hwc", "nxyc,rsc->nxyc"),
        ("depthwise_conv_2d_nhwc_hwcm", "nxyc,rscm->nxycm"),
    ]:
        yield op, _conv(op, spec)
    hwcf = "conv_2d_nhwc_hwcf", "nxyc,rscf->nxyf"
    yield "strided", _conv(*hwcf, stride=2, dilation=2)
    yield "dynamic", _conv(*hwcf, dynamic=True)
    for chip in CHIPS:
        yield f"hwcf-{chip}", _conv(*hwcf, chip=chip)


def _gemm(model, x, w, schedule="", dtype="f32"):
    pins = f", schedule = #tensorcore.schedule<{schedule}>" if schedule else ""
    values = x.values @ w.values.T
    empty = model.graph.empty(model.typed(values.shape), dtype)
    op = f"tensorcore.gemm {{transpose_b{pins}}}"
    return Node(model.graph.named(op, [x.tensor, w.tensor], empty), values)


def _residual(m, n, schedule="", dtypes=("f16", "f16"), **fields):
    """Returns a GEMM with a residual, and a second result of the residual's type."""
    model = Model()
    x, w = model.input((m, 200)), model.input((n, 200))
    bias, residual = model.input((n,)), model.input((m, n), dtypes[1])
    y = model.map(
        lambda a, b, r: a + b.to("f32") + r.to("f32"),
        dtypes[0],
        *(_gemm(model, x, w, schedule), bias, residual),
    )
    small = model.map(lambda a: _relu(a).apply("min", 99), dtypes[1], y)
    return model.call(y, small, **fields)


def _gate(dynamic):
    model = Model(21 if dynamic else None)
    y = model.linear(model.input((21, 40)), model.input((48, 40)), "f16")
    halves = model.columns(y, 0, 24), model.columns(y, 24, 24)
    return model.call(model.map(lambda g, u: _relu(g) * u, "f16", *halves))


def _heads():
    """Returns the two GEMMs of an attention, on interleaved heads."""
    model = Model()
    q, k = (model.transpose(model.input((2, 20, 3, 16)), (0, 2, 1, 3)) for _ in "qk")
    q, k = (model.reshape(x, [[0, 1], [2], [3]], (6, 20, 16)) for x in (q, k))
    scores = model.einsum("bmk,bnk->bmn", q, k, "f16")
    v = model.transpose(model.input((2, 20, 3, 16)), (0, 2, 1, 3))
    v = model.reshape(v, [[0, 1], [2], [3]], (6, 20, 16))
    y = model.einsum("bmk,bkn->bmn", scores, v, op="linalg.batch_matmul")
    y = model.reshape(model.cast(y, "f16"), [[0, 1], [2], [3]], (2, 3, 20, 16))
    return model.call(model.transpose(y, (0, 2, 1, 3)))


def epilogues():
    """Yields GEMMs whose neighboring ops all fuse, so that no SIMT kernel remains."""
    for chip in CHIPS:
        yield f"residual-{chip}", _residual(70, 136, chip=chip)
    yield "residual-ragged", _residual(70, 37)
    yield "residual-moved", _residual(70, 72, places={3: Place(offset=1)})
    yield "other-moved", _residual(70, 72, places={5: Place(offset=1)})
    yield "narrower", _residual(70, 72, dtypes=("f32", "f16"))
    yield "requantized", _residual(70, 80, dtypes=("f16", "i8"))
    for name, schedule in {
        "split": "split_k = 2",
        "stream": "stream_k = 3, tile = [64, 64, 16]",
        "swapped": "swap = true",
        "ping-pong": "roles = ping_pong, tile = [128, 128, 64]",
        "wide": "tile = [128, 256, 64]",
        "narrow": "tile = [64, 8, 64]",
        "plain": "store = plain",
    }.items():
        yield name, _residual(150, 264, schedule, options={"sm_count": 2})
    for dynamic in (False, True):
        yield f"gate-{dynamic}", _gate(dynamic)
    yield "heads", _heads()

    model = Model()
    x = model.input((16, 128), values=numpy.tile(numpy.repeat([1, -1], 64), (16, 1)))
    w = model.input((16, 128), values=numpy.ones((16, 128)))
    y = _gemm(model, x, w, "split_k = 2")
    yield "halves-cancel", model.call(model.map(lambda a: _relu(a + 1), "f32", y))


def _int8(m, k, dtype="f16", schedule="", **fields):
    model = Model()
    x = model.input((m, k), dtype)
    values = numpy.random.default_rng(0).integers(-128, 128, (40, k))
    codes, zeros = model.input((40, k), "i8", values), model.input((40, 1), "i8")
    w = model.map(lambda q, z: q.to("i32") - z.to("i32"), dtype, codes, zeros)
    return model.call(_gemm(model, x, w, schedule), **fields)


def _every_code(codes, dtype, zero):
    """Dequantizes every code. A is the identity, so the result shows each weight."""
    model = Model()
    x = model.input((64, 64), dtype, numpy.eye(64))
    if codes == "i4":
        stored = model.packed((16, 64))
    else:
        values = numpy.arange(1024).reshape(16, 64) // 3 % 256 - 128
        stored = model.input((16, 64), "i8", values)

    def widen(code):
        real = code.to(dtype, unsigned=codes == "ui8")
        return real - zero if zero else real

    w = model.map(widen, dtype, stored)
    return model.call(_gemm(model, x, w, ""))


def _int4(m, group, dtype="f16", schedule="", dynamic=False, **fields):
    model = Model(m if dynamic else None)
    x, shape = model.input((m, 384), dtype), (40, 384 // group, group)
    codes = model.reshape(model.packed((40, 384)), [[0], [1, 2]], shape)
    scales, zeros = (model.input((*shape[:2], 1), dtype) for _ in "sz")
    w = model.map(lambda q: q.to(dtype) - 8, dtype, codes)
    w = model.map(lambda q, s, z: q * s + z, dtype, w, scales, zeros)
    w = model.reshape(w, [[0], [1, 2]], (40, 384))
    return model.call(_gemm(model, x, w, schedule), **fields)


_FILTERS = {
    "ohwi": ("conv_2d_nhwc_fhwc", "nxyc,frsc->nxyf"),
    "oihw": ("conv_2d_nchw_fchw", "ncxy,fcrs->nfxy"),
    "hwio": ("conv_2d_nhwc_hwcf", "nxyc,rscf->nxyf"),
    "grouped": ("conv_2d_nhwgc_gfhwc", "nxygc,gfrsc->nxygf"),
    "depthwise": ("depthwise_conv_2d_nhwc_hwc", "nxyc,rsc->nxyc"),
}


def _quantized_conv(
    kind="ohwi", c=96, n=2, taps=3, codes="i8", along="f", dynamic=False, **fields
):
    """Returns a convolution whose zero points vary `along` these filter dimensions."""
    op, spec = _FILTERS[kind]
    sizes = {"n": n, "x": 5, "y": 6, "c": c, "f": 48, "g": 2, "r": taps, "s": taps}
    image, weights, _ = spec.replace("->", ",").split(",")
    model = Model(n if dynamic else None)
    x = model.input(tuple(sizes[loop] for loop in image))
    shape = tuple(sizes[loop] for loop in weights)
    if codes == "constant":
        values = integers(shape)
        text = f"arith.constant dense<{values.astype(int).tolist()}> :"
        stored = Node(model.graph.op(text, shape, "i8"), values)
    else:
        stored = model.packed(shape) if codes == "i4" else model.input(shape, "i8")
    zeros = model.input(tuple(sizes[loop] if loop in along else 1 for loop in weights))
    w = model.map(lambda q, z: q.to("f16") - z, "f16", stored, zeros)
    padding = [taps // 2 * (loop in "xy") for loop in image]
    y = model.conv(op, spec, model.pad(x, padding, padding), w)
    return model.call(y, **fields)


def prologues():
    """Yields prologues that run in the kernel of their GEMM or convolution."""
    for chip in CHIPS[1:]:
        yield f"int8-{chip}", _int8(5, 144, chip=chip)
        yield f"int4-{chip}", _int4(5, 128, chip=chip)
    for dtype in ("f16", "bf16"):
        for swap in ("", "swap = false", "instruction = mma_sync, swap = true"):
            yield f"int8-{dtype}-{swap}", _int8(70, 256, dtype, swap)
            yield f"int4-{dtype}-{swap}", _int4(70, 32, dtype, swap)
        for codes, zero in itertools.product(("i8", "ui8", "i4"), (0, 7, 7.5, -128)):
            yield f"every-{codes}-{dtype}-{zero}", _every_code(codes, dtype, zero)
    yield "int4-cluster", _int4(40, 64, schedule="cluster = [2, 1], warps = [8, 1]")
    yield "int4-split", _int4(3, 64, schedule="split_k = 3")
    for group in (8, 48):
        yield f"int4-groups-of-{group}", _int4(3, group)

    for chip in CHIPS[1:]:
        for codes in ("i8", "i4"):
            yield f"conv-{codes}-{chip}", _quantized_conv(codes=codes, chip=chip)
    yield "conv-ragged", _quantized_conv(c=48, along="rc")
    yield "conv-taps", _quantized_conv(codes="i4", along="fsc")
    yield "conv-1x1", _quantized_conv(taps=1, codes="i4")
    model = Model()
    x, scales = model.input((2, 5, 6, 128)), model.input((16, 1, 1, 2, 1))
    dims = [[0], [1], [2], [3, 4]]
    codes = model.reshape(model.packed((16, 1, 1, 128)), dims, (16, 1, 1, 2, 64))
    w = model.map(lambda q, s: q.to("f16") * s, "f16", codes, scales)
    w = model.reshape(w, dims, (16, 1, 1, 128))
    yield "conv-1x1-scale-groups", model.call(model.conv(*_FILTERS["ohwi"], x, w))
    yield "conv-groups", _quantized_conv("grouped", c=32, along="c")
    yield "conv-constant", _quantized_conv("hwio", c=32, codes="constant", along="fr")

    # Past the end of K the codes are zeros, and their quotient is infinite.
    model = Model()
    codes = model.input((24, 80), "i8", numpy.where(integers((24, 80)) > 0, 1, -1))
    w = model.graph.map(
        lambda q: q.to("f16").constant(4) / q.to("f16"), "f16", codes.tensor
    )
    w = Node(w, 4 / codes.values)
    yield "ragged-k", model.call(_gemm(model, model.input((9, 80)), w))


def separate_prologues():
    """Yields prologues that need a kernel of their own."""
    yield "many-rows", _int4(300, 128)
    yield "dynamic-many", _int4(300, 128, dynamic=True)
    yield "dynamic-few", _int4(7, 128, dynamic=True)
    yield "no-tensor-cores", _int4(5, 128, chip="sm_61")
    yield "unfused", dataclasses.replace(_int4(5, 128), options={"fuse": False})
    yield "conv-many-pixels", _quantized_conv(n=9, c=32, codes="i4")
    yield "conv-dynamic-many", _quantized_conv(n=9, c=32, dynamic=True)
    yield "conv-dynamic-few", _quantized_conv(n=2, c=32, dynamic=True)
    yield "conv-narrow", _quantized_conv(c=8)
    yield "conv-oihw", _quantized_conv("oihw", c=32, along="fc")
    yield "conv-hwio", _quantized_conv("hwio", c=32, along="fs")
    yield "conv-depthwise", _quantized_conv("depthwise", c=16, along="c")

    model = Model()
    x = model.map(lambda a: a + 1, "f16", model.input((2, 6, 6, 32)))
    w = model.cast(model.packed((16, 3, 3, 32)), "f16")
    x = model.pad(x, (0, 1, 1, 0), (0, 1, 1, 0))
    y = model.conv("conv_2d_nhwc_fhwc", "nxyc,frsc->nxyf", x, w)
    yield "computed-image", model.call(y)


def _center(shape, dtype, dynamic=None):
    model = Model(dynamic)
    x = model.input(shape, dtype)
    y = model.map(lambda a, m: a - m, dtype, x, model.reduce("max", x, -9))
    wide = model.cast(y, "i32" if dtype[0] == "i" else "f32")
    total = model.reduce("add", wide, 3)
    scale = model.input(shape[-1:], wide.tensor.dtype)
    y = model.map(lambda a, t, s: a * s + t, wide.tensor.dtype, wide, total, scale)
    return model.call(y, total)


def rows():
    """Yields chains of row-wise ops that fuse into one kernel."""
    for shape in [(1, 2), (300, 3), (37, 100), (2, 5, 1031), (3, 16384), (4096,)]:
        yield "x".join(map(str, shape)), _center(shape, "f16")
    for moved in (0, 1):
        places = {moved: Place(offset=1)}
        call = dataclasses.replace(_center((9, 256), "f16"), places=places)
        yield f"moved-{moved}", call
    yield "integers", _center((9, 200), "i8")
    yield "dynamic", _center((70, 64), "bf16", dynamic=70)
