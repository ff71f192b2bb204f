"""Derives the pipeline's options from the user's and PyTorch's settings."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch._dynamo.guards import install_guard
from torch._dynamo.source import GlobalStateSource

from tensorcore._torch.inductor.functions import Options


def _cudnn() -> tuple[bool, bool]:
    """Whether convolutions may use TF32, and whether they must be deterministic."""
    # The properties of `torch.backends` are too slow for a guard.
    precision = torch._C._get_fp32_precision_getter("cuda", "conv")
    return precision == "tf32", torch._C._get_cudnn_deterministic()


@dataclass(frozen=True)
class Settings:
    """A snapshot from tracing time, since the backward graph is compiled later."""

    given: Options
    matmul_tf32: bool
    deterministic: bool
    cudnn: tuple[bool, bool]

    @classmethod
    def current(cls, given: Options) -> Self:
        return cls(
            given,
            torch.backends.cuda.matmul.fp32_precision == "tf32",
            torch.are_deterministic_algorithms_enabled(),
            _cudnn(),
        )

    def guard(self) -> None:
        """Adds a guard on cuDNN's settings. Dynamo already guards the others."""

        def add(builder: Any, _: object) -> None:
            builder.guard_manager.root.add_lambda_guard(
                lambda _: _cudnn() == self.cudnn,
                ["torch.backends.cudnn's TF32 and determinism are unchanged"],
                None,
            )

        # There is no frame to guard if something else traced the graph.
        if torch._guards.TracingContext.try_get():
            install_guard(GlobalStateSource().make_guard(add))

    def precision(
        self, dtype: str, *, is_convolution: bool = False, fast: bool = False
    ) -> str | None:
        """The attribute for one op. `fast` says that it asks for `precision=fast`."""
        if not {"preset", "precision"}.isdisjoint(dict(self.given)):
            return None
        tf32 = dtype == "f32" and (
            self.cudnn[0] if is_convolution else self.matmul_tf32
        )
        mode = "fast" if fast else "medium" if tf32 else None
        return mode and f"#tensorcore.precision<{mode}>"

    def options(self, device: torch.device, *, convolves: bool) -> Options:
        """The options for one region."""
        options = dict(self.given)
        if self.deterministic or (convolves and self.cudnn[1]):
            options.setdefault("deterministic", True)
        if device.type == "cuda" and device.index:
            options.setdefault("device", str(device))
        return tuple(sorted(options.items()))
