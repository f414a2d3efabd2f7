"""A warning of NaNs, which would otherwise pass any gate that does not look at the outputs."""

from collections import Counter

import numpy as np

from dnmetis_orch.base.errors import WARNING
from dnmetis_orch.measurements import Readings
from dnmetis_orch.metrics.metric import RanBatch, Scorer
from dnmetis_orch.tensors.compare import is_finite
from dnmetis_orch.tensors.spec import TensorSpec, is_float


class NotFiniteWatch(Scorer):
    def __init__(self, outputs: list[TensorSpec]) -> None:
        self._watched = {
            position: spec.name
            for position, spec in enumerate(outputs)
            if is_float(spec.dtype) or spec.dtype.kind == "c"
        }
        self._batches = 0
        self._found: Counter[tuple[str, str]] = Counter()  # by output, and what it held
        self._first: dict[tuple[str, str], str] = {}

    def update_batch(self, batch: RanBatch) -> None:
        self._batches += 1
        for position, name in self._watched.items():
            output = batch.outputs[position]
            if is_finite(output):
                continue
            finite = np.isfinite(output)
            if (nans := np.isnan(output)).any():
                what = "is all NaN" if nans.all() else "holds NaN"
            elif not finite.any():
                what = "is all infinite"
            elif np.isposinf(output.real.astype(float)).any():  # a mask holds only the negative
                what = "holds infinity"
            else:
                continue
            self._found[name, what] += 1
            self._first.setdefault((name, what), batch.samples[0].id)

    def result(self) -> Readings:
        return Readings(
            notes=tuple(
                f'{WARNING}the output "{name}" {what} in {count} of {self._batches} batches, '
                f"first in that of {self._first[name, what]}"
                for (name, what), count in self._found.items()
            )
        )
