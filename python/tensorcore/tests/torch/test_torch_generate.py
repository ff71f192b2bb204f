"""The example that generates text, on a tiny Llama with random weights."""

import re
import runpy
import sys
from unittest import mock

import pytest

import tensorcore
from tensorcore._files import PACKAGE
from tensorcore.tests.support.torch_compile import DEVICE, TIME_OUT, torch

transformers = pytest.importorskip("transformers", reason="it is not installed")
pytestmark = TIME_OUT

import tokenizers  # noqa: E402

from tensorcore._torch.backend import backend  # noqa: E402

# The name of each token is its number.
WORDS = {str(token): token for token in range(64)}
# After this prompt, the best logit always leads by far more than a rounding.
PROMPT, COUNT = [5, 17, 32], 8


@pytest.fixture
def tokenizer():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(WORDS))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        vocab_size=len(WORDS),
        # With smaller weights, a token would hardly depend on the cache.
        initializer_range=0.2,
        eos_token_id=None,
    )
    return transformers.LlamaForCausalLM(config).to(DEVICE, torch.float16).eval()


def _run_example(*arguments):
    torch.compiler.reset()
    with (
        mock.patch.object(sys, "argv", ["generate.py", *map(str, arguments)]),
        # On a CPU, transformers would not compile, and we would not simulate.
        mock.patch.object(transformers.CompileConfig, "_compile_all_devices", True),
        mock.patch.object(backend, "_devices", (DEVICE,)),
        torch._dynamo.config.patch(error_on_recompile=True),
    ):
        runpy.run_path(str(PACKAGE / "examples" / "generate.py"), run_name="__main__")


@torch.no_grad()
def _eager_tokens(model, prompt):
    """Decodes greedily, with no cache."""
    tokens = list(prompt)
    for _ in range(COUNT):
        logits = model(torch.tensor([tokens], device=DEVICE), use_cache=False).logits
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("chats", [False, True])
def test_the_example_prints_eagers_tokens(model, tokenizer, chats, tmp_path, capsys):
    expected = _eager_tokens(model, [1, *PROMPT, 2] if chats else PROMPT)
    assert len(set(expected)) > COUNT // 2
    if chats:
        tokenizer.chat_template = (
            "1 {{ messages[0].content }}{% if add_generation_prompt %} 2{% endif %}"
        )
        # This model also ends its text early.
        model.generation_config.eos_token_id = end = expected[-3]
        expected = expected[: expected.index(end) + 1]
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    before = tensorcore.totals()["calls"]
    prompt = " ".join(map(str, PROMPT))
    _run_example("--model", tmp_path, "--prompt", prompt, "--tokens", COUNT)
    text, _, figures = capsys.readouterr().out.splitlines()
    assert list(map(int, text.split())) == expected
    assert re.match(rf"{len(expected)} tokens at [\d.]+ tokens/s", figures)
    # The prefill gives the first token of both runs. A CUDA graph's replay is no call.
    calls = tensorcore.totals()["calls"] - before
    assert calls > 0
    assert DEVICE == "cuda" or calls == 2 * (len(expected) - 1)


@pytest.mark.parametrize("argument", ["--tokens=0", "--prompt="])
def test_the_example_refuses_to_generate_nothing(argument, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        _run_example("--model", tmp_path, argument)
    assert "--tokens must be positive" in capsys.readouterr().err
