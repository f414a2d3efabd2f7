"""Outputs against a reference, a sample at a time, in constant memory."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context

import numpy as np

from dnmetis_orch.tensors.spec import Array, same_layout

_WORST_KEPT = 3


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64).ravel()


def _cosine(actual: Array, expected: Array) -> float:
    scales = [float(np.abs(values).max(initial=0)) for values in (actual, expected)]
    if not all(scales) or np.array_equal(actual, expected):
        return float(scales[0] == scales[1])
    actual, expected = actual / scales[0], expected / scales[1]  # squares must not overflow
    return min(
        1.0,
        float(np.vdot(actual, expected).real / np.linalg.norm(actual) / np.linalg.norm(expected)),
    )


@dataclass
class OutputAgreement:
    name: str
    atol: float
    rtol: float
    elements: int = 0
    finite: int = 0
    mismatched: int = 0
    max_abs_error: float = 0.0
    cosine_min: float = 1.0
    needed_atol: float = 0.0
    worst: list[tuple[float, str]] = field(default_factory=list)
    broken: str | None = None  # what no tolerance can excuse

    def add(self, sample: str, actual: Array, expected: Array) -> None:
        self.elements += max(actual.size, expected.size)
        if not same_layout(actual.shape, expected.shape):
            self.mismatched += max(actual.size, expected.size)
            self._break(
                f"has shape {list(actual.shape)} for {sample}, but {list(expected.shape)} "
                "is expected"
            )
            return
        actual, expected = _wide(actual), _wide(expected)
        finite = np.isfinite(actual) & np.isfinite(expected)
        if not finite.all():
            alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            if unexpected := int(np.count_nonzero(~finite & ~alike)):
                self.mismatched += unexpected
                self._break(f"differs by a NaN or an infinity for {sample}")
            actual, expected = actual[finite], expected[finite]
        self.finite += actual.size
        error = np.abs(actual - expected)
        needed = error - self.rtol * np.abs(expected)
        self.max_abs_error = max(self.max_abs_error, float(error.max(initial=0)))
        self.cosine_min = min(self.cosine_min, _cosine(actual, expected))
        self.needed_atol = max(self.needed_atol, float(needed.max(initial=0)))
        self.mismatched += int(np.count_nonzero(needed > self.atol))
        if error.any():
            self.worst = sorted([*self.worst, (float(error.max()), sample)], key=lambda w: -w[0])[
                :_WORST_KEPT
            ]

    def _break(self, reason: str) -> None:
        self.broken = self.broken or reason
        self.max_abs_error, self.cosine_min = math.inf, -math.inf

    @property
    def defect(self) -> str | None:
        compared_nothing = self.elements > 0 and self.finite == 0
        reason = self.broken or ("has no finite value to compare" if compared_nothing else None)
        return reason and f'output "{self.name}" {reason}'

    def describe(self) -> str:
        samples = ", ".join(f"{sample} (off by {error:.3g})" for error, sample in self.worst)
        enough = float(Context(3, ROUND_CEILING).create_decimal(self.needed_atol))
        return self.defect or (
            f'output "{self.name}" has {self.mismatched} of {self.elements} elements out of '
            f"tolerance; worst: {samples or 'none'}; atol {enough:g} would pass at rtol "
            f"{self.rtol:g}"
        )


@dataclass
class Agreement:
    outputs: list[OutputAgreement]
    scored: int  # the output whose top class is compared
    rows: int = 0
    rows_agreeing: int = 0

    def add(self, sample: str, actual: list[Array], expected: list[Array]) -> None:
        for output, ours, theirs in zip(self.outputs, actual, expected, strict=True):
            output.add(sample, ours, theirs)
        ours, theirs = actual[self.scored].squeeze(), expected[self.scored].squeeze()
        if ours.shape != theirs.shape:
            self.rows += 1
        elif ours.size:
            classes = ours.shape[-1] if ours.ndim else 1
            ours, theirs = (_wide(scores).reshape(-1, classes) for scores in (ours, theirs))
            # A lone value is taken for the class itself.
            same = ours.argmax(1) == theirs.argmax(1) if classes > 1 else (ours == theirs)[:, 0]
            self.rows += len(ours)
            self.rows_agreeing += int(np.count_nonzero(same & ~np.isnan(ours).any(1)))

    @property
    def defect(self) -> str | None:
        if not any(output.elements for output in self.outputs):
            return "every output is empty, so nothing was compared"
        return next(filter(None, (output.defect for output in self.outputs)), None)

    def metrics(self) -> dict[str, float]:
        outputs = self.outputs
        return {
            "cosine_min": min(output.cosine_min for output in outputs),
            "max_abs_error": max(output.max_abs_error for output in outputs),
            "mismatched": sum(o.mismatched for o in outputs)
            / max(sum(o.elements for o in outputs), 1),
            "top1_agreement": self.rows_agreeing / max(self.rows, 1),
        }

    def describe(self) -> str:
        off = [output for output in self.outputs if output.mismatched]
        shown = off or [max(self.outputs, key=lambda output: output.max_abs_error)]
        return "; ".join(output.describe() for output in shown)
