"""Putting a launch in the place of each contraction and what fuses into it."""

import operator
from collections.abc import Callable, Collection

import torch
from torch._inductor import config
from torch._inductor.fx_passes.post_grad import remove_noop_ops
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from tensorcore._error import Error
from tensorcore._torch import layouts, rewrites
from tensorcore._torch.attention.raised import RaisedLaunch
from tensorcore._torch.attention.sdpa import AttentionLaunch
from tensorcore._torch.contraction import aten, fusion
from tensorcore._torch.contraction.aten import is_contraction
from tensorcore._torch.contraction.launch import CHANNELS_LAST, Launch
from tensorcore._torch.contraction.region import Region
from tensorcore._torch.graph.nodes import (
    DeclinedError,
    erase_unused,
    is_implicit_cast,
    is_pointwise,
    is_tensor,
    origin,
    value,
)
from tensorcore._torch.graph.ops import CORNERS, PIN, RAISED
from tensorcore._torch.settings import Settings


def _refusal(error: Error) -> DeclinedError:
    reason = str(error).partition("\n")[0].rpartition("error: ")[2]
    return DeclinedError(f"the compiler refuses it: {reason}")


def _launch(call: Node, result: Node, settings: Settings) -> Launch:
    contraction = aten.describe(call, result)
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
    kind = RaisedLaunch if call.target is RAISED else AttentionLaunch
    try:
        launch = kind(call, settings.options(value(call.args[0])))
    except Error as error:
        raise _refusal(error) from None
    with graph.inserting_before(call):
        made = launch.add_to(graph, call, value(call))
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
            and layouts.owner(node).target is not PIN
        ):
            node.meta[CHANNELS_LAST] = True
            pending += filter(is_pointwise, node.users)
            pending += node.all_input_nodes if is_pointwise(node) else []


def _replace(graph: Graph, launch: Launch) -> Node:
    region = launch.region
    if region.contraction.is_convolution:
        _prefer_channels_last(region)
    with graph.inserting_before(max(region.members)):
        fakes = [*map(value, region.results)]
        made = launch.add_to(graph, region.contraction.node, fakes)
        picks = [
            graph.call_function(operator.getitem, (made, index))
            for index in range(len(region.results))
        ]
    for result, pick in zip(region.results, picks, strict=True):
        pick.meta.update(result.meta)
        result.replace_all_uses_with(pick)
    for member in reversed(list(region.members)):
        erase_unused(member)
    if any(user < made for pick in picks for user in pick.users):
        stable_topological_sort(graph)
    return made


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


def find_obstacle(devices: Collection[str], device: torch.device) -> str:
    """Why none of our kernels can run on `device`, if none can."""
    if device.type not in devices:
        return f"its tensors are on the {device.type}"
    if config.cpp_wrapper or config.fx_wrapper:
        return "only Inductor's Python wrapper can call our kernels"
    return ""


def partition(
    graph: Graph,
    settings: Settings,
    devices: Collection[str],
    report: Callable[[str], object] | None,
) -> None:
    """Takes the contractions on the `devices`, and reports on each in one line."""

    def calls() -> list[Node]:
        return list(filter(is_contraction, graph.nodes))

    def obstacle(call: Node) -> str:
        return find_obstacle(devices, value(call.args[0]).device)

    # Such as the copy that stands for dropout in inference.
    remove_noop_ops(graph)
    for node in calls():
        if not obstacle(node) and is_tensor(node):
            rewrites.fold_batch_norm(graph, node)
            rewrites.split_gate(graph, node)

    launches = []
    for node in calls():
        name, lines = _name(node), []
        for result in aten.results_of(node):
            try:
                if why := obstacle(node):
                    raise DeclinedError(why)
                if node.target in CORNERS or node.target is RAISED:
                    _replace_attention(graph, node, settings)
                    lines.append(f"took {name} as attention")
                    break
                launch = _launch(node, result, settings)
            except DeclinedError as reason:
                lines.append(f"left {name}: {reason}")
                continue
            lines.append(f"took {name} {_summary(launch.region)}")
            if result is not node:
                aten.forget(node, result.args[1])
            launches.append(_replace(graph, launch))
        if report:
            for line in dict.fromkeys(lines):
                report(line)
    rewrites.gather_vectors(graph, launches)
    layouts.flatten_searches(graph)
    layouts.pin_exposed(graph)
