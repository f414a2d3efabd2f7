"""Outputs against a reference, a sample at a time, in constant memory."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

import numpy as np

from dnmetis_orch.tensors.spec import Array, same_layout
from dnmetis_orch.tensors.tolerance import LEAST_ATOL, Tolerances

_WORST_KEPT = 3
_LEAST_FOR_A_PEAK = 64  # values; a few can all be near zero by chance


def _wide(array: Array) -> Array:
    """Flat, in a type that holds each value exactly."""
    if array.dtype.kind in "iu" and array.size and max(-int(array.min()), int(array.max())) > 2**52:
        return array.astype(np.longdouble).ravel()  # at least 64 bits, on x86-64 and aarch64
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


def _element(actual: Array, expected: Array, position: int) -> str:
    index = [int(i) for i in np.unravel_index(position, actual.shape)]
    got, wanted = actual.flat[position], expected.flat[position]
    return f"at {index} of shape {list(actual.shape)}: got {got!s}, wanted {wanted!s}"


class Miss(NamedTuple):
    """A sample's worst element."""

    error: float
    sample: str
    where: str

    def __str__(self) -> str:
        return f"{self.sample} (off by {self.error:.3g}) {self.where}"


class _Compared(NamedTuple):
    """A sample's errors, until there are enough values to set the tolerance by."""

    beyond_rtol: Array
    beyond_rtol_if_zeros: Array
    peak: float
    worst: Miss
    is_extra: bool


@dataclass
class OutputAgreement:
    """Call `finish` after the last `add`."""

    tolerances: Tolerances
    elements: int = 0
    finite: int = 0
    mismatched: int = 0
    mismatched_if_zeros: int = 0
    extra_elements: int = 0  # of the counts above, those from `lenient` samples
    extra_mismatched: int = 0
    peak: float = 0.0  # the reference's largest magnitude
    max_abs_error: float = 0.0
    cosine_min: float = 1.0
    needed_atol: float = 0.0
    largest: Miss | None = None
    worst: list[Miss] = field(default_factory=list)  # of the samples that are out of tolerance
    broken: str | None = None  # what no tolerance can excuse
    _waiting: list[_Compared] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tolerances.output

    def add(self, sample: str, actual: Array, expected: Array, *, lenient: bool = False) -> None:
        """`lenient` is for inputs that may be out of the model's domain: where the reference is
        not finite, anything goes."""
        compared = max(actual.size, expected.size)
        if lenient and same_layout(actual.shape, expected.shape):
            compared = int(np.count_nonzero(np.isfinite(expected)))
        self.elements += compared
        self.extra_elements += compared if lenient else 0
        if not same_layout(actual.shape, expected.shape):
            self.mismatched += max(actual.size, expected.size)
            shapes = f"{list(actual.shape)} for {sample}, but {list(expected.shape)}"
            self._break(f"has shape {shapes} is expected", Miss(math.inf, sample, "in its shape"))
            return
        ours, theirs = _wide(actual), _wide(expected)
        finite = np.isfinite(ours) & np.isfinite(theirs)
        if not finite.all():
            alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            unexpected = ~finite & (np.isfinite(theirs) if lenient else ~alike)
            if unexpected.any():
                self.mismatched += int(np.count_nonzero(unexpected))
                where = _element(actual, expected, int(unexpected.argmax()))
                reason = f"differs by a NaN or an infinity for {sample} {where}"
                self._break(reason, Miss(math.inf, sample, where))
            self.mismatched_if_zeros += 0 if lenient else int(np.count_nonzero(~finite))
            ours, theirs = np.where(finite, ours, 0), np.where(finite, theirs, 0)
        self.finite += int(np.count_nonzero(finite))
        if not ours.size:
            return
        error, magnitude = np.abs(ours - theirs), np.abs(theirs)
        allowed = self.tolerances.rtol * magnitude
        beyond_rtol, peak = error - allowed, float(magnitude.max())

        def miss(position: int) -> Miss:
            where = _element(actual, expected, position) if error[position] else ""
            return Miss(float(error[position]), sample, where)

        if error.max() > self.max_abs_error:
            self.largest = miss(int(error.argmax()))
            self.max_abs_error = self.largest.error
        self.peak = max(self.peak, peak)
        self.cosine_min = min(self.cosine_min, _cosine(ours, theirs))
        self.needed_atol = max(self.needed_atol, float(beyond_rtol.max()))
        worst = miss(int(beyond_rtol.argmax()))
        self._waiting.append(_Compared(beyond_rtol, magnitude - allowed, peak, worst, lenient))
        if sum(each.beyond_rtol.size for each in self._waiting) >= _LEAST_FOR_A_PEAK:
            self._count(max(each.peak for each in self._waiting))

    def finish(self) -> None:
        self._count(self.peak)

    def _count(self, peak: float) -> None:
        atol = self.tolerances.atol_at(peak)
        for beyond_rtol, if_zeros, _, worst, is_extra in self._waiting:
            self.mismatched_if_zeros += int(np.count_nonzero(if_zeros > atol))
            if count := int(np.count_nonzero(beyond_rtol > atol)):
                self.mismatched += count
                self.extra_mismatched += count if is_extra else 0
                self._note(worst)
        self._waiting = []

    def _note(self, miss: Miss) -> None:
        if all(miss.sample != other.sample for other in self.worst):
            self.worst = sorted([*self.worst, miss], key=lambda m: -m.error)[:_WORST_KEPT]

    def _break(self, reason: str, miss: Miss) -> None:
        self.broken = self.broken or reason
        self.max_abs_error, self.cosine_min = math.inf, -math.inf
        self._note(miss)

    @property
    def defect(self) -> str | None:
        compared_nothing = self.elements > 0 and self.finite == 0
        reason = self.broken or ("has no finite value to compare" if compared_nothing else None)
        return reason and f'output "{self.name}" {reason}'

    def describe(self) -> str:
        if self.defect:
            return self.defect
        if not self.mismatched:
            largest = f"; its largest error is in {self.largest}" if self.largest else ""
            return f'output "{self.name}" is within tolerance{largest}'
        first, *rest = self.worst
        others = "".join(f", then {miss.sample} (off by {miss.error:.3g})" for miss in rest)
        enough = float(Context(3, ROUND_CEILING).create_decimal(self.needed_atol))
        return (
            f'output "{self.name}" has {self.mismatched} of {self.elements} elements out of '
            f"tolerance; worst: {first}{others}; atol {enough:g} would pass at rtol "
            f"{self.tolerances.rtol:g}"
        )


