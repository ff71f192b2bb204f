"""A stock model with pretrained weights, which the test downloads once."""

import pytest

import tensorcore
from tensorcore.tests.support.torch_compile import DEVICE, TIME_OUT, Compiled, torch

transformers = pytest.importorskip("transformers", reason="it is not installed")
pytestmark = TIME_OUT

NAME = "distilbert/distilgpt2"


def _greedy_tokens(model, forward, prompt, count):
    """Fills a static cache eagerly, and decodes through `forward`."""
    cache = transformers.StaticCache(config=model.config, max_cache_len=16)
    model(prompt[:, :-1], past_key_values=cache)
    tokens = [prompt.new_tensor([[prompt[0, -1]]])]
    for _ in range(count):
        tokens.append(forward(tokens[-1], past_key_values=cache).logits.argmax(-1))
    return torch.cat(tokens[1:], 1)[0].tolist()


@torch.no_grad()
def test_distilgpt2_gets_eagers_greedy_tokens():
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(NAME, dtype=torch.float16).to(DEVICE).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    prompt = tokenizer("One, two, three,", return_tensors="pt").input_ids.to(DEVICE)
    # The simulator takes seconds for each token.
    count = 8 if DEVICE == "cuda" else 3
    compiled, calls = Compiled(model), tensorcore.totals()["calls"]
    got = _greedy_tokens(model, compiled, prompt, count)
    assert got == _greedy_tokens(model, model, prompt, count)
    assert tokenizer.decode(got).startswith(" four, five")
    assert (compiled.ops.count("attention"), compiled.left) == (6, [])
    assert tensorcore.totals()["calls"] == calls + count
