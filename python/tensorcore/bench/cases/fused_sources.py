"""Builds the MLIR of fused layers: one tensorcore op with linalg ops around it."""

from collections.abc import Callable, Sequence

from tensorcore._ir import Geometry, Scalar, ShapedValue, operand_list
from tensorcore._ops.activations import gelu_tanh, silu
from tensorcore._testing.linalg import LinalgGraph

# This many weights share a scale and a zero point.
GROUP = 128


def _pin(schedule: str) -> str:
    return f", schedule = #tensorcore.schedule<{schedule}>" if schedule else ""


def _in_f32(body: Callable[..., Scalar]) -> Callable[..., Scalar]:
    return lambda *scalars: body(*(x.to("f32") for x in scalars))


def _paired_source(
    graph: LinalgGraph, a: ShapedValue, both: ShapedValue, schedule: str
) -> str:
    """Spells a SwiGLU as one op, as GEMMs with a pinned schedule are never paired."""
    rows, k = both.shape
    assert rows
    shape, dtype = (rows // 2, k), a.dtype
    gate, up = (
        graph.op(
            f"tensor.extract_slice {both.name}[{first}, 0] {list(shape)} [1, 1]"
            f" : {both.type} to",
            shape,
            dtype,
        )
        for first in (0, rows // 2)
    )
    empty = graph.empty((a.shape[0], rows // 2), dtype)
    text = f"""tensorcore.gemm {{transpose_b{_pin(schedule)}}}
      ins({operand_list([a, gate])}) outs({operand_list([empty])})
      paired_b({operand_list([up])}) epilogue {{
      ^bb0(%gate: f32, %up: f32, %old: {dtype}):
        %one = arith.constant 1.0 : f32
        %opposite = arith.negf %gate : f32
        %power = math.exp %opposite fastmath<afn> : f32
        %sum = arith.addf %power, %one : f32
        %silu = arith.divf %gate, %sum fastmath<afn> : f32
        %product = arith.mulf %silu, %up : f32
        %result = arith.truncf %product : f32 to {dtype}
        tensorcore.yield %result : {dtype}
      }} ->"""
    return graph.source(graph.op(text, empty.shape, dtype))


def linear_source(
    kind: str, m: int, n: int, k: int, dtype: str, schedule: str = ""
) -> str:
    """Returns a linear layer, whose `kind` is a workload's `epilogue`.

    The arguments are A, then B as N x K, and then those that the epilogue needs.
    """
    graph = LinalgGraph()
    a = graph.argument((m, k), dtype)

    def multiply(b: ShapedValue, result: str = "f32") -> ShapedValue:
        op = f"tensorcore.gemm {{transpose_b{_pin(schedule)}}}"
        return graph.named(op, [a, b], graph.empty((m, b.shape[0]), result))

    def with_epilogue(body: Callable[..., Scalar], *inputs: ShapedValue) -> str:
        result = "bf16" if dtype == "i8" else dtype
        return graph.source(graph.map(_in_f32(body), result, *inputs))

    if kind == "weights_i4":
        words, shape = graph.argument((n, k // 8), "i32"), (n, k // GROUP, GROUP)
        codes = graph.named("tensorcore.unpack", [words], graph.empty((n, k), "i8"))
        weights = graph.map(
            lambda q, scale, zero: (q.to(dtype) - 8) * scale + zero,
            dtype,
            graph.reshape(codes, [[0], [1, 2]], shape),
            *(graph.argument((*shape[:2], 1), dtype) for _ in range(2)),
        )
        return graph.source(
            multiply(graph.reshape(weights, [[0], [1, 2]], (n, k)), dtype)
        )
    if kind == "weights_i8":
        accumulators = multiply(
            graph.map(lambda q: q, dtype, graph.argument((n, k), "i8"))
        )
        return with_epilogue(
            lambda x, scale: x * scale, accumulators, graph.argument((n,), dtype)
        )
    if kind == "swiglu":
        both = multiply(graph.argument((2 * n, k), dtype), dtype)
        halves = (graph.columns(both, start, n) for start in (0, n))
        return with_epilogue(lambda gate, up: silu(gate) * up, *halves)
    if kind == "paired_swiglu":
        return _paired_source(graph, a, graph.argument((2 * n, k), dtype), schedule)
    b = graph.argument((n, k), dtype)
    if kind == "dequant":
        scales = (graph.argument(shape, "f32") for shape in ((m, 1), (n,)))
        return with_epilogue(lambda x, r, c: x * r * c, multiply(b, "i32"), *scales)
    bias = graph.argument((n,), dtype)
    if kind == "bias_gelu":
        return with_epilogue(lambda x, c: gelu_tanh(x + c), multiply(b), bias)
    residual = graph.argument((m, n), dtype)
    return with_epilogue(lambda x, c, r: x + c + r, multiply(b), bias, residual)


def residual_conv_source(
    shapes: Sequence[tuple[int, ...]], dtype: str, geometry: Geometry, schedule: str
) -> str:
    """Returns a function of the image, the filter, the bias and the residual."""
    graph = LinalgGraph()
    x, w, bias, residual = (
        graph.argument(shape, dtype)
        for shape in (*shapes[:2], shapes[2][-1:], shapes[2])
    )
    op = f"tensorcore.conv {{geometry = {geometry}{_pin(schedule)}}}"
    accumulators = graph.named(op, [x, w], graph.empty(shapes[2], "f32"))
    body = _in_f32(lambda y, c, r: (y + c + r).apply("max", 0))
    return graph.source(graph.map(body, dtype, accumulators, bias, residual))
