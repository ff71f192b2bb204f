"""Training under DDP and FSDP2, on two ranks that talk through gloo.

Run as a script, this module is one rank.
"""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorcore.tests.support.processes import run
from tensorcore.tests.support.torch_compile import DEVICE, TIME_OUT, Compiled, torch

nn, distributed = torch.nn, torch.distributed
pytestmark = [
    TIME_OUT,
    pytest.mark.skipif(not distributed.is_available(), reason="there is no gloo"),
]

RANKS = 2


class _Layer(nn.Linear):
    """Dynamo starts no graph in PyTorch's own modules, so this one has its own code."""

    def forward(self, x):
        return nn.functional.gelu(x @ self.weight.T)


class _Model(nn.Sequential):
    def forward(self, x):
        return self[1](self[0](x))


def _train(model, compiled, whole, batches, rank):
    """Compares two steps on this rank's batch with eager steps on all the batches."""
    optimizers = [torch.optim.SGD(x.parameters(), 0.1) for x in (model, whole)]
    for x in batches:
        compiled(x[rank]).square().mean().backward()
        whole(x).square().mean().backward()
        for ours, eager in zip(model.parameters(), whole.parameters(), strict=True):
            gradient = getattr(ours.grad, "full_tensor", ours.grad.detach)()
            torch.testing.assert_close(gradient, eager.grad)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()


def _rank(rank, store):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    distributed.init_process_group(
        "gloo", f"file://{store}", rank=rank, world_size=RANKS
    )
    torch.manual_seed(0)
    layers = _Model(_Layer(8, 8, bias=False), _Layer(8, 8, bias=False))
    batches = torch.randn(2, RANKS, 6, 8)

    # Tiny buckets make Dynamo split the graph, so that communication can overlap.
    model, whole = (copy.deepcopy(layers).to(DEVICE) for _ in range(2))
    distributed._DEFAULT_FIRST_BUCKET_BYTES = 100
    wrapped = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1e-4)
    compiled = Compiled(wrapped, fullgraph=False)
    _train(model, compiled, whole, batches.to(DEVICE), rank)
    print("ddp", compiled.ops.count("gemm"), len(compiled.left))

    # Over gloo, FSDP2 shards only tensors in the host's memory.
    torch.compiler.reset()
    model, whole = (copy.deepcopy(layers) for _ in range(2))
    mesh = init_device_mesh("cpu", (RANKS,))
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    compiled = Compiled(model, fullgraph=False, devices=["cpu"])
    _train(model, compiled, whole, batches, rank)
    print("fsdp", compiled.ops.count("gemm"), len(compiled.left))
    distributed.destroy_process_group()


def test_ddp_and_fsdp2(tmp_path):
    def start(rank):
        arguments = "-m", __name__, str(rank), str(tmp_path / "store")
        return run(sys.executable, *arguments, GLOO_SOCKET_IFNAME="lo")

    with ThreadPoolExecutor(RANKS) as pool:
        for done in pool.map(start, range(RANKS)):
            # The first layer needs no gradient of its input.
            assert done.stdout == "ddp 5 0\nfsdp 5 0\n", done.stderr


if __name__ == "__main__":
    _rank(int(sys.argv[1]), sys.argv[2])
