"""A linear layer whose input features are split between two ranks.

Each rank multiplies its share, and an all-reduce adds the shares. It runs on two GPUs,
on one, or with none in the simulator: python tensor_parallel.py
"""

import os
import tempfile

import torch
import torch.distributed as dist

import tensorcore

RANKS = 2
ROWS, FEATURES_IN, FEATURES_OUT = 16, 128, 32


def row_parallel_linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """`x` and `weight` are this rank's columns. Every rank gets the whole result."""
    # The shares stay in f32, so that the sum is rounded once.
    share = tensorcore.linear(x, weight, out_dtype=torch.float32)
    dist.all_reduce(share)
    return (share + bias).to(x.dtype)


def run_rank(rank: int, folder: str) -> None:
    store = dist.FileStore(f"{folder}/store", RANKS)
    # With a GPU for each rank, use "nccl".
    dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS)
    gpus = torch.cuda.device_count()
    device = f"cuda:{rank % gpus}" if gpus else "cpu"

    torch.manual_seed(0)
    shapes = (ROWS, FEATURES_IN), (FEATURES_OUT, FEATURES_IN), (FEATURES_OUT,)
    x, weight, bias = (torch.randn(shape).to(device, torch.float16) for shape in shapes)
    own_x, own_weight = (whole.chunk(RANKS, dim=1)[rank] for whole in (x, weight))

    # Ranks share the cache on disk: what the first has compiled, the others find.
    if rank == 0:
        tensorcore.linear(own_x, own_weight, out_dtype=torch.float32)
    dist.barrier()

    y = row_parallel_linear(own_x, own_weight, bias)
    exact = torch.nn.functional.linear(x.double(), weight.double(), bias.double())
    torch.testing.assert_close(y, exact.half(), rtol=1e-3, atol=1e-3)
    compiles = tensorcore.totals()["compiles"]
    print(f"rank {rank} on {device} is right; compiles: {compiles}\n", end="")
    dist.destroy_process_group()


if __name__ == "__main__":
    # Both ranks are on this machine.
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (folder,), RANKS)
