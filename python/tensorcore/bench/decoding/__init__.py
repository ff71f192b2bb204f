"""Times whole decoding steps of Llama against the bandwidth of the GPU's memory."""

from pathlib import Path

# The configurations name bf16, so that transformers never makes the weights in f32.
MODEL_LIST = Path(__file__).with_name("llamas.jsonl")
