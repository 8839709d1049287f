# SPDX-License-Identifier: MIT
"""Answers a question with SmolLM2-135M-Instruct, and prints the tokens as they come.

Needs: pip install huggingface_hub tokenizers
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import qrt

HUB = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"


def generate(model: qrt.Model, prompt: list[int], limit: int) -> Iterator[int]:
    """The likeliest next token, again and again. The state remembers the earlier ones."""
    state, new, length = model.state(), prompt, len(prompt)
    for _ in range(limit):
        known = {
            "input_ids": np.array([new]),
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(length - len(new), length)[None],
        }
        inputs = {port.name: known[port.name] for port in model.inputs if port.name in known}
        token = int(model.run(inputs, state=state)["logits"][0, -1].argmax())
        yield token
        new, length = [token], length + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the ONNX file; docs/models.md says how to make it")
    parser.add_argument("question", nargs="?", default="What is the capital of France?")
    parser.add_argument("--tokens", type=int, default=100, help="the most to generate")
    args = parser.parse_args()

    try:
        model = qrt.Model(args.model)
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"generate: {error}")
    beside = Path(args.model).with_name("tokenizer.json")
    tokenizer = Tokenizer.from_file(
        str(beside) if beside.exists() else hf_hub_download(HUB, beside.name)
    )
    chat = f"<|im_start|>user\n{args.question}{END}\n<|im_start|>assistant\n"

    # A character may take several tokens, and the stream holds it back until it is whole.
    stream, times = DecodeStream(), []
    for token in generate(model, tokenizer.encode(chat).ids, args.tokens):
        times.append(time.perf_counter())
        if token == tokenizer.token_to_id(END):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()
    if len(times) > 1:
        rate = (len(times) - 1) / (times[-1] - times[0])
        print(f"{rate:.1f} tokens a second, in {model.report().jobs} jobs each", file=sys.stderr)


if __name__ == "__main__":
    main()
