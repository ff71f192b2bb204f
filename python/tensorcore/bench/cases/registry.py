"""Finds the case for a workload, and loads its kernels."""

from collections.abc import Callable

import tensorcore
from tensorcore.bench.cases.attention import Attention
from tensorcore.bench.cases.attention_grad import AttentionGrad
from tensorcore.bench.cases.case import Case, UnsupportedError
from tensorcore.bench.cases.chain import Chain
from tensorcore.bench.cases.conv import Conv
from tensorcore.bench.cases.fused import BiasedLinear, GatedLinear, ResidualConv
from tensorcore.bench.cases.gemm import Gemm, GroupedGemm
from tensorcore.bench.cases.quantized import Int4Weights, Int8Gemm, Int8Weights
from tensorcore.bench.cases.scaled_and_sparse import ScaledGemm, SparseGemm
from tensorcore.bench.harness.command import Options
from tensorcore.bench.workloads import Workload, unknown_fields

_OPS: dict[str, Callable[[Workload], Case]] = {
    "gemm": Gemm,
    "grouped_gemm": GroupedGemm,
    "conv": Conv,
    "attention": Attention,
}
_EPILOGUES: dict[str, dict[str, Callable[[Workload], Case]]] = {
    "gemm": {
        "bias_gelu": BiasedLinear,
        "bias_residual": BiasedLinear,
        "swiglu": GatedLinear,
        "paired_swiglu": GatedLinear,
        "dequant": Int8Gemm,
        "weights_i8": Int8Weights,
        "weights_i4": Int4Weights,
    },
    "conv": {"bias_residual_relu": ResidualConv},
}


def case_of(workload: Workload) -> Case:
    op = workload["op"]
    if op not in _OPS:
        raise UnsupportedError(f"the op {op}")
    if unknown := unknown_fields(workload):
        raise UnsupportedError(f"{op} with {unknown[0]} = {workload[unknown[0]]}")
    if "chain" in workload:
        link = {field: x for field, x in workload.items() if field != "chain"}
        return Chain(workload, case_of(link))
    if "epilogue" in workload:
        if workload["epilogue"] not in _EPILOGUES.get(op, {}):
            raise UnsupportedError(f"{op} with epilogue = {workload['epilogue']}")
        return _EPILOGUES[op][workload["epilogue"]](workload)
    if workload.get("direction") == "backward":
        return AttentionGrad(workload)
    if "sparse" in workload:
        return SparseGemm(workload)
    if workload["dtype"] == "e4m3" or "scaling" in workload:
        return ScaledGemm(workload)
    return _OPS[op](workload)


def load(case: Case, source: str, options: Options) -> tensorcore.Function:
    """Compiles `source` and calls it, since the first call assembles the kernels."""
    function = tensorcore.compile(source, **options)
    case.ours(function)(*case.new_inputs(), case.new_result())
    return function
