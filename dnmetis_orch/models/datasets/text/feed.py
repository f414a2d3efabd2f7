"""Sentences as a model's inputs: tokenized, truncated and padded."""

from collections.abc import Generator

import numpy as np
from numpy.typing import ArrayLike
from tokenizers import Encoding, Truncation

from dnmetis_orch.base.errors import WARNING, InputError
from dnmetis_orch.base.files.digests import digest_of, hash_path
from dnmetis_orch.cases.concerns import Note
from dnmetis_orch.models.datasets.dataset import misfit_note
from dnmetis_orch.models.datasets.samples import Index, Intake, Sample, require_unchanged
from dnmetis_orch.models.datasets.sequences import Lengths, as_input, in_batches, roles_of
from dnmetis_orch.models.datasets.text.fitting import pad_id_of, read_fitting
from dnmetis_orch.models.datasets.text.index import read_tokenizer
from dnmetis_orch.models.datasets.text.keys import ROLE_SIGNS, TextKeys
from dnmetis_orch.tensors.spec import Array

_MOST_UNKNOWN = 0.25  # of the tokens; a tokenizer of the right language leaves almost none


class TextFeed:
    """A sample's `meta` has its padded `length`, and which of those are its `tokens`."""

    def __init__(self, spec: TextKeys, index: Index, intake: Intake) -> None:
        tokenizer = read_tokenizer(spec)
        self._fitting = read_fitting(spec.tokenizer, tokenizer)
        of_the_file, of_the_fitting = index.file_digests["tokenizer"]
        require_unchanged(spec.tokenizer, hash_path(spec.tokenizer), of_the_file)
        require_unchanged(spec.tokenizer, digest_of(list(self._fitting)), of_the_fitting)
        self._spec, self._index, self._intake = spec, index, intake
        self._tokenizer = tokenizer.compile()
        self._roles = roles_of(intake.specs, spec.inputs, ROLE_SIGNS)
        self._lengths = Lengths(intake, self._roles.index("ids"))
        own = tokenizer.truncation
        self._declared = spec.max_length or (own.max_length if own else None)
        self._most = min(filter(None, [self._declared, self._lengths.most]), default=None)
        self._truncation = None
        if self._most:
            # The library refuses only_second for a text that has no second.
            strategy = own.strategy if own and len(spec.text) > 1 else "longest_first"
            self._truncation = Truncation(self._most, strategy, self._fitting.truncation_side)
        self._pad_id = pad_id_of(self._fitting, tokenizer, self._tokenizer)
        self._pad_type_id = tokenizer.padding.pad_type_id if tokenizer.padding else 0
        unknown = (self._tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>"))
        self._unknown_id = next((each for each in unknown if each is not None), None)
        self._truncated = self._padded = self._tokens = self._unknown = 0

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
        self._tokens += len(encoding)
        if self._unknown_id is not None:
            self._unknown += list(encoding.ids).count(self._unknown_id)
        return position, encoding

    def _sample(self, position: int, encoding: Encoding, length: int) -> Sample:
        index, count = self._index, len(encoding)
        tokens = slice(-count, None) if self._fitting.padding_side == "left" else slice(count)
        self._padded += length > count

        def padded(role: str) -> Array:
            choices: dict[str, tuple[ArrayLike, int]] = {
                "ids": (encoding.ids, self._pad_id or 0),
                "mask": (1, 0),
                "type_ids": (encoding.type_ids, self._pad_type_id),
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

    def notes(self) -> list[Note]:
        total, is_gated, notes = len(self._index.names), self._intake.is_gated, list[Note]()
        truncated = f"{self._truncated} of {total} samples were truncated to {self._most} tokens"
        if self._truncated and self._most == self._declared:
            notes.append(truncated)
        elif self._truncated:
            message = (
                f"{truncated}, the most that the model takes; if that is meant, give the dataset "
                f"max_length: {self._most}"
            )
            notes.append(misfit_note(message, is_gated=is_gated))
        if self._padded and "mask" not in self._roles:
            message = (
                f"{self._padded} of {total} samples were padded, and the model has no mask to "
                "tell it so"
            )
            notes.append(misfit_note(message, "padding", is_gated=is_gated))
        if self._padded and self._pad_id is None:
            notes.append(
                f"{WARNING}{self._spec.tokenizer}: names no pad token, so the id 0 was used; if "
                "the model has another, give pad_token in a tokenizer_config.json beside it"
            )
        if self._unknown > _MOST_UNKNOWN * self._tokens:
            message = (
                f"{self._spec.tokenizer}: does not know {self._unknown} of the {self._tokens} "
                "tokens in the texts; check tokenizer and text"
            )
            notes.append(misfit_note(message, "unspellable", is_gated=is_gated))
        return notes
