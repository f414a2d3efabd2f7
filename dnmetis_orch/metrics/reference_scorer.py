"""The outputs that a model should have given, against those that it gave."""

import math
import os
import pickle
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dnmetis_orch.base.digests import hash_path
from dnmetis_orch.base.errors import WARNING, InputError, RunError
from dnmetis_orch.cann.atc_inputs import external_data
from dnmetis_orch.datasets.dataset import Dataset, Sample
from dnmetis_orch.datasets.generated import GeneratedInput, SignedInputs
from dnmetis_orch.measurements import Measurement, Readings, WorstBatch, split_scope
from dnmetis_orch.metrics.metric import RanBatch, Scorer
from dnmetis_orch.metrics.outputs import output_path, read_golden
from dnmetis_orch.metrics.reference import Reference, ReferenceAgreement
from dnmetis_orch.tensors.agreement import Agreement, OutputAgreement
from dnmetis_orch.tensors.aipp import StaticAipp
from dnmetis_orch.tensors.ort import OrtModel
from dnmetis_orch.tensors.spec import Array, TensorSpec, find_tensor, is_float, match_tensor


def _order(wanted: list[TensorSpec], among: list[TensorSpec]) -> list[int]:
    """Where each of `wanted` is in `among`: by name, or by position where the names differ."""
    found = [match_tensor(spec.name, [other.name for other in among]) for spec in wanted]
    by_name = [position for position in found if position is not None]
    return by_name if len(by_name) == len(wanted) else list(range(len(wanted)))


def reference_inputs(
    wanted: list[TensorSpec],
    given: list[TensorSpec],
    arrays: list[Array],
    aipp: Mapping[int, bytes],
) -> list[Array]:
    """A model's inputs, as its reference takes them."""
    found = []
    for position, spec in zip(_order(wanted, given), wanted, strict=True):
        array = arrays[position]
        takes_raw_bytes = spec.dtype == array.dtype and spec.accepts(array.shape)
        if position in aipp and not takes_raw_bytes:
            array = StaticAipp.from_info(aipp[position]).tensor(array, spec)
        found.append(array.astype(spec.dtype, copy=False))
    return found


def _badness(output: OutputAgreement) -> float:
    return math.inf if output.broken else output.needed_atol


def _pool(tokens: Array, how: str) -> Array:
    if how == "none" or not is_float(tokens.dtype):
        return tokens
    pooled: Array = tokens[:, 0] if how == "first" else tokens.astype(float).mean(axis=1)
    return pooled


def _lacks_signs(dataset: Dataset) -> bool:
    """On values from 0 to 1, a Relu that does nothing is right."""
    return isinstance(dataset, GeneratedInput) and dataset.is_usual


