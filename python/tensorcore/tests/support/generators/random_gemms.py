"""Seeded random GEMMs, with random pinned schedules."""

import itertools
import random
import re
from dataclasses import replace

import tensorcore
from tensorcore.tests.support.calls import capability
from tensorcore.tests.support.generators.gemms import LAYOUTS, Gemm, align

CLUSTERS = ([1, 1], [2, 1], [1, 2], [4, 1])


def kinds(chip):
    """Returns pins that together reach every kind of kernel for `chip`.

    The list follows the PTX manual, so a test fails if the compiler loses a kind.
    """
    if chip == "sm_90a":
        return [
            {"instruction": "wgmma", "roles": roles, "cluster": cluster, "store": store}
            for roles in ("cooperative", "ping_pong")
            for cluster in CLUSTERS
            for store in ("tma", "plain")
        ]
    number = capability(chip)
    loads = ["plain", "async"] if number >= 80 else ["plain"]
    copies = [{"load": load, "store": "plain"} for load in loads]
    if number >= 90:
        copies.append({"load": "async", "store": "tma"})
    found = [{"instruction": "fma"} | pins for pins in copies]
    if number >= 90:
        copies += [{"load": "tma", "store": store} for store in ("tma", "plain")]
    if number in (90, 100):
        copies += [{"load": "tma", "cluster": cluster} for cluster in CLUSTERS[1:]]
    if number >= 75:
        found += [{"instruction": "mma_sync"} | pins for pins in copies]
    return found


# Each instruction has choices of warp grid, of a warp's rows and columns, and of
# k-tile.
_TILES = {
    "wgmma": (
        [[4, 1], [4, 1], [8, 1], [4, 2], [12, 1], [8, 2]],
        [16, 32],
        [8, 16, 24, 32, 48, 64, 96, 128, 176, 192, 256],
        [16, 32, 64, 64, 128],
    ),
    "mma_sync": (
        [[1, 1], [2, 2], [2, 2], [4, 1], [1, 4], [2, 4], [4, 2], [3, 1]],
        [16, 32, 48, 64],
        [8, 16, 24, 32, 64],
        [8, 16, 32, 48, 64, 128],
    ),
    "fma": ([[1, 1], [2, 2], [4, 1], [1, 4]], [16, 32], [8, 16, 24], [8, 16, 32]),
}


def _draw(rng, chip, kind, tiles):
    warps, rows, columns, depth = map(rng.choice, _TILES[kind["instruction"]])
    tile = [warps[0] * rows, warps[1] * columns, depth]
    optional = {
        "stages": rng.randint(2, 7),
        "raster": rng.choice([1, 2, 3, 8]),
        "swizzles": [rng.choice([16, 32, 64, 128]) for _ in "abc"],
    }
    pins = {name: value for name, value in optional.items() if rng.random() < 0.6}
    pins |= kind | {"tile": tile, "warps": warps}
    # The last tiles are ragged.
    m, n = (side * rng.choice(tiles) - rng.randrange(side) for side in tile[:2])
    has_bf16 = kind["instruction"] == "fma" or capability(chip) >= 80
    return Gemm(
        m=m,
        n=align(n) if rng.random() < 0.6 else n,
        k=rng.randint(1, 9 * depth),
        layout=rng.choice(LAYOUTS),
        dtype=rng.choice(["f16", "bf16"]) if has_bf16 else "f16",
        result=rng.choice(["f16", "bf16", "f32"]),
        schedule=", ".join(f"{name} = {value}" for name, value in pins.items()),
        operand_gap=rng.choice([0, 8]),
        result_gap=rng.choice([0, 0, 8, 3]),
        chip=chip,
    )


def draw_reducer(rng, *others):
    return f"reducer = {rng.choice(['kernel', 'last_block', *others])}"


def complicate(rng, gemm):
    """Adds random features to a GEMM: batches, groups, splits, strides, epilogues."""
    changes = {"dynamic": rng.choice(["", "", "m", "mnkb", "mnkbs"])}
    pins = [gemm.schedule] if gemm.schedule else []
    if rng.random() < 0.4:
        pins.append("swap = true")
        changes |= {"m": gemm.n, "n": gemm.m}
    m = changes.get("m", gemm.m)
    if rng.random() < 0.25:
        ends = sorted(rng.randint(0, m) for _ in range(rng.randint(1, 5)))
        sizes = [end - start for start, end in itertools.pairwise([0, *ends])]
        sizes.insert(rng.randint(0, len(sizes)), rng.choice([0, 0, 0, m - ends[-1]]))
        changes |= {"groups": tuple(sizes), "layout": "N" + gemm.layout[1]}
    else:
        changes["batches"] = rng.choice(
            [((), ())] * 4 + [((2,), (2,)), ((3,), ()), ((), (2,)), ((2, 1), (2,))]
        )
        pins += rng.choice(
            [
                [],
                [f"split_k = {rng.randint(2, 5)}", draw_reducer(rng, "cluster")],
                [f"stream_k = {rng.randint(2, 7)}", draw_reducer(rng)],
            ]
        )
    if rng.random() < 0.4:
        changes["operand_gap"] = rng.choice([0, 1, 4])
        changes["offsets"] = tuple(rng.choice([0, 1, 4]) for _ in "abc")
    if rng.random() < 0.2:
        changes["steps"] = tuple(rng.choice([1, 1, 2, -1]) for _ in "abc")
    if rng.random() < 0.4:
        changes["alpha"] = rng.choice([None, 0, 0.5, -2])
        changes["beta"] = rng.choice([None, 0, 1, -0.25])
        changes["scalars_at_run_time"] = rng.random() < 0.5
    changes["bias_and_relu"] = rng.random() < 0.3
    return replace(gemm, schedule=", ".join(pins), **changes)


def fits(drawn):
    """Returns whether the compiler accepts the case's pins. Other errors are raised."""
    try:
        drawn.compile()
    except tensorcore.Error as error:
        if re.search(
            "(does not|no schedule) fit|has no (wgmma|mma_sync|fma) ", str(error)
        ):
            return False
        error.add_note(str(drawn))
        raise
    return True


def draw_legal(seed, chip, kind, tiles, general=False):
    """Draws a GEMM with the pins `kind`. `tiles` are the choices of tiles per side."""
    rng = random.Random(f"{seed} {chip} {kind}")
    for _ in range(500):
        gemm = _draw(rng, chip, kind, tiles)
        if general:
            gemm = complicate(rng, gemm)
        if fits(gemm):
            return gemm
    raise AssertionError(f"{chip} accepted no schedule with {kind}")
