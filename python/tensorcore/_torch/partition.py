"""Replaces each region of a graph with the call of one compiled function."""

import logging
import operator
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch._inductor import config
from torch._inductor.fx_passes.post_grad import remove_assert_ops, remove_noop_ops
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node, map_arg

from tensorcore._error import Error
from tensorcore._runtime.function import Function
from tensorcore._torch import gradients, layouts, report
from tensorcore._torch.graph import nodes
from tensorcore._torch.graph.nodes import SDPA_CORNERS, DeclinedError, fake_value
from tensorcore._torch.graph.sizes import Layout
from tensorcore._torch.importer import attention, function
from tensorcore._torch.importer.function import AliasError, Translation
from tensorcore._torch.importer.rules import RULES, Kind, used_results
from tensorcore._torch.inductor import functions
from tensorcore._torch.inductor.calls import Launch
from tensorcore._torch.planning import Plan
from tensorcore._torch.settings import Settings

_log = logging.getLogger("tensorcore")


def find_obstacle(devices: Collection[str], device: torch.device) -> str:
    """Returns why our kernels cannot run on `device`, or "" if they can."""
    if device.type not in devices:
        return f"its tensors are on the {device.type}"
    if config.cpp_wrapper or config.fx_wrapper:
        return "only Inductor's Python wrapper can call our kernels"
    return ""


def _device(node: Node) -> torch.device | None:
    return next((tensor.device for tensor in nodes.tensors_of(node)), None)


def _signature(node: Node) -> str:
    """Text that is equal for nodes that differ only in the tensors they read."""

    def describe(operand: Node) -> object:
        x = fake_value(operand)
        is_array = isinstance(x, torch.Tensor) and x.layout == torch.strided
        return (x.shape, x.stride(), x.dtype, x.device) if is_array else x

    arguments = map_arg((node.args, node.kwargs), describe)
    return f"{node.target} {arguments} {used_results(node)}"


def _compile(translation: Translation) -> Function | Error:
    try:
        return functions.untuned(translation.source, translation.options)
    except Error as error:
        return error


class _Partitioner:
    """Finds the regions of one device that the compiler accepts."""

    def __init__(self, graph: Graph, device: torch.device, settings: Settings) -> None:
        self._graph, self._device, self._settings = graph, device, settings
        self._observed = layouts.find_observed(graph)
        self._unwritable: set[Node] = set()
        self._kinds: dict[Node, Kind] = {}
        # Says why each of the other nodes stays with PyTorch.
        self.reasons: dict[Node, str] = {}
        # The layers of a model repeat the same few nodes.
        verdicts: dict[str, str] = {}
        for node in list(graph.nodes):
            if node.op != "call_function" or _device(node) != device:
                continue
            if node.target is operator.getitem:
                if node.args[0] in self._kinds and not node._erased:
                    self._kinds[node] = self._kinds[node.args[0]]
                    # No barrier may part an op from its results.
                    if node.prev is not node.args[0]:
                        node.args[0].append(node)
                continue
            if (key := _signature(node)) not in verdicts:
                verdicts[key] = self._judge(node)
            if verdicts[key]:
                self.reasons[node] = verdicts[key]
                continue
            self._kinds[node] = RULES[node.target].kind
            if node.target in SDPA_CORNERS:
                attention.detach_unused_state(node)

    def _judge(self, node: Node) -> str:
        if node.target not in RULES:
            packet = getattr(node.target, "overloadpacket", None)
            return f"the back end takes no {report.UNSUPPORTED.get(packet, 'such op')}"
        try:
            function.try_node(node, self._device, self._settings)
        except DeclinedError as error:
            return str(error)
        return ""

    def _decline(self, declined: Iterable[Node], reason: str) -> None:
        for node in declined:
            self.reasons.setdefault(node, reason)
            items = (user for user in node.users if user.target is operator.getitem)
            for each in (node, *items):
                self._kinds.pop(each, None)

    def _blame(self, translation: Translation, error: Error) -> None:
        """Declines the op that `error` names, with its like, or else the region."""
        first_line = str(error).partition("\n")[0]
        place, _, message = first_line.rpartition("error: ")
        blamed = translation.region.nodes
        if named := translation.find_nodes(place):
            ops = (x.args[0] if x.target is operator.getitem else x for x in named)
            keys = set(map(_signature, ops))
            blamed = [x for x in blamed if _signature(x) in keys]
        self._decline(blamed, f"the compiler refuses it: {message}")

    def _translate(self, plan: Plan) -> list[Translation]:
        exported = {node for region in plan.regions for node in region.results}

        def follows(node: Node) -> bool:
            return not (
                node in plan.taken or node in exported or node in self._observed
            )

        translations = []
        for region in plan.regions:
            translations.append(
                function.translate(region, self._settings, self._observed)
            )
            for node, layout in zip(
                region.results, translations[-1].results, strict=True
            ):
                eager = Layout.of(fake_value(node))
                if layout.order != eager.order or eager.broadcast or not eager.is_dense:
                    layouts.propagate(node, layout.order, follows)
        return translations

    def _attempt(self) -> list[Launch] | None:
        """Returns None if it had to decline something, and so needs a new plan."""
        plan = Plan(self._graph, self._device, self._kinds, self._unwritable)
        if plan.wasteful:
            self._decline(plan.wasteful, "only Inductor can do it in place")
            return None
        try:
            translations = self._translate(plan)
        except AliasError as error:
            self._unwritable.add(error.args[0])
            return None
        distinct = {(x.source, x.options): x for x in translations}
        with (
            functions.without_remarks(),
            ThreadPoolExecutor(config.compile_threads) as pool,
        ):
            compiled = dict(
                zip(distinct, pool.map(_compile, distinct.values()), strict=True)
            )
        launches = []
        for translation in translations:
            outcome = compiled[translation.source, translation.options]
            if isinstance(outcome, Error):
                self._blame(translation, outcome)
            else:
                launches.append(Launch(translation, outcome))
        return launches if len(launches) == len(translations) else None

    def launches(self) -> list[Launch]:
        fakes = {x: fake_value(x) for x in self._graph.nodes if "val" in x.meta}
        while (launches := self._attempt()) is None:
            for node, fake in fakes.items():
                node.meta["val"] = fake
        return launches


