"""A speech model's transcripts against the given ones, and `transcripts.csv`."""

from collections import Counter
from collections.abc import Iterator

import jiwer

from dnmetis_orch.base.csv_file import write_csv
from dnmetis_orch.base.errors import WARNING, InputError
from dnmetis_orch.datasets.dataset import Sample
from dnmetis_orch.measurements import Counts, Measurement, Readings
from dnmetis_orch.metrics.ctc import CtcDecoder
from dnmetis_orch.metrics.decode import Decode
from dnmetis_orch.metrics.metric import Scorer, Scoring
from dnmetis_orch.metrics.worst import Worst
from dnmetis_orch.tensors.spec import Array, find_tensor

_MOST_SHOWN = 200  # characters of a transcript


class SpeechScorer(Scorer):
    def __init__(self, decode: Decode, scoring: Scoring) -> None:
        assert decode.ctc is not None
        self._scoring, self._decoder = scoring, CtcDecoder(decode.ctc, decode.blank)
        self._scored = find_tensor(next(iter(decode.outputs), "#0"), scoring.outputs, "output")
        self._is_plain, self._without_punctuation = decode.plain_text, jiwer.RemovePunctuation()
        self._heard: list[str] = []
        self._edits, self._totals = Counter[str](), Counter[str]()
        self._characters = Counter[str]()
        self._worst: Worst[str] = Worst(scoring.earlier_badness)

    def _compared(self, text: str) -> str:
        return " ".join(self._without_punctuation(text.lower()).split()) if self._is_plain else text

    def update(self, sample: Sample, outputs: list[Array]) -> None:
        assert sample.meta is not None
        self._heard.append(self._decoder(outputs[self._scored], sample.meta["sound"]))
        if sample.annotation is None:
            return
        said, heard = self._compared(sample.annotation), self._compared(self._heard[-1])
        self._characters.update(said)
        for name, found in (
            ("wer", jiwer.process_words(said, heard)),
            ("cer", jiwer.process_characters(said, heard)),
        ):
            self._edits[name] += (edits := found.substitutions + found.deletions + found.insertions)
            self._totals[name] += found.hits + found.substitutions + found.deletions
        if edits:
            why = f'heard "{heard[:_MOST_SHOWN]}" for "{said[:_MOST_SHOWN]}"'
            self._worst.offer(edits / max(len(said), 1), sample.id, why)

    def _doubts(self) -> Iterator[str]:
        known = {" ", *self._compared(" ".join(self._decoder.spelling.values()))}
        unknown = Counter({c: n for c, n in self._characters.items() if c not in known})
        if unknown.total() > self._characters.total() / 100:
            examples = "".join(character for character, _ in unknown.most_common(8))
            yield (
                f"{WARNING}the vocabulary cannot spell {unknown.total()} characters of the "
                f'transcripts, such as "{examples}"; see decode.plain_text'
            )

    def result(self) -> Readings:
        index = self._scoring.index
        if self._scoring.keeps_files:
            rows = zip(
                index.names,
                index.annotations or [None] * len(index.names),
                self._heard,
                strict=True,
            )
            write_csv(self._scoring.folder / "transcripts.csv", ("sample", "said", "heard"), rows)
        if 0 in self._totals.values():
            raise InputError("the transcripts hold nothing but punctuation")
        defect = None if any(self._heard) else "the model heard nothing in any clip"
        return Readings(
            tuple(
                Measurement(name, edits / total, Counts(edits, total), defect=defect)
                for (name, edits), total in zip(
                    self._edits.items(), self._totals.values(), strict=True
                )
            ),
            tuple(self._doubts()),
            missed=self._worst.first_to_last(),
            badness=self._worst.badness,
            predictions=tuple(self._heard),
        )
