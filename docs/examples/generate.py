"""Generates text with a model from Hugging Face, through the tensorcore back end.

transformers reads the prompt into a static cache, and compiles the decoding step once.
Without a GPU it warns, and runs that step eagerly.

    python generate.py --prompt "What is a GEMM?" --tokens 100
"""

import argparse
import time

import torch
import transformers


def encode(
    tokenizer: transformers.PreTrainedTokenizerBase, prompt: str
) -> transformers.BatchEncoding:
    """A chat model gets the prompt as a user's message, and any other continues it."""
    if not tokenizer.chat_template:
        return tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_tensors="pt"
    )


def generate(
    model: transformers.PreTrainedModel, inputs: transformers.BatchEncoding, count: int
) -> list[int]:
    """Returns `count` greedy tokens, or fewer if the end-of-text token comes first."""
    output = model.generate(
        **inputs,
        max_new_tokens=count,
        do_sample=False,
        # The cache keeps its size, so every step has the same shapes.
        cache_implementation="static",
        # These are the arguments of `torch.compile`. The mode adds a CUDA graph.
        compile_config=transformers.CompileConfig(
            backend="tensorcore", mode="reduce-overhead"
        ),
    )
    tokens: list[int] = output[0, inputs.input_ids.shape[1] :].tolist()
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a name on the Hugging Face Hub, or a folder",
    )
    parser.add_argument("--prompt", default="Explain what a GPU is.")
    parser.add_argument("--tokens", type=int, default=128, help="the max to generate")
    arguments = parser.parse_args()
    if arguments.tokens < 1 or not arguments.prompt:
        parser.error("--tokens must be positive, and --prompt must not be empty")

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model)
    model, inputs = model.to(device), encode(tokenizer, arguments.prompt).to(device)

    # The first run compiles the step, so the second is the one that is timed.
    generate(model, inputs, arguments.tokens)
    start = time.perf_counter()
    tokens = generate(model, inputs, arguments.tokens)
    rate = len(tokens) / (time.perf_counter() - start)

    print(tokenizer.decode(tokens, skip_special_tokens=True))
    print(f"\n{len(tokens)} tokens at {rate:.1f} tokens/s, including the prefill")


if __name__ == "__main__":
    main()