def _replace(graph: Graph, launches: list[Launch]) -> None:
    items: dict[Node, Node] = {}
    for launch in launches:
        region = launch.translation.region
        inputs = [items.get(node, node) for node in region.inputs]
        for node in region.results:
            if gradients.WANTED_STRIDES in node.meta:
                gradients.keep_strides(node)
        last = max(region.nodes)
        with graph.inserting_before(last.next):
            call = launch.add_node(inputs, last)
            outputs = [*region.results, *region.writes.values()]
            made = [
                graph.call_function(operator.getitem, (call, i))
                for i in range(len(outputs))
            ]
        for node, item in zip(outputs, made, strict=True):
            item.meta.update(node.meta)
            items[node] = item
        for input, item in zip(region.writes, made[len(region.results) :], strict=True):
            # No copy stands for the write of a donated input.
            for copy in list(filter(nodes.mutates, input.users)):
                copy.update_arg(1, item)
    for node, item in items.items():
        node.replace_all_uses_with(item)
    members = {node for launch in launches for node in launch.translation.region.nodes}
    for node in sorted(members, reverse=True):
        for unused in [
            x for x in node.users if x.target is operator.getitem and not x.users
        ]:
            graph.erase_node(unused)
        if not node.users:
            graph.erase_node(node)
    stable_topological_sort(graph)


def partition(
    graph: Graph,
    settings: Settings,
    devices: Collection[str],
    write_line: Callable[[str], object] | None,
) -> None:
    """Replaces the regions on `devices`, and reports each contraction."""
    # Each of these would count as a reader that only Inductor can run.
    remove_noop_ops(graph)
    remove_assert_ops(graph)
    layouts.remove_restrides(graph)
    for device in dict.fromkeys(filter(None, map(_device, graph.nodes))):
        if obstacle := find_obstacle(devices, device):
            launches = []
            reasons = {x: obstacle for x in graph.nodes if _device(x) == device}
        else:
            partitioner = _Partitioner(graph, device, settings)
            launches, reasons = partitioner.launches(), partitioner.reasons
            if _log.isEnabledFor(logging.DEBUG):
                for node, reason in reasons.items():
                    _log.debug("left %s: %s", report.name(node), reason)
        if write_line:
            for line in report.lines(graph, launches, reasons):
                write_line(line)
        _replace(graph, launches)
    layouts.flatten_argmax(graph)
    layouts.pin_exposed(graph)
