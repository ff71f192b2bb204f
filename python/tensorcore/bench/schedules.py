"""The schedules that a sweep tries on a GEMM."""

import itertools
import math

from tensorcore import Error
from tensorcore.bench.workloads import Workload

# Roles, warps along M, and the tile's M.
_TEAMS = (
    ("cooperative", 4, 64),
    ("cooperative", 8, 128),
    ("cooperative", 12, 192),
    ("cooperative", 8, 256),
    ("ping_pong", 4, 64),
    ("ping_pong", 4, 128),
)
_WIDTHS = (16, 32, 48, 64, 96, 128, 160, 192, 224, 256)
_CLUSTERS = ((1, 1), (2, 1), (1, 2))
# Small tiles pay off only where larger ones would leave SMs idle.
_SMALL_AREA = 128 * 128
_MAX_WAVES_OF_SMALL_TILES = 4


def listed(workload: Workload) -> list[str]:
    """Takes the field "schedules" out of `workload`."""
    schedules = workload.pop("schedules", [])
    if isinstance(schedules, list) and all(isinstance(s, str) for s in schedules):
        return list(dict.fromkeys(schedules))
    raise Error(f"{workload['id']}: 'schedules' must be a list of strings")


def plausible(m: int, n: int, sm_count: int) -> list[str]:
    """Schedules worth timing. The compiler refuses those that do not fit."""
    schedules = []
    for (roles, warps, height), width, cluster in itertools.product(
        _TEAMS, _WIDTHS, _CLUSTERS
    ):
        rows, columns = math.ceil(m / height), math.ceil(n / width)
        mostly_empty = height > max(64, 2 * m - 1) or width > max(16, 2 * n - 1)
        too_many = (
            height * width < _SMALL_AREA
            and rows * columns > _MAX_WAVES_OF_SMALL_TILES * sm_count
            and min(rows, columns) > 1
        )
        if mostly_empty or too_many or rows < cluster[0] or columns < cluster[1]:
            continue
        schedules.append(
            f"tile = [{height}, {width}, 64], warps = [{warps}, 1], "
            f"roles = {roles}, cluster = {list(cluster)}"
        )
    return schedules
