"""Products of small integers, whose sums are exact in f32 in any order."""

import random
from dataclasses import dataclass

import numpy

import tensorcore
from tensorcore._source import Matrix, gemm_source, stored_shapes

LAYOUTS = ("NN", "NT", "TN", "TT")
CLUSTERS = ([1, 1], [2, 1], [1, 2], [4, 1])
RAGGED = ((17, 9, 33), (1, 128, 1), (129, 257, 65), (1, 1, 1), (300, 1, 70))
# N and the gap after it: rows that end, or also start, off a 16-byte boundary, and
# rows that do not.
GAPS = ((16, 8), (9, 15), (136, 1), (12, 12), (130, 2), (136, 24))


def align(elements):
    return -(-elements // 8) * 8


def integers(shape, seed=0):
    return numpy.random.default_rng(seed).integers(-3, 4, shape).astype("float32")


@dataclass(frozen=True)
class Product:
    m: int
    n: int
    k: int
    layout: str = "NT"
    dtype: str = "f16"
    result: str = "f32"
    schedule: str = ""
    # Elements between the rows of A and B, beyond what aligns them.
    operand_gap: int = 0
    result_gap: int = 0
    runs: int = 1
    chip: str = "sm_90a"

    def matrices(self):
        a, b, c = stored_shapes(self.m, self.n, self.k, self.layout)
        return [
            *(Matrix(*s, self.dtype, align(s[1]) + self.operand_gap) for s in (a, b)),
            Matrix(*c, self.result, self.n + self.result_gap),
        ]

    def source(self):
        return gemm_source(*self.matrices(), self.layout, self.schedule)

    def compile(self):
        return tensorcore.compile(self.source(), chip=self.chip)

    def operands(self):
        """A and B, as they are stored."""
        shapes = stored_shapes(self.m, self.n, self.k, self.layout)
        return [integers(shape, seed) for seed, shape in enumerate(shapes[:2])]

    def expected(self):
        """The result, rounded to its type and widened to f32."""
        a, b = (
            stored.T if letter == "T" else stored
            for stored, letter in zip(self.operands(), self.layout, strict=True)
        )
        exact = a @ b
        if self.result == "f16":
            return exact.astype("float16").astype("float32")
        if self.result == "bf16":
            bits = exact.view("uint32")
            return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view("float32")
        return exact


def capability(chip):
    return int(chip.removeprefix("sm_").removesuffix("a"))


def kinds(chip):
    """Pins that between them reach every kind of kernel for `chip`.

    This follows the PTX manual, so a kind that the compiler loses fails a test.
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


# For each instruction: grids of warps, then a warp's rows, its columns, and K.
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
    return Product(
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


def draw_legal(seed, chip, kind, tiles):
    """A random product with the pins `kind`, and one of `tiles` tiles to a side."""
    rng = random.Random(f"{seed} {chip} {kind}")
    for _ in range(500):
        product = _draw(rng, chip, kind, tiles)
        try:
            product.compile()
        except tensorcore.Error as error:
            if "does not fit" in str(error):
                continue
            error.add_note(str(product))
            raise
        return product
    raise AssertionError(f"{chip} accepted no schedule with {kind}")
