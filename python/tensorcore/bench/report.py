"""The outcome of a workload, and how it is shown."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

OURS = "tensorcore"


def log_error(error: float | None) -> float | None:
    """JSON has no infinity."""
    return error if error is not None and math.isfinite(error) else None


@dataclass
class Outcome:
    id: str
    group: str
    floor_us: float | None = None
    error: float | None = None
    us: dict[str, float] = field(default_factory=dict)
    unsupported: str | None = None
    # Why the times may not be compared.
    void: list[str] = field(default_factory=list)

    @property
    def best_peer(self) -> str:
        return min((name for name in self.us if name != OURS), key=self.us.__getitem__)

    @property
    def ratio(self) -> float | None:
        """The best peer's time over ours."""
        if self.unsupported or self.void:
            return None
        return self.us[self.best_peer] / self.us[OURS]

    def log_line(self) -> dict[str, Any]:
        line: dict[str, Any] = {
            "id": self.id,
            "group": self.group,
            "floor_us": self.floor_us,
            "error": log_error(self.error),
            "us": self.us,
            "ratio": self.ratio,
        }
        if self.unsupported:
            line["unsupported"] = self.unsupported
        if self.void:
            line["void"] = self.void
        return line

    def __str__(self) -> str:
        if self.unsupported:
            return f"{self.id:33} unsupported: {self.unsupported}"
        if self.void:
            return f"{self.id:33} void: {'; '.join(self.void)}"
        return (
            f"{self.id:33} {self.us[OURS]:8.1f} us  {self.best_peer:>14} "
            f"{self.us[self.best_peer]:8.1f} us  ratio {self.ratio:.3f}  "
            f"floor {self.floor_us:7.1f} us  error {self.error:.1e}"
        )


def summarise(outcomes: list[Outcome]) -> list[str]:
    """For each group, the geometric mean of its ratios."""
    lines = []
    for group in dict.fromkeys(outcome.group for outcome in outcomes):
        members = [outcome for outcome in outcomes if outcome.group == group]
        ratios = [outcome.ratio for outcome in members if outcome.ratio is not None]
        if void := [outcome.id for outcome in members if outcome.void]:
            figure = f"void, because of {', '.join(void)}"
        elif ratios:
            mean = statistics.geometric_mean(ratios)
            figure = f"{mean:.3f} over {len(ratios)} of {len(members)} workloads"
        else:
            figure = "unsupported"
        lines.append(f"{group:14} {figure}")
    return lines
