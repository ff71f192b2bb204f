"""Pinned schedules: every legal one must give the same result."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorcore
from tensorcore.tests.exact import LAYOUTS, Product, faults
from tensorcore.tests.gpu import MARKS

pytestmark = MARKS

ROLES = ("cooperative", "ping_pong")
CLUSTERS = ([1, 1], [2, 1], [1, 2], [2, 2])


@pytest.mark.parametrize("roles", ROLES)
def test_k_near_the_length_of_the_ring(roles):
    schedule = f"tile = [128, 128, 64], stages = 4, roles = {roles}"
    lengths = (1, 64, 65, 192, 193, 255, 256, 257, 320, 512, 513)
    repeated = [Product(136, 72, k, schedule=schedule, runs=100) for k in lengths]
    # With several tiles for each block, a tile starts in the middle of the ring.
    tall = [Product(128 * 420, 8, k, schedule=schedule, runs=3) for k in (64, 192, 257)]
    report = faults(repeated + tall)
    assert not report, report


def test_tile_n_is_8_modulo_16():
    report = faults(
        Product(150, 300, 136, layout, "f16", result, f"tile = [128, {n}, 64]")
        for n in (8, 24, 72, 136, 248)
        for layout, result in [("NT", "f16"), ("NN", "f32")]
    )
    assert not report, report


def draw(rng, roles, cluster):
    warps = rng.choice([[4, 1], [4, 1], [8, 1], [4, 2], [12, 1], [8, 2]])
    tile = [
        warps[0] * 16 * rng.choice([1, 2]),
        warps[1] * rng.choice([8, 16, 24, 32, 48, 64, 96, 128, 176, 192, 256]),
        rng.choice([16, 32, 64, 64, 128]),
    ]
    pins = {"tile": tile, "warps": warps, "roles": roles, "cluster": cluster}
    optional = {
        "stages": rng.randint(2, 7),
        "raster": rng.choice([1, 2, 3, 8]),
        "store": rng.choice(["tma", "plain"]),
        "swizzles": [rng.choice([16, 32, 64, 128]) for _ in "abc"],
    }
    pins |= {name: value for name, value in optional.items() if rng.random() < 0.6}
    # A few tiles, or enough that blocks take several. The last ones are ragged.
    most = rng.choice([3, 22])
    m, n = (
        side * rng.randint(most - 2, most) - rng.randrange(side) for side in tile[:2]
    )
    return Product(
        m=m,
        n=-(-n // 8) * 8 if rng.random() < 0.7 else n,
        k=rng.randint(1, 9 * tile[2]),
        layout=rng.choice(LAYOUTS),
        dtype=rng.choice(["f16", "bf16"]),
        result=rng.choice(["f16", "bf16", "f32"]),
        schedule=", ".join(f"{name} = {value}" for name, value in pins.items()),
        operand_gap=rng.choice([0, 8]),
        result_gap=rng.choice([0, 0, 8, 3]),
    )


def draw_legal(seed, roles, cluster):
    rng = random.Random(f"{seed} {roles} {cluster}")
    for _ in range(500):
        product = draw(rng, roles, cluster)
        try:
            product.compile()
        except tensorcore.Error as error:
            if "does not fit" in str(error):
                continue
            error.add_note(str(product))
            raise
        return product
    pytest.fail(f"no {roles} schedule with cluster {cluster} was accepted")


@pytest.mark.parametrize("roles", ROLES)
def test_random_schedules(roles):
    with ThreadPoolExecutor() as pool:
        drawn = [
            pool.submit(draw_legal, seed, roles, cluster)
            for cluster in CLUSTERS
            for seed in range(6)
        ]
    report = faults(product.result() for product in drawn)
    assert not report, report
