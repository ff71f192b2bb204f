"""The lines of the report: one for each GEMM, convolution and attention."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence

from torch.fx import Graph, Node

from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import (
    OUR_ATTENTIONS,
    SDPA_BACKWARD,
    SDPA_CORNERS,
    aten,
    fake_value,
    is_tensor,
)
from tensorcore._torch.importer.contractions import convolution_ops, is_outer_product
from tensorcore._torch.importer.rules import RULES, Kind, used_results
from tensorcore._torch.inductor.calls import Launch

# The contractions that have no translation. SDPA's default overloads have one.
UNSUPPORTED = {
    aten._int_mm: "integer GEMM",
    aten._scaled_grouped_mm: "scaled grouped GEMM",
    aten._scaled_mm_v2: "scaled_mm but torch._scaled_mm",
    **{op.overloadpacket: "quantized attention" for op in SDPA_CORNERS},
    **{op.overloadpacket: "gradient of such an attention" for op in SDPA_BACKWARD},
}

# An explanation has a heading for each op, and under it a line for each decision.
_ENTRY = re.compile(r"^(\S+:\d+:\d+).*:\n((?:  .*\n)*)", re.MULTILINE)
_FUSED = re.compile(r"^  fused +(.*)", re.MULTILINE)


def _kind(node: Node) -> Kind | None:
    return RULES[node.target].kind if node.target in RULES else None


def is_contraction(node: Node) -> bool:
    packet = getattr(node.target, "overloadpacket", None)
    return _kind(node) is Kind.CONTRACTION or packet in UNSUPPORTED


def name(node: Node) -> str:
    tensors = [fake_value(operand) for operand in node.args if is_tensor(operand)]
    types = [f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for t in tensors]
    op = getattr(node.target, "overloadpacket", node.target)
    return f"{getattr(op, '__name__', op)}({', '.join(types)})"


def _ops(node: Node) -> list[str]:
    """The tensorcore ops that `node` was translated to."""
    if nodes.is_convolution(node):
        used = used_results(node) or {0}
        return [op for index, op in enumerate(convolution_ops(node)) if index in used]
    if is_outer_product(node):
        return ["a pointwise product"]
    if node.target is aten._grouped_mm.default:
        return ["grouped_gemm"]
    if node.target in OUR_ATTENTIONS:
        return [OUR_ATTENTIONS[node.target]]
    return ["attention" if node.target in SDPA_CORNERS else "gemm"]


def _summaries(launch: Launch) -> dict[Node, list[str]]:
    """Says what each contraction became, by the pipeline's own explanation."""
    translation = launch.translation
    fused: dict[Node, set[Node]] = collections.defaultdict(set)
    ops = {x: _ops(x) for x in translation.region.nodes if is_contraction(x)}
    for location, decisions in _ENTRY.findall(launch.function.explanation):
        for node in translation.find_nodes(location):
            for text in _FUSED.findall(decisions):
                others = translation.find_nodes(text)
                if "softmax" in text:
                    ops[node] = ["attention"]
                    ops |= {x: [] for x in others if x in ops and x is not node}
                elif "epilogue" in text:
                    fused[node].update(others)
    summaries = {}
    for node, own in ops.items():
        names = [
            nodes.origin(x)
            for x in sorted(fused[node])
            if _kind(x) not in (Kind.VIEW, Kind.CONTRACTION)
            and not nodes.is_implicit_cast(x)
        ]
        tail = f", with {', '.join(dict.fromkeys(names))}" if names else ""
        summaries[node] = [op + tail * (index == 0) for index, op in enumerate(own)]
    return summaries


def lines(
    graph: Graph, launches: Sequence[Launch], reasons: Mapping[Node, str]
) -> Iterator[str]:
    """`reasons` says why each node that stays with PyTorch does."""
    summaries = {x: y for launch in launches for x, y in _summaries(launch).items()}
    for node in filter(is_contraction, graph.nodes):
        if node in reasons:
            yield f"left {name(node)}: {reasons[node]}"
        for summary in summaries.get(node, ()):
            yield f"took {name(node)} as {summary}"
