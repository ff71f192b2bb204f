"""A small GPT-2 learns under the back end as it does in eager, and reproducibly."""

import pytest

from tensorcore.tests.support import gpu
from tensorcore.tests.support.torch_compile import (  # noqa: F401
    DEVICE,
    TIME_OUT,
    Compiled,
    fresh_compiler,
    torch,
)

transformers = pytest.importorskip("transformers", reason="it is not installed")
pytestmark = [gpu.MARKS[0], TIME_OUT]

STEPS, BATCH, LENGTH, VOCABULARY = 200, 16, 64, 1001
# Loss curves are compared by their means over so many steps.
WINDOW = 10


def draw_batches():
    """Each sequence counts through 50 tokens, and one token in ten is noise.

    Tokens repeat within a batch, so rows of the embedding's gradient have many terms.
    """
    shape = STEPS, BATCH, LENGTH
    counts = torch.randint(50, (STEPS, BATCH, 1)) + torch.arange(LENGTH)
    noise = torch.randint(VOCABULARY, shape)
    return torch.where(torch.rand(shape) < 0.1, noise, counts % 50 * 20)


def train(dropout, *, compiles):
    """Returns the loss of each step, and the final parameters."""
    torch.compiler.reset()
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=LENGTH,
        n_embd=128,
        n_layer=2,
        n_head=2,
        resid_pdrop=dropout,
        embd_pdrop=dropout,
        attn_pdrop=dropout,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    model = transformers.GPT2LMHeadModel(config).train()
    # Without a name, transformers logs a warning, which would break the graph.
    model.loss_type = "ForCausalLM"
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

    def compute_loss(tokens):
        return model(input_ids=tokens, labels=tokens).loss

    run, losses = Compiled(compute_loss) if compiles else compute_loss, []
    for tokens in draw_batches():
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = run(tokens.clone())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    assert not compiles or "gemm" in run.ops
    return torch.stack(losses), dict(model.named_parameters())


def assert_same_bits(first, second):
    assert all(x.isfinite().all() for x in first.values())
    assert [name for name in first if not torch.equal(first[name], second[name])] == []


def test_the_loss_follows_eager_s_and_two_runs_give_the_same_bits():
    eager, _ = train(0.0, compiles=False)
    losses, parameters = train(0.0, compiles=True)
    torch.testing.assert_close(losses[:WINDOW], eager[:WINDOW], rtol=5e-3, atol=0)
    ours, theirs = (x.view(-1, WINDOW).mean(1) for x in (losses, eager))
    torch.testing.assert_close(ours, theirs, rtol=0.03, atol=0)
    assert_same_bits(parameters, train(0.0, compiles=True)[1])
    assert ours[-1] < ours[0] / 3


def test_two_runs_with_dropout_give_the_same_bits():
    assert_same_bits(*(train(0.1, compiles=True)[1] for _ in range(2)))