@dataclass
class Agreement:
    outputs: list[OutputAgreement]
    scored: int  # the output whose top class is compared
    rows: int = 0
    rows_agreeing: int = 0
    rows_agreeing_if_zeros: int = 0

    def add(
        self, sample: str, actual: list[Array], expected: list[Array], *, lenient: bool = False
    ) -> None:
        for output, ours, theirs in zip(self.outputs, actual, expected, strict=True):
            output.add(sample, ours, theirs, lenient=lenient)
        ours, theirs = actual[self.scored].squeeze(), expected[self.scored].squeeze()
        if ours.shape != theirs.shape:
            self.rows += 1
        elif ours.size:
            classes = ours.shape[-1] if ours.ndim else 1
            ours, theirs = (_wide(scores).reshape(-1, classes) for scores in (ours, theirs))
            counted = np.isfinite(theirs).all(1) | (not lenient)
            ours, theirs = ours[counted], theirs[counted]
            # A lone value is taken for the class itself.
            top, wanted = (s.argmax(1) if classes > 1 else s[:, 0] for s in (ours, theirs))
            self.rows += len(ours)
            self.rows_agreeing += int(np.count_nonzero((top == wanted) & ~np.isnan(ours).any(1)))
            self.rows_agreeing_if_zeros += int(np.count_nonzero(wanted == 0))

    def finish(self) -> None:
        for output in self.outputs:
            output.finish()

    @property
    def defect(self) -> str | None:
        if not any(output.elements for output in self.outputs):
            return "every output is empty, so nothing was compared"
        return next(filter(None, (output.defect for output in self.outputs)), None)

    @property
    def mismatched_without_extras(self) -> float:
        """Samples that we add must not water down what the others show."""
        mismatched = sum(o.mismatched - o.extra_mismatched for o in self.outputs)
        return mismatched / max(sum(o.elements - o.extra_elements for o in self.outputs), 1)

    def metrics(self, zeroed: tuple[int, ...] = ()) -> dict[str, float]:
        """As they would be, had the outputs at the positions `zeroed` held only zeros."""
        figures = [
            (float(not o.peak), o.peak, o.mismatched_if_zeros)
            if position in zeroed
            else (o.cosine_min, o.max_abs_error, o.mismatched)
            for position, o in enumerate(self.outputs)
        ]
        cosines, errors, mismatched = zip(*figures, strict=True)
        agreeing = self.rows_agreeing_if_zeros if self.scored in zeroed else self.rows_agreeing
        share = sum(mismatched) / max(sum(o.elements for o in self.outputs), 1)
        return {
            "cosine_min": min(cosines),
            "max_abs_error": max(errors),
            "mismatched": share if zeroed else max(share, self.mismatched_without_extras),
            "top1_agreement": agreeing / max(self.rows, 1),
        }

    def dead_kernels(self) -> dict[str, tuple[int, ...]]:
        """The outputs whose loss a check must notice, by name.

        One that is meant to be zero, or whose own tolerance admits zeros, need not show by itself.
        """
        each: dict[str, tuple[int, ...]] = {
            output.name: (position,)
            for position, output in enumerate(self.outputs)
            if output.peak > LEAST_ATOL
            and (output.mismatched_if_zeros or not output.tolerances.is_own)
        }
        every = '", "'.join(output.name for output in self.outputs)
        return each or {every: tuple(range(len(self.outputs)))}

    def describe(self) -> str:
        off = [output for output in self.outputs if output.mismatched]
        shown = off or [max(self.outputs, key=lambda output: output.max_abs_error)]
        return "; ".join(output.describe() for output in shown)
