"""Workloads of GEMMs and convolutions with epilogues, and their peers."""

import torch
from torch.nn import functional

from tensorcore.bench.cases.case import (
    Implementation,
    Peers,
    UnsupportedError,
    inductor,
)
from tensorcore.bench.cases.conv import Conv
from tensorcore.bench.cases.fused_sources import linear_source, residual_conv_source
from tensorcore.bench.cases.gemm import Gemm
from tensorcore.bench.peers import cublaslt
from tensorcore.bench.workloads import Workload


class Linear(Gemm):
    """The base class of fused linear layers. `_compute` is the layer in PyTorch."""

    def __init__(self, workload: Workload) -> None:
        self._kind: str = workload["epilogue"]
        wanted = ("i8",) if self._kind == "dequant" else ("f16", "bf16")
        if (
            workload["layout"] != "NT"
            or workload["dtype"] not in wanted
            or {"batch", "sparse", "scaling"} & set(workload)
        ):
            raise UnsupportedError(f"{self._kind} takes one NT gemm of {wanted[-1]}")
        super().__init__(workload)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self._compute(*(x.double() for x in inputs))

    def source(self, schedule: str = "", *, dynamic_m: bool = False) -> str:
        return linear_source(self._kind, *self._sizes, self._dtype, schedule)

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        return self._compute(*arrays[:-1])

    def _inductor(self) -> list[Implementation]:
        return inductor(self._compute)

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class BiasedLinear(Linear):
    """A linear layer with a bias, followed by a GELU or a residual."""

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        a, b = super().new_inputs()
        shapes = [self._shapes[2][1:], self._shapes[2]]
        extras = (a.new_empty(shape).normal_() for shape in shapes)
        return (a, b, next(extras)) if self._kind == "bias_gelu" else (a, b, *extras)

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        if self._kind != "bias_gelu":
            return super().vendor(*arrays)
        a, b, bias, _ = arrays
        return torch._addmm_activation(bias, a, b.mT, use_gelu=True)

    def peers(self) -> Peers:
        return {
            "eager": lambda: [self.vendor],
            "cublaslt-tuned": self._cublaslt,
            "inductor": self._inductor,
        }

    def _cublaslt(self) -> list[Implementation]:
        matmul = cublaslt.Matmul(self._shapes, self._dtype, self._layout)
        matmul.add_bias(self.new_inputs()[2], gelu=self._kind == "bias_gelu")
        return matmul.algorithms()

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        a, b, bias, *residual = inputs
        y = torch.addmm(bias, a, b.mT)
        return y + residual[0] if residual else functional.gelu(y, approximate="tanh")


class GatedLinear(Linear):
    """A SwiGLU layer. B has N rows of gate weights, and then N rows of up weights."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self._shapes[1] = 2 * workload["n"], workload["k"]
        self.arithmetic_us *= 2
        # Both halves are rounded before they are combined.
        self.tolerance *= 2

    def peers(self) -> Peers:
        return {"eager": lambda: [self.vendor], "inductor": self._inductor}

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        gate, up = (inputs[0] @ inputs[1].mT).chunk(2, -1)
        return functional.silu(gate) * up


class ResidualConv(Conv):
    def __init__(self, workload: Workload) -> None:
        wanted = {"direction": "fprop", "layout": "NHWC"}
        if not wanted.items() <= workload.items() or "16" not in workload["dtype"]:
            raise UnsupportedError("the peer fuses only a forward, 16-bit NHWC conv")
        super().__init__(workload)

    def new_inputs(self) -> tuple[torch.Tensor, ...]:
        x, w = super().new_inputs()
        shapes = self._shapes[2][-1:], self._shapes[2]
        return x, w, *(x.new_empty(shape).normal_() for shape in shapes)

    def reference(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self._compute(*(x.double() for x in inputs))

    def source(self, schedule: str = "") -> str:
        return residual_conv_source(self._shapes, self._dtype, self._geometry, schedule)

    def vendor(self, *arrays: torch.Tensor) -> torch.Tensor:
        x, w, residual = (arrays[index].permute(0, 3, 1, 2) for index in (0, 1, 3))
        g = self._geometry
        with self._cudnn():
            y = torch.cudnn_convolution_add_relu(
                x, w, residual, 1.0, arrays[2], g.strides, g.padding, (1, 1), g.groups
            )
        return y.permute(0, 2, 3, 1)

    def peers(self) -> Peers:
        return super().peers() | {"inductor": lambda: inductor(self._compute)}

    def _compute(self, *inputs: torch.Tensor) -> torch.Tensor:
        x, w, residual = (inputs[index].permute(0, 3, 1, 2) for index in (0, 1, 3))
        g = self._geometry
        y = functional.conv2d(x, w, inputs[2], g.strides, g.padding, 1, g.groups)
        return functional.relu(y + residual).permute(0, 2, 3, 1)
