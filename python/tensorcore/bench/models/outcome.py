"""The outcome of one model's race, and its formatting."""

from dataclasses import dataclass, field
from typing import Any

from tensorcore.bench.harness.report import OURS, Outcome, log_error

EAGER = "eager"
# A kernel's name, its launches in one step, and their microseconds in all.
Kernel = tuple[str, int, float]

# Our error may be this many times the peer's.
_SLACK = 3
# No contender's error may be larger. A result of zeros has the error 1.
_MAX_ERROR = 0.5
_PRINTED_KERNELS = 8


@dataclass
class ModelOutcome(Outcome):
    """Each dictionary is by contender, except `left`. The log has the same fields."""

    errors: dict[str, float] = field(default_factory=dict)
    no_graph_us: dict[str, float] = field(default_factory=dict)
    no_guards_us: dict[str, float] = field(default_factory=dict)
    compile_s: dict[str, float] = field(default_factory=dict)
    peak_mib: dict[str, int] = field(default_factory=dict)
    launches: dict[str, int] = field(default_factory=dict)
    kernels: dict[str, list[Kernel]] = field(default_factory=dict)
    # Whether the times in `us` are those of CUDA graphs.
    graphs: bool = False
    # How often the back end's report gave each reason for leaving an op to Inductor.
    left: dict[str, int] = field(default_factory=dict)

    # Only the benchmark of decoding fills in the rest.
    step_bytes: int | None = None
    copy_gbps: float | None = None
    tokens_per_s: dict[str, float] = field(default_factory=dict)
    share_of_copy: dict[str, float] = field(default_factory=dict)
    # The number of replays of our graph whose bits were compared.
    replays: int | None = None

    def set_rates(self, tokens: int, step_bytes: int, copy_gbps: float) -> None:
        """Derives the rates from `us`, given what one step yields and must read."""
        self.step_bytes, self.copy_gbps = step_bytes, round(copy_gbps, 1)
        for name, us in self.us.items():
            self.tokens_per_s[name] = round(tokens / us * 1e6, 1)
            self.share_of_copy[name] = round(step_bytes / us / 1e3 / copy_gbps, 4)

    def judge(self, tolerance: float) -> None:
        """Voids the ratio if a contender is too far from eager PyTorch."""
        peers = [error for name, error in self.errors.items() if name != OURS]
        for name, error in self.errors.items():
            limit = _MAX_ERROR
            if name == OURS and peers:
                limit = min(limit, max(tolerance, _SLACK * peers[0]))
            if not error <= limit:
                self.void.append(f"{name} has the error {error:.1e}, over {limit:.1e}")

    def log_line(self) -> dict[str, Any]:
        line = {"id": self.id, "ratio": self.ratio()} | vars(self)
        line["errors"] = {name: log_error(x) for name, x in self.errors.items()}
        return {key: x for key, x in line.items() if x not in (None, [], {})}

    def __str__(self) -> str:
        verdict = f"ratio {ratio:.3f}" if (ratio := self.ratio()) else "no ratio"
        if self.void:
            verdict = f"void: {'; '.join(self.void)}"
        lines = [f"{self.id:22} {verdict}"]
        if self.step_bytes:
            lines.append(
                f"  a step must read {self.step_bytes / 1e9:.2f} GB, "
                f"and a copy moves {self.copy_gbps:.0f} GB/s"
            )
        figures: list[tuple[str, dict[str, Any]]] = [
            ("{:.0f} us", self.us),
            ("{:.0f} tokens/s", self.tokens_per_s),
            ("{:.1%} of a copy's bandwidth", self.share_of_copy),
            ("{:.0f} with no graph", self.no_graph_us if self.graphs else {}),
            ("{:.0f} with no guards", self.no_guards_us),
            ("{} launches", self.launches),
            ("{} MiB", self.peak_mib),
            ("compiled in {:.0f} s", self.compile_s),
            ("error {:.1e}", self.errors),
            ("{} replays compared", {OURS: self.replays} if self.replays else {}),
        ]
        for name in self.compile_s:
            cells = [text.format(by[name]) for text, by in figures if name in by]
            lines.append(f"  {name:12} {', '.join(cells)}")
            lines += [
                f"    {us:8.0f} us {count:4} x {kernel[:70]}"
                for kernel, count, us in self.kernels.get(name, [])[:_PRINTED_KERNELS]
            ]
        return "\n".join(lines)
