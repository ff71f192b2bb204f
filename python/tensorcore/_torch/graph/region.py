"""A part of a graph that becomes one function."""

from dataclasses import dataclass, field

import torch
from torch.fx import Node


@dataclass(eq=False)
class Region:
    device: torch.device
    # The nodes that it computes, operands first. Other regions and Inductor may
    # compute the cheap ones too.
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    # The nodes that others read from it.
    results: list[Node] = field(default_factory=list)
    # Maps each input that it overwrites to the node that it stores there.
    writes: dict[Node, Node] = field(default_factory=dict)
