"""Replaces each contraction, and the ops that fuse into it, with a launch."""

import contextlib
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
from tensorcore._torch.attention.sdpa import SdpaLaunch
from tensorcore._torch.contraction import aten, fusion
from tensorcore._torch.contraction.aten import is_contraction
from tensorcore._torch.contraction.launch import CHANNELS_LAST, ContractionLaunch
from tensorcore._torch.contraction.region import FusedRegion
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import DeclinedError, fake_value, is_tensor
from tensorcore._torch.graph.ops import PIN, RAISED_ATTENTION, SDPA_CORNERS
from tensorcore._torch.settings import Settings


def _reason(error: Exception) -> str:
    """The text that the report gives for leaving an op to PyTorch."""
    if isinstance(error, DeclinedError):
        return str(error)
    message = str(error).partition("\n")[0].rpartition("error: ")[2]
    return f"the compiler refuses it: {message}"


def _launch(call: Node, result: Node, settings: Settings) -> ContractionLaunch:
    contraction = aten.describe(call, result)
    options = settings.options(
        fake_value(contraction.operands[0].node),
        is_convolution=contraction.is_convolution,
        fast=contraction.fast,
    )
    with contextlib.suppress(Error):
        return ContractionLaunch(fusion.fused_region(contraction), options)
    # The compiler may accept the contraction without the fused epilogue.
    return ContractionLaunch(fusion.unfused_region(contraction), options)


def _replace_attention(graph: Graph, call: Node, settings: Settings) -> None:
    kind = RaisedLaunch if call.target is RAISED_ATTENTION else SdpaLaunch
    launch = kind(call, settings.options(fake_value(call.args[0])))
    with graph.inserting_before(call):
        launch_node = launch.add_to(graph, call, fake_value(call))
    call.replace_all_uses_with(launch_node)
    graph.erase_node(call)


def _prefer_channels_last(region: FusedRegion) -> None:
    """Marks the activations around a convolution, which backward may also read."""
    pending = [*region.results, *(x.node for x in region.inputs)]
    while pending:
        node = pending.pop()
        if (
            is_tensor(node)
            and fake_value(node).dim() == 4
            and CHANNELS_LAST not in node.meta
            and layouts.owner(node).target is not PIN
        ):
            node.meta[CHANNELS_LAST] = True
            pending += filter(nodes.is_pointwise, node.users)
            pending += node.all_input_nodes if nodes.is_pointwise(node) else []


def _replace(graph: Graph, launch: ContractionLaunch) -> Node:
    region = launch.region
    if region.contraction.is_convolution:
        _prefer_channels_last(region)
    with graph.inserting_before(max(region.members)):
        fakes = [*map(fake_value, region.results)]
        launch_node = launch.add_to(graph, region.contraction.node, fakes)
        items = [
            graph.call_function(operator.getitem, (launch_node, index))
            for index in range(len(region.results))
        ]
    for result, item in zip(region.results, items, strict=True):
        item.meta.update(result.meta)
        result.replace_all_uses_with(item)
    for member in reversed(list(region.members)):
        nodes.erase_unused(member)
    if any(user < launch_node for item in items for user in item.users):
        stable_topological_sort(graph)
    return launch_node


def _name(call: Node) -> str:
    tensors = [fake_value(operand) for operand in call.args if is_tensor(operand)]
    types = [f"{str(t.dtype).removeprefix('torch.')}{list(t.shape)}" for t in tensors]
    return f"{call.target.overloadpacket.__name__}({', '.join(types)})"


def _summary(region: FusedRegion) -> str:
    fused = [nodes.origin(x) for x in region.computed if not nodes.is_implicit_cast(x)]
    count = len(region.results)
    return (
        f"as {region.contraction.op}"
        + (f", with {', '.join(dict.fromkeys(fused))}" if fused else "")
        + (f", giving {count} results" if count > 1 else "")
    )


def find_obstacle(devices: Collection[str], device: torch.device) -> str:
    """Returns why our kernels cannot run on `device`, or "" if they can."""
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
    """Replaces the contractions on `devices`, and reports one line for each."""

    def calls() -> list[Node]:
        return list(filter(is_contraction, graph.nodes))

    def obstacle(call: Node) -> str:
        return find_obstacle(devices, fake_value(call.args[0]).device)

    # A no-op would block fusion. Dropout in inference, for example, leaves a copy.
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
                if node.target in SDPA_CORNERS or node.target is RAISED_ATTENTION:
                    _replace_attention(graph, node, settings)
                    lines.append(f"took {name} as attention")
                    break
                launch = _launch(node, result, settings)
            except (DeclinedError, Error) as error:
                lines.append(f"left {name}: {_reason(error)}")
                continue
            lines.append(f"took {name} {_summary(launch.region)}")
            if result is not node:
                aten.drop_result(node, result.args[1])
            launches.append(_replace(graph, launch))
        if report:
            for line in dict.fromkeys(lines):
                report(line)
    rewrites.gather_vectors(graph, launches)
    layouts.flatten_argmax(graph)
    layouts.pin_exposed(graph)
