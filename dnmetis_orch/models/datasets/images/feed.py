"""Images as a model's input: decoded on every core, cached, and finished by lookup table."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.base.files.digests import digest_of, hash_file
from dnmetis_orch.base.host import usable_cores
from dnmetis_orch.cases.user_code.hook import Hook
from dnmetis_orch.models.datasets.images.crop_cache import CropCache, Store
from dnmetis_orch.models.datasets.images.keys import ImageKeys
from dnmetis_orch.models.datasets.images.lookup import Lookup
from dnmetis_orch.models.datasets.images.pixels import Cropper, library_version
from dnmetis_orch.models.datasets.samples import Feed, Index, Intake, Sample, require_unchanged
from dnmetis_orch.tensors.arrays import fitted
from dnmetis_orch.tensors.spec import Array, Shape, TensorSpec, at_position, by_input

_CROP_FORMAT = 3
_MOST_THREADS, _IMAGES_IN_A_ROUND = 128, 32


def _settle_the_allocator() -> None:
    """glibc raises its thresholds to the largest block yet freed, up to 32 MiB.

    Decoding would move them, and so change the timings that follow, only where the cache missed.
    At their highest they cannot move, and each image's buffers are also kept for the next.
    """
    np.empty((32 << 20) - (64 << 10), np.uint8)


def _decoded(
    dataset: ImageKeys, index: Index, first: int, store: Store | None
) -> Generator[Array, None, None]:
    """Decodes nothing past the `first` images until those are taken: their execute is timed."""
    crop, root = Cropper(dataset), str(dataset.path)
    names, digests = index.names, index.file_digests["images"]
    threads = min(usable_cores(), _MOST_THREADS)
    longest = _IMAGES_IN_A_ROUND // threads  # for each hand-over; bounds those in flight
    pending: deque[Future[list[Array]]] = deque()

    def decode_run(start: int, stop: int) -> list[Array]:
        crops = []
        for position in range(start, stop):
            crops.append(crop(os.path.join(root, names[position]), digests[position]))
            if store:
                store(position, crops[-1])
        return crops

    # At a lower priority, so that they never push aside the thread that feeds the device.
    pool = ThreadPoolExecutor(threads, initializer=os.nice, initargs=(5,))
    try:
        for start, end in ((0, min(first, len(names))), (first, len(names))):
            while (left := end - start) > 0:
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
        crop.close()


def _crops(dataset: ImageKeys, index: Index, intake: Intake) -> Generator[Array, None, None]:
    _settle_the_allocator()
    decode = partial(_decoded, dataset, index, intake.rows)
    if (size := dataset.crop_size) is None:
        return decode(None)
    steps = [step.model_dump() for step in dataset.preprocess if not step.normalize]
    key = digest_of([_CROP_FORMAT, index.contents, steps, dataset.color, library_version(dataset)])
    cache = CropCache(key, len(index.names), (*size, dataset.channels), flush=intake.is_timed)
    return cache.through(decode)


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


def _feed_by_call(call: str, root: Path, index: Index, specs: list[TensorSpec]) -> Feed:
    """The user's own preprocessing: a path in; an array, or arrays by input name, out."""
    hook = Hook(call)

    def preprocessed(name: str, digest: str) -> list[Array]:
        require_unchanged(path := root / name, hash_file(path, xxh3_128), digest)
        try:
            result = hook(path)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        arrays = result if isinstance(result, dict) else {at_position(0): result}
        pairs = zip(by_input(list(arrays), specs), specs, strict=True)
        return [fitted(np.asarray(arrays[key]), spec, f"{call} on {path}") for key, spec in pairs]

    return Feed(
        index.samples(map(preprocessed, index.names, index.file_digests["images"])),
        files_read=lambda: hook.files_read(root / name for name in index.names),
    )


def feed_images(dataset: ImageKeys, index: Index, intake: Intake) -> Feed:
    specs, aipp = intake.specs, intake.image_format
    if dataset.call:
        return _feed_by_call(dataset.call, dataset.path, index, specs)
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
        with closing(_crops(dataset, index, intake)) as crops:
            yield from index.samples([crop] for crop in crops)

    def shapes(sample: Sample) -> list[Shape]:
        if (crop := sample.inputs[0].shape) not in fitting:
            fitting[crop] = [_input_shape(dataset.path / sample.id, crop, spec, planar)]
        return fitting[crop]

    return Feed(samples(), shapes, lambda s, targets: lookup.write(s.inputs[0], targets[0]), notes)
