"""Workloads of 2-D convolutions and their gradients, with cuDNN as the peer."""

import math
from contextlib import AbstractContextManager

import torch

from tensorcore._ir import Geometry
from tensorcore._testing.sources import conv_source
from tensorcore.bench.cases.case import Contraction, Peers, UnsupportedError
from tensorcore.bench.workloads import Workload

# Each direction has an op, and the roles of its A, B and C: the image x, the filter w
# or the output y.
_DIRECTIONS = {
    "fprop": ("conv", "xwy"),
    "dgrad": ("conv_data_grad", "ywx"),
    "wgrad": ("conv_filter_grad", "yxw"),
}
_ORDERS = {"NHWC": ("channels_last", "ohwi"), "NCHW": ("channels_first", "oihw")}


class Conv(Contraction):
    def __init__(self, workload: Workload) -> None:
        n, h, w, c, k, r, s = (workload[field] for field in "nhwckrs")
        groups, pad = workload.get("groups", 1), (workload["pad"],) * 2
        self._op, self._roles = _DIRECTIONS[workload["direction"]]
        self._geometry = Geometry(
            (workload["stride"],) * 2,
            (1, 1),
            pad,
            pad,
            groups,
            *_ORDERS[workload["layout"]],
        )
        pixels = self._geometry.output_sizes((h, w), (r, s))
        if c % groups or k % groups or min(pixels) < 1:
            raise UnsupportedError("a filter that does not fit its image or its groups")
        if workload["dtype"] == "i8":
            raise UnsupportedError("conv on i8, for which PyTorch has no peer")
        shapes = {"x": (n, h, w, c), "w": (k, r, s, c // groups), "y": (n, *pixels, k)}
        # In both layouts, the filter's dimensions are in the same order as the image's.
        self._order = self._geometry.stored_order(is_filter=False)
        stored = [tuple(shapes[role][i] for i in self._order) for role in self._roles]
        multiply_adds = math.prod(shapes["y"]) * math.prod(shapes["w"][1:])
        super().__init__(workload, stored, multiply_adds / math.prod(stored[2]))

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        like = inputs[0].new_empty(self._shapes[2], dtype=torch.float64)
        return self.vendor(*(x.double() for x in inputs), like)

    def source(self, schedule: str = "") -> str:
        a, b, c = self._arrays()
        return conv_source(
            self._op, a, b, c, self._geometry, schedule, fusion=self._fusion()
        )

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        # PyTorch always indexes the channels second, whatever the memory layout.
        listed = [self._order.index(dim) for dim in (0, 3, 1, 2)]
        x, w, y = (arrays[self._roles.index(role)].permute(listed) for role in "xwy")
        g = self._geometry
        walk = g.strides, g.padding, g.dilations, False, (0, 0), g.groups
        wanted = [self._roles[2] == role for role in "xw"]
        result: torch.Tensor
        with self._cudnn():
            if any(wanted):
                result = torch.ops.aten.convolution_backward(
                    y, x, w, None, *walk, [*wanted, False]
                )[wanted.index(True)]
            else:
                result = torch.ops.aten.convolution(x, w, None, *walk)
        return result.permute([listed.index(dim) for dim in range(4)])

    def peers(self) -> Peers:
        return {"cudnn": lambda: [self.vendor]}

    def _cudnn(self) -> AbstractContextManager[None]:
        # With `benchmark_limit=0`, PyTorch times every plan that cuDNN has.
        flags: AbstractContextManager[None] = torch.backends.cudnn.flags(
            enabled=True,
            benchmark=True,
            benchmark_limit=0,
            allow_tf32=self._dtype == "tf32",
        )
        return flags
