# SPDX-License-Identifier: MIT
"""Ranks sentences by how close they are in meaning to the first, with all-MiniLM-L6-v2.

Needs: pip install huggingface_hub tokenizers
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import qrt

SENTENCES = [
    "How do I bake bread?",
    "The train to the coast leaves at noon.",
    "Knead the dough, let it rise, and put it in a hot oven.",
    "My cat sleeps on the keyboard.",
]
#: The model was trained on texts of up to this many tokens.
MAX_TOKENS = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument(
        "--model",
        default="Xenova/all-MiniLM-L6-v2",
        help="a model on the hub, or a folder with the same files (default: %(default)s)",
    )
    args = parser.parse_args()
    if len(args.sentences) < 2:
        parser.error("give at least two sentences")

    def fetch(name: str) -> str:
        local = Path(args.model).is_dir()
        return f"{args.model}/{name}" if local else str(hf_hub_download(args.model, name))

    model = qrt.Model(fetch("onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    texts = tokenizer.encode_batch(args.sentences)
    mask = np.array([text.attention_mask for text in texts])
    ids = np.array([text.ids for text in texts])
    outputs = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})

    # A sentence's embedding is the direction of the sum over its tokens.
    embeddings = (outputs["last_hidden_state"] * mask[..., None]).sum(1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    print(args.sentences[0])
    scores = zip(embeddings[1:] @ embeddings[0], args.sentences[1:], strict=True)
    for score, sentence in sorted(scores, reverse=True):
        print(f"{score:6.3f}  {sentence}")
    print(f"{model.report().device_share:.1%} of the multiply-adds ran on the device")


if __name__ == "__main__":
    main()
