"""Putting a launch in the place of each contraction and what fuses into it."""

import operator
from collections.abc import Callable, Collection

from torch._inductor import config
from torch._inductor.fx_passes.post_grad import remove_noop_ops
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from tensorcore._error import Error
from tensorcore._torch import contractions, fusion, rewrites
from tensorcore._torch.attention import CORNERS, AttentionLaunch
from tensorcore._torch.contractions import is_contraction
from tensorcore._torch.launch import CHANNELS_LAST, Launch
from tensorcore._torch.nodes import (
    DeclinedError,
    aten,
    call,
    erase_unused,
    is_implicit_cast,
    is_pointwise,
    is_tensor,
    mutates,
    origin,
    steps_from_arguments,
    value,
)
from tensorcore._torch.region import Region
from tensorcore._torch.settings import Settings


def _refusal(error: Error) -> DeclinedError:
    reason = str(error).partition("\n")[0].rpartition("error: ")[2]
    return DeclinedError(f"the compiler refuses it: {reason}")


def _launch(call: Node, result: Node, settings: Settings) -> Launch:
    contraction = contractions.describe(call, result)
    options = settings.options(
        value(contraction.operands[0].node),
        is_convolution=contraction.is_convolution,
        fast=contraction.fast,
    )
    try:
        return Launch(fusion.grow(contraction), options)
    except Error:
        pass
    try:
        return Launch(fusion.alone(contraction), options)
    except Error as error:
        raise _refusal(error) from None


def _replace_attention(graph: Graph, call: Node, settings: Settings) -> None:
    try:
        launch = AttentionLaunch(call, settings.options(value(call.args[0])))
    except Error as error:
        raise _refusal(error) from None
    with graph.inserting_before(call):
        made = graph.call_function(launch.target(), tuple(launch.inputs))
    made.meta.update(call.meta)
    call.replace_all_uses_with(made)
    graph.erase_node(call)


def _prefer_channels_last(region: Region) -> None:
    """Marks the images around a convolution, in case they are saved for backward."""
    pending = [*region.results, *(read.node for read in region.reads)]
    while pending:
        node = pending.pop()
        if (
            is_tensor(node)
            and value(node).dim() == 4
            and CHANNELS_LAST not in node.meta
        ):
            node.meta[CHANNELS_LAST] = True
            pending += filter(is_pointwise, node.users)
            pending += node.all_input_nodes if is_pointwise(node) else []


def _replace(graph: Graph, launch: Launch) -> Node:
    region = launch.region
    if region.contraction.is_convolution:
        _prefer_channels_last(region)
    with graph.inserting_before(max(region.members)):
        made = graph.call_function(launch.target(), tuple(launch.inputs))
        picks = [
            graph.call_function(operator.getitem, (made, index))
            for index in range(len(region.results))
        ]
    made.meta.update(region.contraction.node.meta, val=[*map(value, region.results)])
    for result, pick in zip(region.results, picks, strict=True):
        pick.meta.update(result.meta)
        result.replace_all_uses_with(pick)
    for member in reversed(list(region.members)):
        erase_unused(member)
    if any(user < made for pick in picks for user in pick.users):
        stable_topological_sort(graph)
    return made


def _gather_vectors(graph: Graph, launches: list[Node]) -> None:
    """Computes the vectors that epilogues read in one kernel, not in one for each."""
    barrier = next(n for n in graph.nodes if mutates(n) or n.op == "output")
    launches = sorted(node for node in launches if node < barrier)
    steps: dict[Node, list[Node]] = {}
    for node in launches:
        region = node.target.launch.region
        extras = node.args[len(node.args) - len(region.extras) :]
        for extra, (_, placement) in zip(extras, region.extras, strict=True):
            if (
                sum(map(bool, placement)) == 1
                and is_pointwise(extra)
                and value(extra).is_floating_point()
                and not has_free_symbols(value(extra))
                and (own := steps_from_arguments(extra))
            ):
                steps[extra] = own
    if len(steps) < 2:
        return
    for step in sorted({step for own in steps.values() for step in own}):
        if step > launches[0]:
            launches[0].prepend(step)
    with graph.inserting_before(launches[0]):
        # Inductor gives a foreach op, with what leads to it, a single kernel.
        together = call(graph, aten._foreach_mul.Scalar, list(steps), 1)
        for index, extra in enumerate(steps):
            pick = call(graph, operator.getitem, together, index)
            extra.replace_all_uses_with(pick, launches.__contains__)


def _name(call: Node) -> str:
    tensors = [value(operand) for operand in call.args if is_tensor(operand)]
    types = [f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for t in tensors]
    return f"{call.target.overloadpacket.__name__}({', '.join(types)})"


def _summary(region: Region) -> str:
    fused = [origin(node) for node in region.computed if not is_implicit_cast(node)]
    count = len(region.results)
    return (
        f"as {region.contraction.op}"
        + (f", with {', '.join(dict.fromkeys(fused))}" if fused else "")
        + (f", giving {count} results" if count > 1 else "")
    )


def partition(
    graph: Graph,
    settings: Settings,
    devices: Collection[str],
    report: Callable[[str], object],
) -> None:
    """Takes the contractions on the `devices`, and reports on each in one line."""

    def calls() -> list[Node]:
        return list(filter(is_contraction, graph.nodes))

    def device(call: Node) -> str:
        return str(value(call.args[0]).device.type)

    # Such as the copy that stands for dropout in inference.
    remove_noop_ops(graph)
    for node in calls():
        if device(node) in devices and is_tensor(node):
            rewrites.fold_batch_norm(graph, node)
            rewrites.split_gate(graph, node)

    launches = []
    for node in calls():
        name, lines = _name(node), []
        for result in contractions.results_of(node):
            try:
                if device(node) not in devices:
                    raise DeclinedError(f"its tensors are on the {device(node)}")
                if config.cpp_wrapper or config.fx_wrapper:
                    raise DeclinedError(
                        "only Inductor's Python wrapper can call our kernels"
                    )
                if node.target in CORNERS:
                    _replace_attention(graph, node, settings)
                    lines.append(f"took {name} as attention")
                    break
                launch = _launch(node, result, settings)
            except DeclinedError as reason:
                lines.append(f"left {name}: {reason}")
                continue
            lines.append(f"took {name} {_summary(launch.region)}")
            if result is not node:
                contractions.forget(node, result.args[1])
            launches.append(_replace(graph, launch))
        for line in dict.fromkeys(lines):
            report(line)
    _gather_vectors(graph, launches)
