"""The entry point that `torch.compile` finds under the name "tensorcore"."""

import functools
import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, list_mode_options
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass

from tensorcore._error import Error
from tensorcore._files import LIBRARY
from tensorcore._torch import functions
from tensorcore._torch.functions import Options
from tensorcore._torch.partition import partition
from tensorcore._torch.settings import Settings

_HOOK = "post_grad_custom_pre_pass"


@functools.cache
def _build() -> str:
    """Changes with this code, and with the compiler, which decides what is refused."""
    digest = hashlib.sha256()
    here = Path(__file__).parent
    for path in sorted([*here.glob("*.py"), *here.parent.glob("*.py")]):
        digest.update(path.read_bytes())
    library = LIBRARY.stat()
    return f"{digest.hexdigest()} {library.st_size} {library.st_mtime_ns}"


@dataclass(frozen=True)
class _Pass(CustomGraphPass):
    settings: Settings
    devices: Collection[str]
    report: Callable[[str], object] | None
    # The user's own pass in the same place.
    earlier: Any

    def __call__(self, graph: torch.fx.Graph) -> None:
        if self.earlier:
            self.earlier(graph)
        partition(graph, self.settings, self.devices, self.report or (lambda _: None))

    def uuid(self) -> object:
        """Part of the key of PyTorch's caches. None keeps a graph out of them."""
        earlier = getattr(self.earlier, "uuid", lambda: None)()
        # A hit would skip the pass, and so the report.
        if self.report or (self.earlier and not earlier):
            return None
        return _build(), repr(self.settings), sorted(self.devices), earlier

    def __deepcopy__(self, memo: object) -> "_Pass":
        # Inductor copies its configuration, and `report` may fill the user's list.
        return self


def _pipeline_options(given: Mapping[str, Any]) -> Options:
    """Raises for a wrong one, which would otherwise leave every op to PyTorch."""
    if given.get("fp8_history"):
        raise Error("fp8_history needs an argument that a PyTorch model does not pass")
    options = tuple(
        (name, os.fspath(x) if isinstance(x, os.PathLike) else x)
        for name, x in sorted(given.items())
        if x is not None
    )
    for name, x in options:
        if type(x) not in (bool, int, float, str) or name in ("entry", "progress"):
            raise Error(f"{name}={x!r} is no option of the pipeline or of Inductor")
    if options:
        functions.untuned("func.func @nothing() { return }", options)
    return options


class Backend:
    """Only the tests take other `devices`: the simulator is far slower than PyTorch."""

    __name__ = "tensorcore"

    def __init__(self, devices: Collection[str] = ("cuda",)) -> None:
        self._devices = devices

    def __call__(
        self,
        module: torch.fx.GraphModule,
        inputs: list[Any],
        *,
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        given = {name.replace("-", "_"): x for name, x in (options or {}).items()}
        report = given.pop("report", None)
        if report is not None and not callable(report):
            raise Error("report is a function that takes a line, such as print")
        inductors = config.get_config_copy()
        # Our kernels take any size, so padding would only add copies.
        patches = {"shape_padding": False} | (list_mode_options(mode) if mode else {})
        patches |= {name: x for name, x in given.items() if name in inductors}
        # Both compilers have this one.
        ours = {
            n: x for n, x in given.items() if n == "deterministic" or n not in patches
        }

        settings = Settings.current(_pipeline_options(ours))
        settings.guard()
        earlier = patches.get(_HOOK, getattr(config, _HOOK))
        patches[_HOOK] = _Pass(settings, self._devices, report, earlier)
        return compile_fx(module, inputs, config_patches=patches)

    def reset(self) -> None:
        """`torch.compiler.reset` calls it."""
        if torch.cuda.is_initialized():
            from torch._inductor.cudagraph_trees import reset_cudagraph_trees

            reset_cudagraph_trees()


backend = Backend()
