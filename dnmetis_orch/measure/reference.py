"""The outputs that a model should have given."""

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.data.outputs import output_path, read_golden
from dnmetis_orch.judge.agreement import Agreement, OutputAgreement
from dnmetis_orch.measure.batches import split_rows
from dnmetis_orch.scenario.models import OutputTolerance, Reference
from dnmetis_orch.tensors.ort import OrtModel
from dnmetis_orch.tensors.spec import Array, TensorSpec, find_tensor, match_tensor


def new_agreement(
    reference: Reference | None, outputs: list[TensorSpec], scored: int = 0
) -> Agreement:
    """Without a reference, the default tolerances."""
    reference = reference or Reference.model_construct()
    own = {find_tensor(key, outputs, "output"): t for key, t in reference.tolerances.items()}
    compared = []
    for position, spec in enumerate(outputs):
        given = own.get(position, OutputTolerance())
        atol = reference.atol if given.atol is None else given.atol
        # Token 2001 is not nearly token 2000.
        usual = 0 if spec.dtype.kind in "iub" else reference.rtol
        compared.append(
            OutputAgreement(spec.name, atol, usual if given.rtol is None else given.rtol)
        )
    return Agreement(compared, scored)


def _order(wanted: list[TensorSpec], among: list[TensorSpec]) -> list[int]:
    """Where each of `wanted` is in `among`: by name, or by position where the names differ."""
    found = [match_tensor(spec.name, [other.name for other in among]) for spec in wanted]
    by_name = [position for position in found if position is not None]
    return by_name if len(by_name) == len(wanted) else list(range(len(wanted)))


class Expected:
    def __init__(
        self, reference: Reference, inputs: list[TensorSpec], outputs: list[TensorSpec]
    ) -> None:
        self._reference = reference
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

    def for_batch(
        self, inputs: list[Array], rows: int, stems: list[str], actual: list[list[Array]]
    ) -> list[list[Array]]:
        if folder := self._reference.outputs:
            for extra in (output_path(folder, stems[0], len(actual[0]), e) for e in ("npy", "bin")):
                if extra.exists():
                    raise InputError(f"{extra}: a golden output that the model does not have")
            return [
                [read_golden(folder, stem, position, like) for position, like in enumerate(outputs)]
                for stem, outputs in zip(stems, actual, strict=True)
            ]
        if rows > 1 and self._model.inputs[0].shape[:1] == (1,):
            return [self._infer(sample) for sample in split_rows(inputs, rows, len(stems))]
        return split_rows(self._infer(inputs), rows, len(stems))
