"""Images as a model's input: decoded on every core, cached, and finished by lookup table."""

import ctypes
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from dnmetis_orch.base.callables import call_user_code
from dnmetis_orch.base.digests import digest_of, usable_cores
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.datasets.crop_cache import CropCache, Store
from dnmetis_orch.datasets.dataset import Feed, Index, Intake, Sample
from dnmetis_orch.datasets.images import ImageDataset
from dnmetis_orch.datasets.lookup import Lookup
from dnmetis_orch.datasets.pixels import Cropper, crop_size, library_version
from dnmetis_orch.tensors.arrays import fitted
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec, by_input

_CROP_FORMAT = 2
_MOST_THREADS = 32


def _keep_freed_memory() -> None:
    """glibc would hand each image's buffers back to the kernel, and fault them in for the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 32 << 20)
        mallopt(mmap_threshold, 16 << 20)


def _decoded(
    dataset: ImageDataset, names: list[str], store: Store | None
) -> Generator[Array, None, None]:
    crop, root = Cropper(dataset), str(dataset.path)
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


def _crops(dataset: ImageDataset, index: Index) -> Generator[Array, None, None]:
    decode = partial(_decoded, dataset, index.names)
    if (size := crop_size(dataset)) is None:
        return decode(None)
    steps = [step.model_dump() for step in dataset.preprocess if not step.normalize]
    key = digest_of([_CROP_FORMAT, index.contents, steps, dataset.color, library_version(dataset)])
    return CropCache(key, len(index.names), (*size, dataset.channels)).through(decode)


def _input_shape(path: Path, crop: Shape, spec: TensorSpec, planar: bool) -> Shape:
    height, width, channels = crop
    layouts = {"nchw": (1, channels, height, width), "nhwc": (1, height, width, channels)}
    shape = layouts.pop("nchw" if planar else "nhwc")
    for candidate in (shape, (1, height, width) if channels == 1 else shape):
        if spec.accepts(candidate):
            return candidate
    ((other, other_shape),) = layouts.items()
    fix = f"set layout: {other}" if spec.accepts(other_shape) else "check preprocess and color"
    raise InputError(f"{path} becomes {list(shape)}, but the input is {spec}; {fix}")


def _called(call: str, path: Path, specs: list[TensorSpec]) -> list[Array]:
    """The user's own preprocessing: a path in; an array, or arrays by input name, out."""
    try:
        result = call_user_code(call, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    arrays = result if isinstance(result, dict) else {"0": result}
    pairs = zip(by_input(list(arrays), specs), specs, strict=True)
    return [fitted(np.asarray(arrays[key]), spec, f"{call} on {path}") for key, spec in pairs]


def feed_images(dataset: ImageDataset, index: Index, intake: Intake) -> Feed:
    specs, aipp = intake
    if call := dataset.call:
        return Feed(index.samples(_called(call, dataset.path / n, specs) for n in index.names))
    if len(specs) != 1:
        raise InputError(
            f"images feed one input, but the model has {len(specs)}; use tensors, or a call step"
        )
    (spec,), notes = specs, []
    if aipp == "other":
        raise InputError(
            f"the input {spec} takes AIPP bytes that are not RGB or grey; use a tensors dataset"
        )
    if aipp and dataset.normalize:
        notes.append(
            "the model normalises with AIPP, so it got raw pixels and normalize was skipped"
        )
        dataset = dataset.model_copy(update={"preprocess": dataset.preprocess[:-1]})
    if dataset.dtype not in (None, spec.dtype.name):
        raise InputError(f"the images were declared as {dataset.dtype}, but the input is {spec}")
    channels_last = spec.shape[-1:] == (dataset.channels,) != spec.shape[1:2]
    wants_planes = dataset.layout == "nchw" or (dataset.layout == "auto" and not channels_last)
    planar = wants_planes and not aipp
    lookup = Lookup(dataset, spec, planar)
    fitting: dict[Shape, list[Shape]] = {}

    def samples() -> Generator[Sample, None, None]:
        with closing(_crops(dataset, index)) as crops:
            yield from index.samples([crop] for crop in crops)

    def shapes(sample: Sample) -> list[Shape]:
        if (crop := sample.inputs[0].shape) not in fitting:
            fitting[crop] = [_input_shape(dataset.path / sample.id, crop, spec, planar)]
        return fitting[crop]

    return Feed(samples(), shapes, lambda s, targets: lookup.write(s.inputs[0], targets[0]), notes)