class BaselineRecorder(Scorer):
    """Under a live baseline's packages: keeps each batch's outputs, to be the reference."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")

    def update_batch(self, batch: RanBatch) -> None:
        pickle.dump(batch.outputs, self._file)

    def more_data(self, dataset: Dataset) -> Dataset | None:
        return SignedInputs() if _lacks_signs(dataset) else None

    def close(self) -> None:
        self._file.close()


class ReferenceScorer(Scorer):
    def __init__(
        self,
        reference: Reference,
        inputs: list[TensorSpec],
        outputs: list[TensorSpec],
        stems: list[str],
        scored: int = 0,
        targets: Collection[str] = (),
        aipp: Mapping[int, bytes] | None = None,
        recorded: Path | None = None,
    ) -> None:
        self._reference, self._stems, self._inputs = reference, stems, inputs
        self.agreement = Agreement(
            list(map(OutputAgreement, reference.for_outputs(outputs))), scored
        )
        self._scopes = {
            scope: find_tensor(scope, outputs, "output")
            for figure, scope in map(split_scope, targets)
            if scope and figure in ReferenceAgreement.FIGURES
        }
        self._before_signed: dict[str, Measurement] | None = None
        self._integers = {spec.name for spec in outputs if spec.dtype.kind in "iub"}
        self._aipp = aipp or {}
        self._worst: dict[int, WorstBatch] = {}  # for each output
        self._recorded = recorded.open("rb") if recorded and reference.baseline else None
        if self._recorded:
            os.unlink(self._recorded.name)
        self._notes: dict[str, None] = {}
        self._weights: dict[str, str] = {}
        if reference.model is None:
            return
        try:
            self._model = model = OrtModel(reference.model, 0, {})
        except RunError as error:
            raise InputError(
                f"the reference must use only standard operators. {reference.model}: {error}"
            ) from None
        if (len(model.inputs), len(model.outputs)) != (len(inputs), len(outputs)):
            raise InputError(
                f"{reference.model}: has {len(model.inputs)} inputs and {len(model.outputs)} "
                f"outputs, but the model has {len(inputs)} and {len(outputs)}"
            )
        self._weights = {path.name: hash_path(path) for path in external_data(reference.model)}
        self._output_order = _order(model.outputs, outputs)

    def _infer(self, inputs: list[Array]) -> list[Array]:
        arrays = reference_inputs(self._model.inputs, self._inputs, inputs, self._aipp)
        try:
            results = self._model.infer(arrays)
        except Exception as error:
            raise InputError(
                f"{self._reference.model}: fails on the model's inputs: {error}"
            ) from None
        return [results[self._output_order.index(position)] for position in range(len(results))]

    def _expected(self, batch: RanBatch, actual: list[list[Array]]) -> list[list[Array]]:
        if self._recorded:
            return batch.split(pickle.load(self._recorded))
        if folder := self._reference.outputs:
            stems = self._stems[batch.positions]
            for extra in (output_path(folder, stems[0], len(actual[0]), e) for e in ("npy", "bin")):
                if extra.exists():
                    raise InputError(f"{extra}: a golden output that the model does not have")
            return [
                [read_golden(folder, stem, position, like) for position, like in enumerate(outputs)]
                for stem, outputs in zip(stems, actual, strict=True)
            ]
        if batch.rows > 1 and self._model.inputs[0].shape[:1] == (1,):
            return [self._infer(sample.inputs) for sample in batch.samples]
        return batch.split(self._infer(batch.inputs))

    def _pooled(
        self, sample: Sample, ours: list[Array], theirs: list[Array]
    ) -> tuple[list[Array], list[Array]]:
        """What a model makes of padding means nothing, and differs from kernel to kernel."""
        if not sample.meta or "tokens" not in sample.meta:
            return ours, theirs
        ours, theirs, how = list(ours), list(theirs), self._reference.pool
        for position, output in enumerate(self.agreement.outputs):
            if ours[position].ndim != 3 or ours[position].shape[1] != sample.meta["length"]:
                continue
            for side in (side for side in (ours, theirs) if side[position].ndim == 3):
                side[position] = _pool(side[position][:, sample.meta["tokens"]], how)
            if how != "none" and is_float(ours[position].dtype):
                note = f'"{output.name}" was compared after {how} pooling; see reference.pool'
                self._notes[note] = None
        return ours, theirs

    def update_batch(self, batch: RanBatch) -> None:
        by_row, is_signed = batch.by_row(batch.outputs), self._before_signed is not None
        actual = by_row[: len(batch.samples)]
        try:
            expected = self._expected(batch, actual)
        except InputError:
            if not is_signed:
                raise
            note = f"{WARNING}the reference refuses signed input; set fill.range to what it takes"
            self._notes[note] = None
            return
        for sample, ours, theirs in zip(batch.samples, actual, expected, strict=True):
            before = list(map(_badness, self.agreement.outputs))
            self.agreement.add(sample.id, *self._pooled(sample, ours, theirs), lenient=is_signed)
            for position, output in enumerate(self.agreement.outputs):
                is_worst = position not in self._worst or _badness(output) > before[position]
                if is_worst and self._reference.layers != "never":
                    self._worst[position] = WorstBatch(sample.id, [a.copy() for a in batch.inputs])
        for row in range(len(batch.samples), batch.rows):  # padding, which repeats the first sample
            ours = by_row[row]
            if any(a.tobytes() != b.tobytes() for a, b in zip(ours, actual[0], strict=True)):
                pair = self._pooled(first := batch.samples[0], ours, expected[0])
                self.agreement.add(f"{first.id}, repeated in row {row}", *pair)

    def more_data(self, dataset: Dataset) -> Dataset | None:
        if self._reference.outputs or not _lacks_signs(dataset):
            return None
        self._before_signed = {m.name: m for m in self._measurements()}
        for spec in self._inputs:
            if spec.dtype.kind in "iu" and spec.dtype.itemsize > 1:
                note = f"{WARNING}the input {spec} got only 0 and 1; fill.range gives it others"
                self._notes[note] = None
        return SignedInputs()

    def _measurements(self) -> list[Measurement]:
        found = measurements_of(self.agreement)
        for scope, position in self._scopes.items():
            alone = measurements_of(Agreement([self.agreement.outputs[position]], 0))
            scoped = (m for m in alone if ReferenceAgreement.FIGURES[m.name].scoped_by)
            found += [m._replace(name=f"{m.name}[{scope}]") for m in scoped]
        return found

    def _doubts(self) -> Iterator[str]:
        outputs = self.agreement.outputs
        for output in outputs:
            name, (_, atol, _, is_own) = f'the output "{output.name}"', output.tolerances
            if len(outputs) > 1 and output.elements and not output.mismatched_if_zeros:
                yield f"zeros are within the tolerance of {name}"
            if self._before_signed and output.elements and not output.extra_elements:
                yield f"the reference gives no finite value of {name} on signed input; set fill"
            if (
                len(outputs) > 1
                and output.name in self._integers
                and not is_own
                and (atol or 0) >= 1
            ):
                yield f"atol lets the integers of {name} be off by {atol:g}; see tolerances"

    def result(self) -> Readings:
        self.agreement.finish()
        earlier = {name: m.value for name, m in (self._before_signed or {}).items()}
        if earlier:  # method 1 had no signed samples
            earlier["mismatched"] = self.agreement.mismatched_without_extras
        outputs = self.agreement.outputs
        return Readings(
            tuple(m._replace(by_first_method=earlier.get(m.name)) for m in self._measurements()),
            (*self._notes, *(WARNING + doubt for doubt in self._doubts())),
            wrong=tuple(
                (miss.sample, f"{output.name} is off by {miss.error:.3g} {miss.where}")
                for output in outputs
                for miss in output.worst
            ),
            files_read={ReferenceAgreement.source: self._weights} if self._weights else {},
            worst_batch=self._worst.get(
                next((i for i, o in enumerate(outputs) if o.mismatched), 0)
            ),
        )

    def close(self) -> None:
        if self._recorded:
            self._recorded.close()


def measurements_of(agreement: Agreement) -> list[Measurement]:
    dead = {name: agreement.metrics(zeroed) for name, zeroed in agreement.dead_kernels().items()}
    return [
        Measurement(
            name,
            value,
            defect=agreement.defect,
            diagnosis=agreement.describe(),
            as_percentage=name == "mismatched",
            if_zeros=tuple((output, figures[name]) for output, figures in dead.items()),
        )
        for name, value in agreement.metrics().items()
    ]
