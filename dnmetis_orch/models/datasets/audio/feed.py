"""Clips as a model's inputs: mono, resampled, and padded only where that must or may be."""

import io
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from xxhash import xxh3_128

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cases.concerns import Note
from dnmetis_orch.models.datasets.audio.keys import AudioKeys
from dnmetis_orch.models.datasets.dataset import misfit_note
from dnmetis_orch.models.datasets.samples import (
    Index,
    Intake,
    Sample,
    read_sample,
    require_unchanged,
)
from dnmetis_orch.models.datasets.sequences import Lengths, as_input, in_batches, roles_of
from dnmetis_orch.tensors.spec import Array

_SIGNS = {"mask": ("mask",), "length": ("len",), "audio": ()}


class _Clip(NamedTuple):
    position: int
    sound: Array
    recorded_rate: int


class AudioFeed:
    """A sample's `meta` has the share of its input that is `sound`, and not padding, and
    the `rate` that it was recorded at."""

    def __init__(self, spec: AudioKeys, index: Index, intake: Intake) -> None:
        self._spec, self._index, self._intake = spec, index, intake
        self._roles = roles_of(intake.specs, spec.inputs, _SIGNS)
        self._lengths = Lengths(intake, self._roles.index("audio"))
        self._is_masked = len(self._roles) > 1
        self._padded = self._most_padding = 0

    def _read(self, position: int) -> _Clip:
        spec, path = self._spec, self._spec.path / self._index.names[position]
        raw = read_sample(path)
        require_unchanged(
            path, xxh3_128(raw).hexdigest(), self._index.file_digests["clips"][position]
        )
        try:
            with soundfile.SoundFile(io.BytesIO(raw)) as file:
                # Without a count, soundfile refuses the codings in which it cannot seek.
                channels, rate = file.read(file.frames, "float32", always_2d=True), file.samplerate
                if len(channels) < file.frames:
                    raise InputError(f"{path}: is cut short; copy it again")
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: not a readable clip ({error.error_string})") from None
        if not np.isfinite(channels).all():
            raise InputError(f"{path}: holds a NaN or an infinity")
        sound = channels.mean(axis=1)
        if rate != spec.rate:
            sound = soxr.resample(sound, rate, spec.rate)
        if not len(sound):
            raise InputError(f"{path}: is shorter than one sample at {spec.rate} Hz")
        if (most := self._lengths.most) and len(sound) > most:
            raise InputError(
                f"{path}: has {len(sound)} samples at {spec.rate} Hz, but the model takes at most "
                f"{most}; cutting it would change what is said"
            )
        if spec.normalize:
            sound = (sound - sound.mean()) / np.sqrt(sound.var() + 1e-7)
        return _Clip(position, sound, rate)

    def _sample(self, clip: _Clip, length: int) -> Sample:
        position, sound, rate = clip
        index, name, padding = self._index, self._index.names[position], length - len(sound)
        self._padded += padding > 0
        self._most_padding = max(self._most_padding, padding)
        values = {
            "audio": np.pad(sound, (0, padding)),
            "mask": np.arange(length) < len(sound),
            "length": np.array([len(sound)]),
        }
        pairs = zip(self._roles, self._intake.specs, strict=True)
        inputs = [as_input(values[role], spec, self._spec.path / name) for role, spec in pairs]
        said = index.annotations[position] if index.annotations else None
        return Sample(name, inputs, said, {"sound": len(sound) / length, "rate": rate})

    def samples(self) -> Generator[Sample, None, None]:
        for batch in in_batches(map(self._read, range(len(self._index.names))), self._intake.rows):
            counts = [len(clip.sound) for clip in batch]
            lengths = self._lengths.for_batch(counts, is_masked=self._is_masked)
            for clip, length in zip(batch, lengths, strict=True):
                yield self._sample(clip, length)

    def notes(self) -> list[Note]:
        if not self._padded:
            return []
        padded = (
            f"{self._padded} of {len(self._index.names)} clips were padded, by up to "
            f"{self._most_padding / self._spec.rate:.3g} s"
        )
        if self._is_masked:
            return [f"{padded}, and the model was told where each ends"]
        message = (
            f"{padded}, and the model has no mask to tell it so; that can change a transcript, "
            "and a free length at batch 1 pads none"
        )
        return [misfit_note(message, "padding", is_gated=self._intake.is_gated)]
