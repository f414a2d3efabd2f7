"""When an operator's output is near enough. `mixed` and `mere_mare` are Huawei's two standards."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.operators.entry import OwnTolerance
from dnmetis_orch.tensors.compare import compare, values_per_element
from dnmetis_orch.tensors.spec import Array

_MIXED_SHARE, _CAP_ULPS = 0.01, 32
# rtol, atol and the cap of `mixed`; and the mean relative error of `mere_mare`.
_STANDARDS = {
    "float16": (2**-9, 2**-9, 0.1, 2**-10),
    "bfloat16": (2**-6, 2**-6, 1.0, 2**-7),
    "float32": (2**-10, 2**-16, 0.01, 2**-13),
    "float8_e4m3fn": (2**-2, 2**-4, 1.0, 2**-3),
    "float8_e5m2": (2**-1, 2**-3, 1.0, 2**-2),
}


class Check(NamedTuple):
    limits: _core.Limits
    share: float = 0  # that may be beyond them
    mean_relative: float = float("inf")
    rounds_golden: bool = False  # to the output's type

    def golden_for(self, actual: Array, expected: Array) -> Array:
        if not self.rounds_golden or (
            actual.dtype.kind in "iu" and expected.dtype.kind not in "iub"
        ):
            return expected
        with np.errstate(all="ignore"):
            return expected.astype(actual.dtype)

    def judge(self, actual: Array, expected: Array) -> tuple[bool, bool]:
        """Whether it is wrong, and whether an output of zeros would have been."""
        found = compare(actual, self.golden_for(actual, expected), self.limits)
        allowed = self.share * actual.size * values_per_element(actual, expected)
        is_wrong = found.unexpected or found.gross or found.mismatched > allowed
        is_off_on_average = found.relative_sum > self.mean_relative * max(found.finite, 1)
        return bool(is_wrong or is_off_on_average), found.mismatched_if_zeros > allowed

    def wrong_elements(self, actual: Array, expected: Array) -> Array:
        marks = np.zeros((actual.size, values_per_element(actual, expected)), np.uint8)
        compare(actual, self.golden_for(actual, expected), self.limits, marks)
        if not marks.any():  # only their mean is too large
            limits = _core.Limits(0, self.mean_relative)
            compare(actual, self.golden_for(actual, expected), limits, marks)
        return np.asarray(marks.any(axis=1))


@cache
def check_for(tolerance: str | OwnTolerance, dtype: np.dtype[Any]) -> Check:
    if dtype.kind in "iub" or tolerance == "exact":
        return Check(_core.Limits(0, 0), rounds_golden=True)
    import ml_dtypes

    held = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    largest = float(held.max)
    if isinstance(tolerance, OwnTolerance):
        return Check(_core.Limits(tolerance.atol, tolerance.rtol, largest=largest), tolerance.share)
    rtol, atol, cap, mean = _STANDARDS.get(dtype.name, _STANDARDS["float32"])
    if tolerance == "mere_mare":
        limits = _core.Limits(10 * mean * 1e-7, 10 * mean, largest=largest, relative=True)
        return Check(limits, mean_relative=mean, rounds_golden=True)
    return Check(_core.Limits(atol, rtol, cap, _CAP_ULPS * float(held.eps), largest), _MIXED_SHARE)
