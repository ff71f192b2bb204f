"""The entry point that `torch.compile` finds under the name "tensorcore"."""

import functools
import hashlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor import config, list_mode_options
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.utils import get_donated_idxs

from tensorcore._error import Error
from tensorcore._files import LIBRARY, PACKAGE
from tensorcore._torch import layouts, memory
from tensorcore._torch.attention import masks, raising, training
from tensorcore._torch.gradients import Handover
from tensorcore._torch.importer import pooling
from tensorcore._torch.inductor import asserts, functions
from tensorcore._torch.inductor.functions import Options
from tensorcore._torch.partition import find_obstacle, partition
from tensorcore._torch.settings import Settings

# The options that both compilers have, in some release of PyTorch.
SHARED_OPTIONS = ("batch_invariant", "deterministic")


@functools.cache
def _fingerprint() -> str:
    """A key for PyTorch's caches, which changes with this package or the compiler."""
    digest = hashlib.sha256()
    for path in sorted([*PACKAGE.glob("_*.py"), *PACKAGE.glob("_*/**/*.py")]):
        digest.update(path.read_bytes())
    library = LIBRARY.stat()
    return f"{digest.hexdigest()} {library.st_size} {library.st_mtime_ns}"


@dataclass(frozen=True)
class _Pass(CustomGraphPass):
    """Our passes and the user's for one of Inductor's hooks, in running order."""

    passes: Sequence[Callable[[torch.fx.Graph], object]]
    # The cache key of the passes. None keeps a graph out of PyTorch's caches.
    key: object

    def __call__(self, graph: torch.fx.Graph) -> None:
        for run_pass in self.passes:
            run_pass(graph)

    def uuid(self) -> object:
        # A graph that overwrites its saved inputs cannot run again for `retain_graph`.
        return self.key and (self.key, get_donated_idxs())

    def __deepcopy__(self, memo: object) -> "_Pass":
        # Inductor copies its configuration, and `report` may fill the user's list.
        return self


def _hook(
    name: str, key: object, before: Sequence[Any] = (), after: Sequence[Any] = ()
) -> dict[str, _Pass]:
    """A config patch that puts our passes around the user's in the hook `name`."""
    configured = getattr(config, name) or ()
    passes = configured if isinstance(configured, list | tuple) else [configured]
    keys = [key, *(getattr(user_pass, "uuid", lambda: None)() for user_pass in passes)]
    return {name: _Pass([*before, *passes, *after], keys if all(keys) else None)}


def _pipeline_options(given: Mapping[str, Any]) -> Options:
    """Validates the options, as a bad one would silently leave every op to PyTorch."""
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


def _compile_graph(
    handover: Handover, module: torch.fx.GraphModule, inputs: Any, **options: Any
) -> Any:
    """Compiles a whole forward or backward graph. Our passes also see subgraphs."""
    if options.get("is_backward"):
        inputs = handover.apply(module.graph, inputs)
        memory.mark_training(module.graph, is_backward=True)
    elif not options.get("is_inference"):
        handover.ask()
        memory.mark_training(module.graph, is_backward=False)
    return compile_fx_inner(module, inputs, **options)


class Backend:
    """The back end. Only tests add "cpu" to `devices`, as the simulator is slow."""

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
        name: str | None = None,
    ) -> Any:
        """`name` is the label that later releases of `torch.compile` take."""
        given = {key.replace("-", "_"): x for key, x in (options or {}).items()}
        report = given.pop("report", None)
        if report is not None and not callable(report):
            raise Error("report is a function that takes a line, such as print")
        inductor_config = config.get_config_copy()
        # Our kernels take any size, so padding would only add copies.
        patches = {"shape_padding": False, "comprehensive_padding": False}
        patches |= list_mode_options(mode) if mode else {}
        patches |= {key: x for key, x in given.items() if key in inductor_config}
        pipeline = {key: True for key in SHARED_OPTIONS if inductor_config.get(key)}
        ours = given.keys() - (patches.keys() - SHARED_OPTIONS)
        pipeline |= {key: given[key] for key in ours}

        settings = Settings.current(_pipeline_options(pipeline))
        settings.guard()
        with config.patch(patches):
            obstacle = functools.partial(find_obstacle, self._devices)
            handover = Handover(module, inputs, obstacle)
            masks.hide_with_infinity(module, obstacle)
            raising.raise_attention(module, obstacle, tf32=settings.matmul_tf32)
            patches |= self._passes(settings, report, handover)
        label = {"compile_region_name": name} if name else {}
        inner = functools.partial(_compile_graph, handover)
        with pooling.keep_gradient_whole():
            return compile_fx(module, inputs, inner, patches, **label)

    def _passes(
        self,
        settings: Settings,
        report: Callable[[str], object] | None,
        handover: Handover,
    ) -> dict[str, Any]:
        """The patches of Inductor's configuration that add our passes."""
        launch = functools.partial(
            partition, settings=settings, devices=self._devices, write_line=report
        )
        version = _fingerprint()
        # A hit in PyTorch's caches would skip the pass, and so the report.
        key = (
            None
            if report
            else (version, repr(settings), sorted(self._devices), handover.key)
        )
        cacheable = {f"{raising.__name__}.{raising.attend.__name__}": version}
        obstacle = functools.partial(find_obstacle, self._devices)
        hide = functools.partial(raising.hide_softmaxes, obstacle=obstacle)
        train = functools.partial(training.replace_sdpa, obstacle=obstacle)
        joint, joint_key = (
            [masks.declare_causal, train, hide],
            (version, *self._devices),
        )
        reveal, last = (
            [raising.reveal_softmaxes],
            [layouts.pin_addressed, memory.recompute_first_activation, handover.choose],
        )
        trim = functools.partial(
            asserts.keep_only_if_needed, wanted=config.size_asserts
        )
        return {
            **_hook("joint_custom_pre_pass", joint_key, after=joint),
            **_hook("joint_custom_post_pass", version, before=reveal, after=last),
            **_hook("post_grad_custom_pre_pass", key, after=[launch]),
            **_hook("post_grad_custom_post_pass", version, after=[trim]),
            # The patch undoes what `trim` sets, once each graph has been compiled.
            "size_asserts": config.size_asserts,
            "unsafe_marked_cacheable_functions": (
                config.unsafe_marked_cacheable_functions | cacheable
            ),
        }

    def reset(self) -> None:
        """Drops Inductor's CUDA graphs. `torch.compiler.reset` calls this."""
        if torch.cuda.is_initialized():
            from torch._inductor.cudagraph_trees import reset_cudagraph_trees

            reset_cudagraph_trees()


backend = Backend()
