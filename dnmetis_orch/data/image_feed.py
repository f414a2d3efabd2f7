"""Images as a model's input: decoded on every core, cached, and finished by lookup table."""

import ctypes
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from dnmetis_orch.base.callables import call_user_code
from dnmetis_orch.base.digests import digest_of, usable_cores
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.data.crop_cache import CropCache, Store
from dnmetis_orch.data.feed import Feed, Sample
from dnmetis_orch.data.index import Index
from dnmetis_orch.data.lookup import Lookup
from dnmetis_orch.data.pixels import Cropper, crop_size, library_version
from dnmetis_orch.data.tensor_feed import by_input, fitted
from dnmetis_orch.scenario.datasets import ImageDataset
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec

_CROP_FORMAT = 1
_MOST_THREADS = 32


def _keep_freed_memory() -> None:
    """glibc would hand each image's buffers back to the kernel, and fault them in for the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 32 << 20)
        mallopt(mmap_threshold, 16 << 20)


class ImageFeed(Feed):
    def __init__(
        self,
        specs: list[TensorSpec],
        index: Index,
        dataset: ImageDataset,
        aipp: str | None,
        notes: list[str],
    ) -> None:
        super().__init__(specs)
        if len(specs) != 1:
            raise InputError(
                f"images feed one input, but the model has {len(specs)}; use tensors, or "
                "a call step"
            )
        if aipp == "other":
            raise InputError(
                f"the input {specs[0]} takes AIPP bytes that are not RGB or grey; use a "
                "tensors dataset"
            )
        if aipp and dataset.normalize:
            notes.append(
                "the model normalises with AIPP, so it got raw pixels and normalize was skipped"
            )
            dataset = dataset.model_copy(update={"preprocess": dataset.preprocess[:-1]})
        self._index, self._dataset = index, dataset
        if dataset.dtype not in (None, specs[0].dtype.name):
            raise InputError(
                f"the images were declared as {dataset.dtype}, but the input is {specs[0]}"
            )
        channels_last = specs[0].shape[-1:] == (dataset.channels,) != specs[0].shape[1:2]
        self._planar = not aipp and (
            dataset.layout == "nchw" or (dataset.layout == "auto" and not channels_last)
        )
        self._lookup = Lookup(dataset, specs[0], self._planar)
        self._channels = dataset.channels
        self._fitting: dict[Shape, list[Shape]] = {}

    def _decoded(self, store: Store | None) -> Generator[Array, None, None]:
        crop, root, names = Cropper(self._dataset), str(self._dataset.path), self._index.names
        threads = min(usable_cores(), _MOST_THREADS)
        longest = _MOST_THREADS // threads  # images for each hand-over; bounds those in flight
        pending: deque[Future[list[Array]]] = deque()

        def decode_run(start: int, stop: int) -> list[Array]:
            crops = []
            for position in range(start, stop):
                crops.append(crop(os.path.join(root, names[position])))
                if store:
                    store(position, crops[-1])
            return crops

        _keep_freed_memory()
        # At a lower priority, so that they never push aside the thread that feeds the device.
        pool = ThreadPoolExecutor(threads, initializer=os.nice, initargs=(5,))
        try:
            start = 0
            while left := len(names) - start:
                # Shorter towards the end, so that the threads finish together.
                stop = start + max(1, min(longest, left // (2 * threads)))
                pending.append(pool.submit(decode_run, start, stop))
                start = stop
                if len(pending) > 2 * threads:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def samples(self) -> Generator[Sample, None, None]:
        dataset, crops = self._dataset, self._decoded(None)
        if size := crop_size(dataset):
            steps = [step.model_dump() for step in dataset.preprocess if not step.normalize]
            key = [
                _CROP_FORMAT,
                self._index.contents,
                steps,
                dataset.color,
                library_version(dataset),
            ]
            crops = CropCache(
                digest_of(key), len(self._index.names), (*size, self._channels)
            ).through(self._decoded)
        with closing(crops):
            for position, crop in enumerate(crops):
                if crop.shape not in self._fitting:
                    self._fitting[crop.shape] = [
                        self._input_shape(crop.shape, self._index.names[position])
                    ]
                yield [crop]

    def _input_shape(self, crop: Shape, name: str) -> Shape:
        height, width, channels = crop
        layouts = {"nchw": (1, channels, height, width), "nhwc": (1, height, width, channels)}
        shape, spec = layouts.pop("nchw" if self._planar else "nhwc"), self.specs[0]
        for candidate in (shape, (1, height, width) if channels == 1 else shape):
            if spec.accepts(candidate):
                return candidate
        ((other, other_shape),) = layouts.items()
        fix = f"set layout: {other}" if spec.accepts(other_shape) else "check preprocess and color"
        raise InputError(
            f"{self._dataset.path / name} becomes {list(shape)}, but the input is {spec}; {fix}"
        )

    def shapes(self, sample: Sample) -> list[Shape]:
        return self._fitting[sample[0].shape]

    def write(self, sample: Sample, targets: list[Array]) -> None:
        self._lookup.write(sample[0], targets[0])


class CalledFeed(Feed):
    """The user's own preprocessing: a path in; an array, or arrays by input name, out."""

    def __init__(self, specs: list[TensorSpec], paths: list[Path], call: str) -> None:
        super().__init__(specs)
        self._paths, self._call = paths, call

    def samples(self) -> Generator[Sample, None, None]:
        for path in self._paths:
            try:
                result = call_user_code(self._call, path)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            arrays = result if isinstance(result, dict) else {"0": result}
            keys = by_input(list(arrays), self.specs)
            origin = f"{self._call} on {path}"
            yield [
                fitted(np.asarray(arrays[k]), s, origin)
                for k, s in zip(keys, self.specs, strict=True)
            ]
