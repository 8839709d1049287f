# SPDX-License-Identifier: MIT
"""Classifies the handwritten digits on many cards: each rank takes a card and a shard of the file.

    torchrun --standalone --nproc-per-node 2 libqrt/examples/many_cards.py

With torchrun's --nnodes and --rdzv-endpoint it spans machines, which must see the same paths.
"""

import os
from pathlib import Path

import numpy as np
import torch.distributed as dist

import qrt
from qrt.qdp import QuantumDataLoader

DIGITS = Path(__file__).parent / "digits"
BATCH = 32
#: The loader gives each image the length 1, and the network knows images of about this length.
LENGTH = 62


def main() -> None:
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    cards = [name for name in qrt.devices() if name.startswith("npu")] or ["emu"]
    card = cards[int(os.environ["LOCAL_RANK"]) % len(cards)]
    qrt.config(device=card)

    # Only the model's path travels. Each rank loads it onto its own card.
    shared = [qrt.Model(DIGITS / "digits.onnx") if rank == 0 else None]
    dist.broadcast_object_list(shared)
    (model,) = shared
    assert model

    loader = QuantumDataLoader(num_qubits=6, batch_size=BATCH).source_file(DIGITS / "images.npy")
    answers = [
        model.run({"images": qrt.from_dlpack(states).real * LENGTH})["probabilities"].argmax(1)
        for states in loader.shard(rank, ranks)
    ]

    shards: list[tuple[str, list[np.ndarray]]] = [("", [])] * ranks
    dist.gather_object((card, answers), shards if rank == 0 else None)
    if rank == 0:
        for i, (name, batches) in enumerate(shards):
            print(f"rank {i}: {sum(map(len, batches))} images on {name}")
        # The ranks were dealt the batches in turn.
        count = sum(len(batches) for _, batches in shards)
        found = np.concatenate([shards[i % ranks][1][i // ranks] for i in range(count)])
        print(f"{(found == np.load(DIGITS / 'labels.npy')).mean():.1%} are right")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
