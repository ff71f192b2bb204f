"""The outcome of a workload, and its formatting."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

OURS = "tensorcore"
TUNED = "tensorcore-tuned"


def log_error(error: float | None) -> float | None:
    """Returns None for an infinite error, because JSON has no infinity."""
    return error if error is not None and math.isfinite(error) else None


@dataclass
class Outcome:
    id: str
    group: str
    floor_us: float | None = None
    error: float | None = None
    us: dict[str, float] = field(default_factory=dict)
    unsupported: str | None = None
    # The peers that the command line kept from running.
    left_out: list[str] = field(default_factory=list)
    # The reasons why the times must not be compared.
    void: list[str] = field(default_factory=list)

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.us if name not in (OURS, TUNED)]
        return min(peers, key=self.us.__getitem__, default=None)

    def ratio(self, ours: str = OURS) -> float | None:
        """Returns the best peer's time divided by the time of `ours`."""
        if self.void or not self.best_peer or ours not in self.us:
            return None
        return self.us[self.best_peer] / self.us[ours]

    def log_line(self) -> dict[str, Any]:
        line: dict[str, Any] = {
            "id": self.id,
            "group": self.group,
            "floor_us": self.floor_us,
            "best_peer": self.best_peer,
            "error": log_error(self.error),
            "us": self.us,
            "ratio": self.ratio(),
        }
        if TUNED in self.us:
            line["tuned_ratio"] = self.ratio(TUNED)
        if self.unsupported:
            line["unsupported"] = self.unsupported
        if self.left_out:
            line["left_out"] = self.left_out
        if self.void:
            line["void"] = self.void
        return line

    def __str__(self) -> str:
        if self.unsupported:
            return f"{self.id:33} unsupported: {self.unsupported}"
        if self.void:
            return f"{self.id:33} void: {'; '.join(self.void)}"
        against = "no peer"
        if peer := self.best_peer:
            against = f"{peer:>14} {self.us[peer]:8.1f} us  ratio {self.ratio():.3f}"
        if tuned := self.ratio(TUNED):
            against += f", tuned {tuned:.3f}"
        return (
            f"{self.id:33} {self.us[OURS]:8.1f} us  {against}  "
            f"floor {self.floor_us:7.1f} us  error {self.error:.1e}{_without([self])}"
        )


def _without(outcomes: list[Outcome]) -> str:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.left_out)
    return f", without {', '.join(names)}" if names else ""


def _ratios(members: list[Outcome], ours: str) -> list[float]:
    return [ratio for outcome in members if (ratio := outcome.ratio(ours))]


def figure(name: str, members: list[Outcome]) -> str:
    """Formats the geometric mean of the ratios of `members`."""
    ratios = _ratios(members, OURS)
    if void := [outcome.id for outcome in members if outcome.void]:
        text = f"void, because of {', '.join(void)}"
    elif ratios:
        mean = statistics.geometric_mean(ratios)
        text = f"{mean:.3f} over {len(ratios)} of {len(members)} workloads"
        if tuned := _ratios(members, TUNED):
            text += f", and {statistics.geometric_mean(tuned):.3f} tuned"
    else:
        text = "no ratio" if _without(members) else "unsupported"
    return f"{name:14} {text}{_without(members)}"


def summarize(outcomes: list[Outcome]) -> list[str]:
    """Formats the geometric mean of each group."""
    return [
        figure(group, [outcome for outcome in outcomes if outcome.group == group])
        for group in dict.fromkeys(outcome.group for outcome in outcomes)
    ]


def ranking(records: list[dict[str, Any]], top: int) -> list[str]:
    """Formats a sweep's fastest records, the compiler's choice and any wrong ones."""
    right = [record for record in records if record["right"]]
    right.sort(key=lambda record: record["us"] / record["cublas_us"])
    return [
        f"  {rank:3}. {record['us']:8.1f} us "
        f"{record['cublas_us'] / record['us']:.3f} of cuBLAS  "
        f"{record['schedule'] or 'the choice of the compiler'}"
        for rank, record in enumerate(right, 1)
        if rank <= top or not record["schedule"]
    ] + [
        f"  WRONG, with error {record['error']}: '{record['schedule']}'"
        for record in records
        if not record["right"]
    ]
