"""Leaves out Inductor's checks of sizes and strides where our runtime repeats them.

Inductor checks each input by a call from Python. For a decoding step, that takes as
long as all of our runtime's work.
"""

import operator

from torch._inductor import config
from torch.fx import Graph, Node

from tensorcore._torch.graph import nodes


def _is_output_of_launch(node: Node) -> bool:
    owner = nodes.owner(node)
    return owner.target is operator.getitem and nodes.is_launch(owner.args[0])


def _needs_no_assert(node: Node) -> bool:
    if nodes.is_launch(node):
        # The view that reorders an input would hide the input's own layout.
        layouts = node.target.launch.translation.inputs
        return all(x.is_stored_as_given for x in layouts)
    if node.target is nodes.aten.copy_.default:
        return _is_output_of_launch(node.args[1])
    return node.op != "call_function" or _is_output_of_launch(node)


def keep_only_if_needed(graph: Graph, wanted: bool) -> None:
    """Turns `size_asserts` off if only our functions read the graph's inputs.

    The pass runs on subgraphs first, so the outermost graph has the last word.
    """
    config.size_asserts = wanted and not all(map(_needs_no_assert, graph.nodes))
