"""Sentences as a model's inputs: tokenized, truncated and padded."""

from collections.abc import Generator

import numpy as np
from numpy.typing import ArrayLike
from tokenizers import Encoding, Padding, Truncation

from dnmetis_orch.base.digests import hash_path
from dnmetis_orch.base.errors import WARNING, InputError
from dnmetis_orch.datasets.dataset import Index, Intake, Sample, require_unchanged
from dnmetis_orch.datasets.sequences import Lengths, as_input, in_batches, roles_of
from dnmetis_orch.datasets.text import TextDataset
from dnmetis_orch.datasets.text_index import read_tokenizer
from dnmetis_orch.tensors.spec import Array

_SIGNS = {"mask": ("mask",), "type_ids": ("type", "segment"), "positions": ("pos",), "ids": ()}


class TextFeed:
    """A sample's `meta` has its padded `length`, and which of those are its `tokens`."""

    def __init__(self, spec: TextDataset, index: Index, intake: Intake) -> None:
        tokenizer = read_tokenizer(spec)
        require_unchanged(
            spec.tokenizer, hash_path(spec.tokenizer), index.file_digests["tokenizer"][0]
        )
        self._spec, self._index, self._intake = spec, index, intake
        self._tokenizer = tokenizer.compile()
        self._roles = roles_of(intake.specs, spec.inputs, _SIGNS)
        self._lengths = Lengths(intake, self._roles.index("ids"))
        own = tokenizer.truncation
        self._declared = spec.max_length or (own.max_length if own else None)
        self._most = min(filter(None, [self._declared, self._lengths.most]), default=None)
        self._truncation = None
        if self._most:
            self._truncation = Truncation(self._most, direction=own.direction if own else "right")
        known = (self._tokenizer.token_to_id(token) for token in ("[PAD]", "<pad>"))
        pad_id = next((each for each in known if each is not None), 0)
        self._padding = tokenizer.padding or Padding(pad_id=pad_id)
        self._truncated = self._padded = 0

    def _encode(self, position: int) -> tuple[int, Encoding]:
        first, *second = self._index.texts[position]
        text = (first, *second) if second else first
        try:
            encoding = self._tokenizer.encode(text, padding=None, truncation=None)
            if self._most and len(encoding) > self._most:
                self._truncated += 1
                encoding = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        except Exception as error:  # the library has no class of its own
            raise InputError(f"{self._spec.path}: {self._index.names[position]}: {error}") from None
        if not 0 < len(encoding) <= (self._most or len(encoding)):
            raise InputError(
                f"{self._spec.path}: {self._index.names[position]} becomes {len(encoding)} tokens; "
                "check tokenizer and max_length"
            )
        return position, encoding

    def _sample(self, position: int, encoding: Encoding, length: int) -> Sample:
        index, count = self._index, len(encoding)
        tokens = slice(-count, None) if self._padding.direction == "left" else slice(count)
        self._padded += length > count

        def padded(role: str) -> Array:
            choices: dict[str, tuple[ArrayLike, int]] = {
                "ids": (encoding.ids, self._padding.pad_id),
                "mask": (1, 0),
                "type_ids": (encoding.type_ids, self._padding.pad_type_id),
                "positions": (range(count), 0),
            }
            values, filler = choices[role]
            row = np.full(length, filler, np.int64)
            row[tokens] = values
            return row

        name = index.names[position]
        pairs = zip(self._roles, self._intake.specs, strict=True)
        inputs = [
            as_input(padded(role), spec, f"{self._spec.path}: {name}") for role, spec in pairs
        ]
        label = index.annotations[position] if index.annotations else None
        return Sample(name, inputs, label, {"length": length, "tokens": tokens})

    def samples(self) -> Generator[Sample, None, None]:
        encoded = map(self._encode, range(len(self._index.names)))
        for batch in in_batches(encoded, self._intake.rows):
            counts = [len(encoding) for _, encoding in batch]
            lengths = self._lengths.for_batch(counts, is_masked="mask" in self._roles)
            for (position, encoding), length in zip(batch, lengths, strict=True):
                yield self._sample(position, encoding, length)

    def notes(self) -> list[str]:
        total, notes = len(self._index.names), []
        if self._truncated:
            note = f"{self._truncated} of {total} samples were truncated to {self._most} tokens"
            is_meant = self._most == self._declared
            notes.append(note if is_meant else f"{WARNING}{note}, the most that the model takes")
        if self._padded and "mask" not in self._roles:
            notes.append(
                f"{WARNING}{self._padded} of {total} samples were padded, and the model has no "
                "mask to tell it so"
            )
        return notes
