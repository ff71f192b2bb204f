"""Builds a model as its library ships it, with random weights and inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tensorcore.bench.models.catalog import Model

# A call returns the model's result, or in training its loss.
Call = Callable[[], Any]

# Tokens and labels are below this bound.
_CLASSES = 1000
# The number of leading elements that are checked of each gradient.
_GRADIENT_SAMPLE = 100_000


@dataclass(frozen=True)
class Program:
    module: torch.nn.Module
    call: Call
    trains: bool = False
    # Views of the state that a call overwrites, which are checked with its result.
    written: Sequence[torch.Tensor] = ()
    # Views of the state that a call must read, which is the filled part of a KV cache.
    read: Sequence[torch.Tensor] = ()

    def step(self, call: Call) -> Callable[[], list[torch.Tensor]]:
        """Returns the work to time, given `self.call` or a compiled form of it."""

        def infer() -> list[torch.Tensor]:
            with torch.no_grad():
                return [call()]

        def train() -> list[torch.Tensor]:
            self.module.zero_grad(set_to_none=True)
            call().backward()
            return [p.grad for p in self.module.parameters() if p.grad is not None]

        return train if self.trains else infer

    def sample(self, step: Callable[[], list[torch.Tensor]]) -> torch.Tensor:
        """Runs a step, and returns on the host the elements that are checked."""
        # All contenders share the state, so one must not pass on another's writes.
        for view in self.written:
            view.zero_()
        count = _GRADIENT_SAMPLE if self.trains else None
        parts = [x.flatten()[:count].float() for x in (*step(), *self.written)]
        self.module.zero_grad(set_to_none=True)
        return torch.cat(parts).cpu()


def _classifier(model: Model, device: str) -> Program:
    import timm

    layout = torch.channels_last
    module = timm.create_model(model.architecture, **model.config)
    module = module.to(device, memory_format=layout)
    images = torch.randn(model.batch, 3, model.length, model.length, device=device)
    images = images.to(memory_format=layout)
    if not model.trains:
        module, images = module.bfloat16().eval(), images.bfloat16()
        return Program(module, lambda: module(images))
    labels = torch.randint(_CLASSES, (model.batch,), device=device)

    def loss() -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16):
            return torch.nn.functional.cross_entropy(module(images), labels)

    return Program(module, loss, trains=True)


def _encode(module: Any, batch: int, length: int) -> Program:
    tokens = torch.randint(_CLASSES, (batch, length))
    lengths = torch.randint(length // 2, length + 1, (batch, 1))
    mask = (torch.arange(length) < lengths).long()
    encoder = module.encoder if module.config.is_encoder_decoder else module
    return Program(
        module, lambda: encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
    )


def _encode_audio(module: Any, batch: int, length: int) -> Program:
    frames = torch.randn(batch, module.config.num_mel_bins, length).bfloat16()
    return Program(module, lambda: module.encoder(frames).last_hidden_state)


def _prefill(module: Any, batch: int, length: int) -> Program:
    tokens = torch.randint(_CLASSES, (batch, length))
    return Program(
        module, lambda: module(tokens, use_cache=False, logits_to_keep=1).logits
    )


def _decode(module: Any, batch: int, length: int) -> Program:
    from transformers import StaticCache

    filled = length // 2
    cache = StaticCache(config=module.config, max_cache_len=length)
    prompt = torch.randint(_CLASSES, (batch, filled))
    with torch.no_grad():
        module(prompt, past_key_values=cache, use_cache=True, logits_to_keep=1)
    tokens = torch.randint(_CLASSES, (batch, 1))
    positions = torch.full((batch, 1), filled)
    counters = [layer.cumulative_length for layer in cache.layers]

    def decode() -> Any:
        # Each layer counts its tokens. Rewinding makes every call the same step.
        for counter in counters:
            counter.fill_(filled)
        return module(
            tokens, position_ids=positions, past_key_values=cache, use_cache=True
        ).logits

    arrays = [x for layer in cache.layers for x in (layer.keys, layer.values)]
    written = [x[:, :, filled] for x in arrays]
    read = [x[:, :, :filled] for x in arrays]
    return Program(module, decode, written=written, read=read)


def _train_decoder(module: Any, batch: int, length: int) -> Program:
    tokens = torch.randint(_CLASSES, (batch, length))
    return Program(
        module, lambda: module(tokens, labels=tokens, use_cache=False).loss, trains=True
    )


# For each task of transformers, the class that makes the module, and the program.
_TASKS = {
    "encode": ("AutoModel", _encode),
    "encode-audio": ("AutoModel", _encode_audio),
    "prefill": ("AutoModelForCausalLM", _prefill),
    "decode": ("AutoModelForCausalLM", _decode),
    "train-decoder": ("AutoModelForCausalLM", _train_decoder),
}


def _transformer(model: Model, device: str) -> Program:
    import transformers

    auto_class, make_program = _TASKS[model.task]
    with torch.device(device):
        config = transformers.AutoConfig.for_model(model.architecture, **model.config)
        module = getattr(transformers, auto_class).from_config(config)
        module = module.bfloat16().train(model.trains)
        return make_program(module, model.batch, model.length)


def build(model: Model, device: str) -> Program:
    torch.manual_seed(0)
    return (_classifier if model.library == "timm" else _transformer)(model, device)
