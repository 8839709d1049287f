# SPDX-License-Identifier: MIT
"""The loader as a PyTorch dataset."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from qrt.qdp import _checks, _training
from qrt.qdp._loader import MAX_SHARDS
from qrt.qdp._reading import Plan


class Dataset(torch.utils.data.IterableDataset):
    def __init__(self, plan: Plan, recipe: _training.Recipe) -> None:
        self._plan, self._recipe = plan, recipe

    def __iter__(self) -> Iterator[Any]:
        index, count = self._plan.shard
        if worker := torch.utils.data.get_worker_info():
            index += count * worker.id
            count = _checks.integer("the shard count", count * worker.num_workers, 1, MAX_SHARDS)
        plan = dataclasses.replace(self._plan, shard=(index, count))
        return map(_training.to_torch, _training.iterate(plan, self._recipe))
