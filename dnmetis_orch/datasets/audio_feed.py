"""Clips as a model's inputs: mono, resampled, and padded only where that must or may be."""

import io
from collections.abc import Generator

import numpy as np
import soundfile
import soxr
from xxhash import xxh3_128

from dnmetis_orch.base.errors import WARNING, InputError
from dnmetis_orch.datasets.audio import AudioDataset
from dnmetis_orch.datasets.dataset import Index, Intake, Sample, require_unchanged
from dnmetis_orch.datasets.sequences import Lengths, as_input, in_batches, roles_of
from dnmetis_orch.tensors.spec import Array

_SIGNS = {"mask": ("mask",), "length": ("len",), "audio": ()}


class AudioFeed:
    """A sample's `meta` has the share of its input that is `sound`, and not padding."""

    def __init__(self, spec: AudioDataset, index: Index, intake: Intake) -> None:
        self._spec, self._index, self._intake = spec, index, intake
        self._roles = roles_of(intake.specs, spec.inputs, _SIGNS)
        self._lengths = Lengths(intake, self._roles.index("audio"))
        self._is_masked = len(self._roles) > 1
        self._padded = self._most_padding = 0

    def _read(self, position: int) -> tuple[int, Array]:
        spec, path = self._spec, self._spec.path / self._index.names[position]
        raw = path.read_bytes()
        require_unchanged(
            path, xxh3_128(raw).hexdigest(), self._index.file_digests["clips"][position]
        )
        try:
            channels, rate = soundfile.read(io.BytesIO(raw), dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: not a readable clip ({error.error_string})") from None
        sound = channels.mean(axis=1)
        if rate != spec.rate:
            sound = soxr.resample(sound, rate, spec.rate)
        if (most := self._lengths.most) and len(sound) > most:
            raise InputError(
                f"{path}: has {len(sound)} samples at {spec.rate} Hz, but the model takes at most "
                f"{most}; cutting it would change what is said"
            )
        if spec.normalize:
            sound = (sound - sound.mean()) / np.sqrt(sound.var() + 1e-7)
        return position, sound

    def _sample(self, position: int, sound: Array, length: int) -> Sample:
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
        return Sample(name, inputs, said, {"sound": len(sound) / length})

    def samples(self) -> Generator[Sample, None, None]:
        for batch in in_batches(map(self._read, range(len(self._index.names))), self._intake.rows):
            counts = [len(sound) for _, sound in batch]
            lengths = self._lengths.for_batch(counts, is_masked=self._is_masked)
            for (position, sound), length in zip(batch, lengths, strict=True):
                yield self._sample(position, sound, length)

    def notes(self) -> list[str]:
        doubt = "unless the model heeds its mask throughout" if self._is_masked else "with no mask"
        note = (
            f"{WARNING}{self._padded} of {len(self._index.names)} clips were padded, by up to "
            f"{self._most_padding / self._spec.rate:.3g} s, which can change a transcript {doubt}; "
            "a free length at batch 1 pads none"
        )
        return [note] if self._padded else []
