"""How far each element may be off through float16's rounding alone, beyond the usual tolerance."""

import numpy as np

from dnmetis_orch.compare.tolerance import Tolerances
from dnmetis_orch.tensors.spec import Array, is_float

MOST_RUNS = 32
GAIN = 4  # on the rounding errors, so that a few runs show each tie that a device may tip
_LEAST_NEIGHBOURS = 64
# Times an element's own deviation over all the runs: a right one is past it once in 10 million.
_OWN_DEVIATIONS = 7
# Neighbours settle most elements in a run or two, unless an element moves far less than they do.
_NEIGHBOURS_QUARTILES, _MOST_OWN_DEVIATIONS = 5, 50
_SHARE_OF_SIZE = 0.003  # three of float16's steps


def _among_neighbours(values: Array) -> list[Array]:
    """The upper quartile of each element's row, of its channel, and so on, or else of them all."""
    axes = range(values.ndim)
    found = [
        np.quantile(values, 0.75, tuple(other for other in axes if other != axis), keepdims=True)
        for axis in axes
        if values.shape[axis] > 1 and values.size >= _LEAST_NEIGHBOURS * values.shape[axis]
    ]
    return found or [np.quantile(values, 0.75)]


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def slack_by_size(expected: Array, gain: float) -> Array:
    """For a reference that cannot be run again: a share of the element, or of a usual one."""
    sizes = _finite(abs(expected.astype(float)))
    usual = np.minimum.reduce(np.broadcast_arrays(*_among_neighbours(sizes)))
    slack: Array = gain * _SHARE_OF_SIZE * np.maximum(sizes, 2 * usual)
    return slack


class MeasuredSlack:
    """Of one output for one sample, from runs of the reference with rounding errors added."""

    def __init__(self, actual: Array, expected: Array, tolerances: Tolerances) -> None:
        self._actual, self._expected = actual.reshape(expected.shape), expected.astype(float)
        sizes = _finite(abs(self._expected))
        self._usual = tolerances.atol_at(sizes.max()) + tolerances.rtol * sizes
        with np.errstate(invalid="ignore"):
            self._excess = _finite(abs(self._actual.astype(float) - self._expected) - self._usual)
        self._squares, self._runs = np.zeros(expected.shape), 0
        self._reproduced = np.zeros(expected.shape, bool)  # as where rounding tips an ArgMax
        self.values: Array = np.zeros(expected.shape)

    def add_run_in_float16(self, rounded: Array) -> None:
        if rounded.shape == self._expected.shape:
            self._reproduced |= rounded == self._actual

    def add_run(self, rounded: Array) -> None:
        if rounded.shape != self._expected.shape:
            return
        self._runs += 1
        self._reproduced |= rounded == self._actual
        if is_float(rounded.dtype):
            with np.errstate(invalid="ignore", over="ignore"):
                self._squares += _finite(((rounded - self._expected) / GAIN) ** 2)

    def settle(self) -> bool:
        """Works out `values` from the runs so far. Returns whether they explain every element."""
        deviation = np.sqrt(self._squares / max(self._runs, 1))
        nearby = np.maximum.reduce(np.broadcast_arrays(*_among_neighbours(deviation)))
        by_neighbours = np.minimum(_NEIGHBOURS_QUARTILES * nearby, _MOST_OWN_DEVIATIONS * deviation)
        by_itself = _OWN_DEVIATIONS * np.sqrt(self._squares / MOST_RUNS)
        # The usual tolerance is for rounding inside kernels. Independent errors add in quadrature.
        beyond_usual = np.hypot(np.maximum(by_neighbours, by_itself), self._usual) - self._usual
        self.values = np.where(self._reproduced, np.inf, beyond_usual)
        return bool((self._excess <= self.values).all())
