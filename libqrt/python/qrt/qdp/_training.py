# SPDX-License-Identifier: MIT
"""Labels, scaling and shuffling, which come between reading rows and encoding them."""

import dataclasses
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from qrt._interop import Array
from qrt.qdp import _backend, _checks
from qrt.qdp._checks import QdpError
from qrt.qdp._reading import Batches, Plan, encode_array
from qrt.qdp._source import RowQueue, listing
from qrt.qdp._tensor import QdpTensor

SCALINGS = ("standard", "minmax")
#: A shuffle sorts this many bytes of rows at a time.
_RUN_BYTES = 16 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class Scaling:
    """Each feature x becomes (x - offset) / scale. `columns` names them, if their source did."""

    offset: Array
    scale: Array
    columns: tuple[str, ...] | None = None


@dataclasses.dataclass
class Recipe:
    """What is done to the rows. `scaling` is one of SCALINGS until it has been fitted."""

    shuffle_seed: int | None = None
    scaling: Scaling | str | None = None


def read_features(plan: Plan) -> Batches:
    """All of the source's rows, in order and not encoded."""
    total = plan.total_batches if plan.is_synthetic else None
    return Batches(
        dataclasses.replace(plan, encode=False, backend="host", shard=(0, 1), total_batches=total)
    )


def fit(plan: Plan, kind: str) -> Scaling:
    batches, count = read_features(plan), 0
    mean: Any = 0.0
    squares: Any = 0.0
    low: Any = np.inf
    high: Any = -np.inf
    for batch in batches:
        x = batch.value.astype(np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(x).all(axis=1))):
            raise QdpError(f"{batches.name}: row {count + bad[0]} has NaN or infinity")
        # Sums of squares are taken about each batch's own mean, so a large mean loses nothing.
        step, total = x.mean(axis=0) - mean, count + len(x)
        squares = squares + len(x) * (x.var(axis=0) + step**2 * count / total)
        mean, count = mean + step * len(x) / total, total
        low, high = np.minimum(low, x.min(axis=0)), np.maximum(high, x.max(axis=0))
    offset, scale = (mean, np.sqrt(squares / count)) if kind == "standard" else (low, high - low)
    varies = high > low
    return Scaling(np.where(varies, offset, low), np.where(varies, scale, 1), batches.columns)


def _scaled(x: Array, scaling: Scaling, batches: Batches) -> Array:
    if scaling.columns and batches.columns and scaling.columns != batches.columns:
        raise QdpError(
            f"{batches.name}: the features are {listing(batches.columns)}, but the scaling was "
            f"fitted on {listing(scaling.columns)}; choose those with .columns"
        )
    if x.shape[1] != len(scaling.offset):
        raise QdpError(
            f"{batches.name}: a row has {x.shape[1]} features, but the scaling was fitted on "
            f"{len(scaling.offset)}"
        )
    return (x - scaling.offset) / scaling.scale


def _records(batches: Batches, has_labels: bool, classes: list[Any]) -> Iterator[Array]:
    """Each row with its number and its label. A label of text is its place in `classes`."""
    if has_labels and batches.rows not in (None, len(batches.labels)):
        raise QdpError(f"{batches.name}: {batches.rows} rows have {len(batches.labels)} labels")
    first, places = 0, {}
    for batch in batches:
        x = batch.value if batch.dtype == np.float32 else batch.value.astype(np.float64)
        fields = {"x": x, "number": first + np.arange(len(x))}
        if has_labels:
            fields["label"] = labels = batches.labels.take(len(x))
        if has_labels and labels.dtype == object:
            for label in labels:
                if label not in places:
                    places[label] = len(classes)
                    classes.append(label)
            fields["label"] = np.array([places[label] for label in labels])
        records = np.empty(len(x), [(key, a.dtype, a.shape[1:]) for key, a in fields.items()])
        for key, values in fields.items():
            records[key] = values
        first += len(x)
        yield records


def _regrouped(pieces: Iterable[Array], size: int) -> Iterator[Array]:
    queue = RowQueue()
    for piece in pieces:
        queue.put(piece)
        while len(queue) >= size:
            yield queue.take(size)
    if queue:
        yield queue.take(len(queue))


def _shuffled(pieces: Iterator[Array], seed: int) -> Iterator[Array]:
    """Every order is equally likely, even if the source is sorted and far larger than memory.

    Runs of rows are shuffled into a temporary file. Each result then takes a random number of
    rows from the front of each run, as a blind draw from all the rows would, and shuffles those.
    """
    rng, first = np.random.default_rng(seed), next(pieces)
    size, lengths = max(_RUN_BYTES // first.itemsize, 1), []
    with tempfile.TemporaryFile() as file:
        for run in _regrouped(itertools.chain([first], pieces), size):
            file.write(run[rng.permutation(len(run))].tobytes())
            lengths.append(len(run))
        left, ends = np.array(lengths), np.cumsum(lengths)
        while left.any():
            counts = rng.multivariate_hypergeometric(left, min(size, left.sum()))
            drawn = bytearray()
            for i in np.flatnonzero(counts):
                file.seek((ends[i] - left[i]) * first.itemsize)
                drawn += file.read(counts[i] * first.itemsize)
            left -= counts
            yield np.frombuffer(drawn, first.dtype)[rng.permutation(counts.sum())]


def _encode(x: Array, numbers: Array, plan: Plan, name: str) -> QdpTensor:
    try:
        return encode_array(x, plan)
    except QdpError as error:
        text = re.sub(r"^row (\d+)", lambda found: f"row {numbers[int(found[1])]}", str(error))
        raise type(error)(f"{name}: {text}") from None


def _prepare(plan: Plan, recipe: Recipe, batches: Batches) -> Iterator[Any]:
    classes: list[Any] = []
    pieces = _records(batches, plan.label is not None, classes)
    if recipe.shuffle_seed is not None:
        pieces = _regrouped(_shuffled(pieces, recipe.shuffle_seed), plan.batch_size)
    index, count = plan.shard
    with _checks.as_qdp_errors(f"{batches.name}: "):
        for records in itertools.islice(pieces, index, plan.total_batches, count):
            x = records["x"]
            if isinstance(recipe.scaling, Scaling):
                x = _scaled(x, recipe.scaling, batches)
            states = _encode(x, records["number"], plan, batches.name)
            states.columns = batches.columns
            if plan.label is None:
                yield states
            elif classes:
                yield states, np.array([classes[place] for place in records["label"]])
            else:
                yield states, records["label"].copy()


def iterate(plan: Plan, recipe: Recipe) -> Iterator[Any]:
    """One pass: QdpTensors, or pairs of a QdpTensor and its labels."""
    if plan.label is None and recipe.shuffle_seed is None and recipe.scaling is None:
        return Batches(plan)
    backend = _backend.resolve(plan.backend, plan.device_id, plan.precision)
    return _prepare(dataclasses.replace(plan, backend=backend), recipe, read_features(plan))


def to_torch(batch: Any) -> Any:
    """The same batch as torch tensors. Labels that are not numbers become a list."""
    if isinstance(batch, QdpTensor):
        return batch.to_torch()
    states, labels = batch
    torch = _checks.need("torch", "torch", "to_torch()")
    is_numeric = labels.dtype.kind in "biuf"
    native = labels.astype(labels.dtype.newbyteorder("="))
    return states.to_torch(), torch.from_numpy(native) if is_numeric else labels.tolist()
