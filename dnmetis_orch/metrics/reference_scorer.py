"""The outputs that a model should have given, against those that it gave."""

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.measurements import Measurement, Readings
from dnmetis_orch.metrics.metric import RanBatch, Scorer
from dnmetis_orch.metrics.outputs import output_path, read_golden
from dnmetis_orch.metrics.reference import Reference
from dnmetis_orch.tensors.agreement import Agreement, OutputAgreement
from dnmetis_orch.tensors.ort import OrtModel
from dnmetis_orch.tensors.spec import Array, TensorSpec, match_tensor


def _order(wanted: list[TensorSpec], among: list[TensorSpec]) -> list[int]:
    """Where each of `wanted` is in `among`: by name, or by position where the names differ."""
    found = [match_tensor(spec.name, [other.name for other in among]) for spec in wanted]
    by_name = [position for position in found if position is not None]
    return by_name if len(by_name) == len(wanted) else list(range(len(wanted)))


class ReferenceScorer(Scorer):
    def __init__(
        self,
        reference: Reference,
        inputs: list[TensorSpec],
        outputs: list[TensorSpec],
        stems: list[str],
        scored: int = 0,
    ) -> None:
        self._reference, self._stems = reference, stems
        self.agreement = Agreement(
            [OutputAgreement(*t) for t in reference.for_outputs(outputs)], scored
        )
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
        self._input_order = _order(model.inputs, inputs)
        self._output_order = _order(model.outputs, outputs)

    def _infer(self, inputs: list[Array]) -> list[Array]:
        arrays = zip((inputs[i] for i in self._input_order), self._model.inputs, strict=True)
        try:
            results = self._model.infer(
                [array.astype(spec.dtype, copy=False) for array, spec in arrays]
            )
        except Exception as error:
            raise InputError(
                f"{self._reference.model}: fails on the model's inputs: {error}"
            ) from None
        return [results[self._output_order.index(position)] for position in range(len(results))]

    def _expected(self, batch: RanBatch, actual: list[list[Array]]) -> list[list[Array]]:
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

    def update_batch(self, batch: RanBatch) -> None:
        actual = batch.split(batch.outputs)
        for sample, *outputs in zip(
            batch.samples, actual, self._expected(batch, actual), strict=True
        ):
            self.agreement.add(sample.id, *outputs)

    def result(self) -> Readings:
        return readings_of(self.agreement)


def readings_of(agreement: Agreement) -> Readings:
    defect, diagnosis = agreement.defect, agreement.describe()
    return Readings(
        tuple(
            Measurement(name, value, None, None, defect, diagnosis, name == "mismatched")
            for name, value in agreement.metrics().items()
        ),
        wrong=tuple(
            (sample, f"{output.name} is off by {error:.3g}")
            for output in agreement.outputs
            if output.mismatched
            for error, sample in output.worst
        ),
    )
