"""What happens to each sample's outputs in the accuracy pass."""

import heapq
import numbers
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from dnmetis_orch.base.callables import call_user_code, load_callable
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.data.feed import GeneratedFeed
from dnmetis_orch.data.outputs import Outputs, save_sample, write_predictions
from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.scores import NO_PREDICTION, rank_of, top_class
from dnmetis_orch.measure.batches import split_rows
from dnmetis_orch.measure.job import Job
from dnmetis_orch.measure.reference import Expected, new_agreement
from dnmetis_orch.scenario.models import UserMetric
from dnmetis_orch.tensors.spec import Array, TensorSpec, find_tensor

_MISSES_KEPT = 6


class Scorer:
    def __init__(
        self,
        job: Job,
        inputs: list[TensorSpec],
        outputs: list[TensorSpec],
        evidence: Evidence,
        cleanup: ExitStack,
    ) -> None:
        model, index = job.case.model, job.index
        self._job, self._outputs, self._evidence = job, outputs, evidence
        self.names = index.names if index else [GeneratedFeed.STEM]
        self._scored = find_tensor(model.output, outputs, "output") if model.output else 0
        self._labels = (
            [label + model.label_offset for label in index.labels]
            if index and index.labels
            else None
        )
        self._must_classify = job.case.needs_labels
        self._classifies = index is not None
        self._hits = {"top1": 0, "top5": 0}
        self._expected = Expected(model.reference, inputs, outputs) if model.reference else None
        if model.reference:
            evidence.agreement = new_agreement(model.reference, outputs, self._scored)

        self._folders: list[tuple[str, Path]] = []  # the format, and where
        saved = model.save_outputs
        if saved and not job.is_baseline:
            self._folders.append((saved.format, saved.path or job.folder / "outputs"))
            self._folders[0][1].mkdir(parents=True, exist_ok=True)
        if model.metric:
            load_callable(model.metric.call)  # a typo should not cost a whole pass
            # Folders of its own, since the user's may still hold an earlier run's outputs.
            formats = dict.fromkeys([saved.format if saved else "npy", "npy"])
            self._for_metric = [(extension, self._scratch(cleanup)) for extension in formats]
            self._folders += self._for_metric
        self._stems = index.stems() if index and (self._folders or self._expected) else self.names

    def _scratch(self, cleanup: ExitStack) -> Path:
        return Path(
            cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="scratch-", dir=self._job.folder)
            )
        )

    def add(self, inputs: list[Array], outputs: list[Array], rows: int, count: int) -> None:
        start = self._evidence.samples
        self._evidence.samples += count
        if self._classifies:
            self._classify(outputs[self._scored], rows, range(start, start + count))
        if not self._folders and not self._expected:
            return
        samples, stems = split_rows(outputs, rows, count), self._stems[start : start + count]
        for extension, folder in self._folders:
            for stem, sample in zip(stems, samples, strict=True):
                save_sample(folder, stem, sample, extension)
        if self._expected and self._evidence.agreement:
            expected = self._expected.for_batch(inputs, rows, stems, samples)
            for position, (actual, wanted) in enumerate(zip(samples, expected, strict=True), start):
                self._evidence.agreement.add(self.names[position], actual, wanted)

    def _classify(self, output: Array, rows: int, positions: range) -> None:
        classes = output.size // rows
        is_vector = classes in output.shape[rows > 1 :] or classes == 1
        if (
            not classes
            or not is_vector
            or (rows > 1 and len(output) != rows)
            or output.dtype.kind == "c"
        ):
            if self._must_classify:
                raise InputError(
                    "top1 and top5 need one score for each class, but "
                    f'"{self._outputs[self._scored].name}" '
                    f"has shape {list(output.shape)}; name another with output"
                )
            self._classifies = False
            return
        is_class_index = classes == 1 and output.dtype.kind in "iu"  # the model ends in ArgMax
        for position, scores in zip(positions, output.reshape(rows, classes), strict=False):
            prediction = int(scores[0]) if is_class_index else top_class(scores)
            self._evidence.predictions.append(prediction)
            if self._labels is None:
                continue
            label = self._labels[position]
            if label < 0 or (label >= classes and not is_class_index):
                self._refuse_label(position, label, classes)
                return
            self._hits["top1"] += prediction == label
            rank = 0
            if prediction != label:
                unranked = is_class_index or prediction == NO_PREDICTION
                rank = max(classes, 5) if unranked else rank_of(label, scores)
                self._note_miss(rank, position, label, prediction)
            if is_class_index:
                self._hits.pop("top5", None)
            else:
                self._hits["top5"] += rank < 5

    def _note_miss(self, rank: int, position: int, label: int, prediction: int) -> None:
        misses = self._evidence.misses
        if len(misses) < _MISSES_KEPT or rank > misses[0][0]:
            got = "a NaN" if prediction == NO_PREDICTION else prediction
            keep = heapq.heappush if len(misses) < _MISSES_KEPT else heapq.heapreplace
            keep(misses, (rank, self.names[position], f"label {label}, predicted {got}"))

    def _refuse_label(self, position: int, label: int, classes: int) -> None:
        if self._job.case.model.metric and not self._must_classify:
            self._classifies = False  # the labels are for the user's own metric
            return
        raise InputError(
            f"{self.names[position]} has the label {label}, but the model's classes are 0 to "
            f"{classes - 1}; check the labels, label_offset and output"
        )

    def finish(self) -> None:
        evidence = self._evidence
        if not self._classifies:
            evidence.predictions = []
        elif not self._job.is_baseline:
            write_predictions(
                self._job.folder / "predictions.csv", self.names, self._labels, evidence.predictions
            )
        if self._classifies and self._labels:
            evidence.hits = self._hits
        if metric := self._job.case.model.metric:
            evidence.figures |= self._user_metrics(metric)

    def _user_metrics(self, metric: UserMetric) -> dict[str, float]:
        folder, names = self._for_metric[0][1], [spec.name for spec in self._outputs]
        outputs = Outputs(
            folder,
            names,
            self.names,
            self._stems,
            self._labels,
            self._for_metric[-1][1],
            self._outputs,
        )
        returned = call_user_code(metric.call, outputs, **metric.options)
        if len(metric.returns) == 1 and not isinstance(returned, Mapping):
            returned = dict.fromkeys(metric.returns, returned)
        for name in metric.returns:
            if not isinstance(returned, Mapping) or not isinstance(
                returned.get(name), numbers.Real
            ):
                raise InputError(
                    f'{metric.call} returned no number for "{name}": {returned!r:.200}'
                )
        return {name: float(returned[name]) for name in metric.returns}
