# SPDX-License-Identifier: MIT
"""The loader as a PyTorch dataset."""

import dataclasses
from collections.abc import Iterator

import torch

from qrt.qdp import _checks
from qrt.qdp._loader import MAX_SHARDS
from qrt.qdp._reading import Batches, Plan
from qrt.qdp._tensor import QdpTensor


class Dataset(torch.utils.data.IterableDataset):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __iter__(self) -> Iterator[torch.Tensor]:
        index, count = self._plan.shard
        if worker := torch.utils.data.get_worker_info():
            index += count * worker.id
            count = _checks.integer("the shard count", count * worker.num_workers, 1, MAX_SHARDS)
        plan = dataclasses.replace(self._plan, shard=(index, count))
        return map(QdpTensor.to_torch, Batches(plan))
