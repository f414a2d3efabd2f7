"""Packing a feed's samples into requests, and running them so that nothing can go unwritten."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.data.feed import Feed, GeneratedFeed
from dnmetis_orch.data.image_feed import CalledFeed, ImageFeed
from dnmetis_orch.data.index import Index
from dnmetis_orch.data.tensor_feed import TensorFeed, by_input
from dnmetis_orch.measure.backends import specs_of
from dnmetis_orch.measure.job import Job
from dnmetis_orch.scenario.datasets import TensorDataset
from dnmetis_orch.tensors.spec import ANY_RANK, Array, Shape, TensorSpec, find_tensor, read_npy

POISON = 0xFF  # a NaN in every float type
_POISON_BYTE = bytes([POISON])
_SECOND_POISON = 0x7F


class Batch:
    """A request, with its input buffers as arrays."""

    def __init__(self, session: _core.Session, shapes: list[Shape]) -> None:
        self.request = _core.Request(session, shapes)
        self._output_specs = specs_of(session.outputs())
        self.inputs = [
            self.request.input(position).view(spec.dtype).reshape(spec.shape)
            for position, spec in enumerate(specs_of(session.inputs()))
        ]

    def outputs(self) -> list[Array]:
        """Copies, which outlive the request."""
        results = map(self.request.output, range(len(self._output_specs)))
        return [
            np.frombuffer(raw, spec.dtype).reshape(shape)
            for (raw, shape), spec in zip(results, self._output_specs, strict=True)
        ]

    def checked_outputs(self, notes: list[str]) -> list[Array]:
        """After a run on poisoned buffers. Another run settles what still looks like poison."""
        outputs = self.outputs()
        if not any(_POISON_BYTE * output.itemsize in output.tobytes() for output in outputs):
            return outputs
        suspect = [_filled_with(output, POISON) for output in outputs]
        if not any(mask.any() for mask in suspect):
            return outputs
        self.request.run(_SECOND_POISON)
        for spec, mask, again in zip(self._output_specs, suspect, self.outputs(), strict=True):
            unwritten = (
                mask & _filled_with(again, _SECOND_POISON) if again.size == mask.size else mask
            )
            if mask.size and unwritten.all():
                raise RunError(f'the model ran, but never wrote its output "{spec.name}"')
            note = f'the model leaves part of its output "{spec.name}" unwritten'
            if unwritten.any() and note not in notes:
                notes.append(note)
        return outputs


def _filled_with(output: Array, byte: int) -> Array:
    width = min(output.itemsize, 8)
    words = output.reshape(-1).view(f"u{width}")[:: output.itemsize // width]
    mask: Array = words == int.from_bytes(bytes([byte]) * width, "little")
    return mask


def _declared_shapes(specs: list[TensorSpec], job: Job) -> list[TensorSpec]:
    specs = list(specs)
    for name, dims in job.case.model.shapes.items():
        position = find_tensor(name, specs, "input")
        if not specs[position].accepts(tuple(dims)):
            raise InputError(f"shapes gives {dims} for the input {specs[position]}")
        specs[position] = replace(specs[position], shape=tuple(dims))
    if size := job.case.model.image_size:
        images = [i for i, spec in enumerate(specs) if spec.shape[1:].count(-1) == 2]
        if not images:
            raise InputError(
                f"image_size needs an input with a free height and width, not {specs[0]}"
            )
        for position in images:
            (first, *rest), sides = specs[position].shape, iter(size)
            specs[position] = replace(
                specs[position], shape=(first, *(next(sides) if d < 0 else d for d in rest))
            )
    return specs


def _comes_in_whole_batches(
    index: Index | None, specs: list[TensorSpec], batch: int | None
) -> bool:
    if index is None or not isinstance(index.spec, TensorDataset):
        return index is None
    if index.spec.whole_batches is not None:
        return index.spec.whole_batches
    source = index.sources[by_input(list(index.sources), specs)[0]]
    if batch is None or not specs[0].shape or not isinstance(source, list):
        return isinstance(source, list)
    whole = _with_first_dim(specs[0], batch)
    if source[0].suffix.lower() == ".npy":
        return whole.accepts(read_npy(source[0], mapped=True).shape)
    return source[0].stat().st_size == whole.nbytes


def _with_first_dim(spec: TensorSpec, size: int) -> TensorSpec:
    return replace(spec, shape=(size, *spec.shape[1:]))


class Batcher:
    """`batch` is the model's batch size, and `rows` the dataset's samples in one request."""

    def __init__(self, session: _core.Session, job: Job, notes: list[str]) -> None:
        self._session = session
        index, asked = job.index, job.case.batch
        specs = _declared_shapes(specs_of(session.inputs()), job)
        stated = next((s.shape[0] for s in specs[:1] if s.shape and s.shape[0] > 0), None)
        whole = _comes_in_whole_batches(index, specs, asked or stated)
        self.batch = asked or stated or 1
        self._batch_is_open = whole and index is not None and not (asked or stated)
        self.follows_data = self._batch_is_open and specs[0].shape[:1] in ((-1,), ANY_RANK)
        if not self._batch_is_open:
            specs = [_with_first_dim(s, self.batch) if s.shape[:1] == (-1,) else s for s in specs]
        batched = [spec.shape[:1] == (self.batch,) or spec.shape == ANY_RANK for spec in specs]
        if asked and not batched[0]:
            fix = "put ${batch} in atc.input_shape" if job.case.needs_conversion else "correct it"
            raise InputError(f"batch is {asked}, but the input is {specs[0]}; {fix}")
        self.rows = 1 if whole else self.batch
        if self.rows > 1 and not all(batched):
            raise InputError(
                f"the input {specs[batched.index(False)]} has no batch axis of {self.batch}; "
                "give files of whole batches, with whole_batches"
            )
        if self.rows > 1:
            specs = [spec if spec.shape == ANY_RANK else _with_first_dim(spec, 1) for spec in specs]
        self._feed = self._choose_feed(specs, job, notes)

    def _choose_feed(self, specs: list[TensorSpec], job: Job, notes: list[str]) -> Feed:
        index = job.index
        if index is None:
            return GeneratedFeed(specs, job.case.model.fill)
        if isinstance(index.spec, TensorDataset):
            return TensorFeed(specs, index)
        if index.spec.call:
            return CalledFeed(
                specs, [index.spec.path / name for name in index.names], index.spec.call
            )
        return ImageFeed(specs, index, index.spec, self._session.fact("image_format:0"), notes)

    def _allocate(self, shapes: list[Shape]) -> tuple[Batch, list[list[Array]]]:
        if self._batch_is_open and shapes[0]:
            self.batch, self._batch_is_open = shapes[0][0], False
        if self.rows == 1:
            batch = Batch(self._session, shapes)
            return batch, [batch.inputs]
        if any(shape[:1] != (1,) for shape in shapes):
            raise InputError("the model's rank is open, so each sample needs a first axis of 1")
        batch = Batch(self._session, [(self.rows, *shape[1:]) for shape in shapes])
        return batch, [[array[row : row + 1] for array in batch.inputs] for row in range(self.rows)]

    def _padded(self, batch: Batch, filled: int) -> tuple[Batch, int]:
        for array in batch.inputs if filled < self.rows else ():
            array[filled:] = array[0]
        return batch, filled

    def batches(self) -> Generator[tuple[Batch, int], None, None]:
        """Each filled batch, with how many of its rows are samples and not padding."""
        feed, filled = self._feed, 0
        batch: Batch | None = None
        current: list[Shape] = []
        with closing(feed.samples()) as samples:
            for sample in samples:
                if (shapes := feed.shapes(sample)) != current or batch is None:
                    if batch and filled:
                        yield self._padded(batch, filled)
                    batch, rows = self._allocate(shapes)
                    current, filled = shapes, 0
                feed.write(sample, rows[filled])
                filled += 1
                if filled == self.rows:
                    yield batch, filled
                    filled = 0
        if batch and filled:
            yield self._padded(batch, filled)


def split_rows(arrays: list[Array], rows: int, count: int) -> list[list[Array]]:
    """The first `count` samples' parts of each array."""
    if rows == 1:
        return [arrays]
    for array in arrays:
        if not array.ndim or len(array) != rows:
            raise InputError(
                f"an output of shape {list(array.shape)} cannot be split into {rows} samples; "
                "use batch 1, or whole_batches"
            )
    return [[array[row : row + 1] for array in arrays] for row in range(count)]
