"""How far a set of samples can be trusted."""

import math
from statistics import NormalDist

import numpy as np

from dnmetis_orch.measurements import LEAST_ROUNDS
from dnmetis_orch.results import Verdict
from dnmetis_orch.tensors.spec import Array

PERCENTILE_RISK = 0.01  # as in MLPerf LoadGen
# A live comparison is looked at about ten times as it samples on, so each look gets a tenth of 1%.
LOOK_RISK = 0.001
_RESAMPLES = 2000
_GRID = 256


def _at_most(count: int, trials: int, rate: float) -> float:
    """The binomial distribution function."""
    steps = np.arange(1, count + 1)
    terms = np.concatenate(
        [[0.0], np.cumsum(np.log((trials - steps + 1) / steps * rate / (1 - rate)))]
    )
    return float(np.exp(terms + trials * math.log1p(-rate)).sum()) if count >= 0 else 0.0


def percentile_verdict(beyond: int, total: int, allowed_rate: float) -> Verdict:
    """Whether fewer than `allowed_rate` of all runs lie beyond a limit, given those that did."""
    if _at_most(beyond, total, allowed_rate) <= PERCENTILE_RISK:
        return "passed"
    if 1 - _at_most(beyond - 1, total, allowed_rate) <= PERCENTILE_RISK:
        return "failed"
    return "inconclusive"


def drift(samples: Array) -> float:
    """How far apart the medians of the first, middle and last third are, as a fraction."""
    if len(samples) < 30:
        return 0.0
    medians = [float(np.median(third)) for third in np.array_split(samples, 3)]
    return max(medians) / min(medians) - 1 if min(medians) > 0 else 0.0


def _student(risk: float, freedom: int) -> float:
    z = NormalDist().inv_cdf(1 - risk / 2)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _weighted_statistic(rounds: list[Array], weights: Array, quantile: float | None) -> Array:
    """The mean or quantile of all the rounds' samples, once for each row of round weights."""
    sizes = weights @ np.array([len(samples) for samples in rounds], float)
    if quantile is None:
        means: Array = weights @ np.array([samples.sum() for samples in rounds]) / sizes
        return means
    # Counting on a grid keeps the cost the same for a million samples as for a thousand.
    reach = 4 * (1 - quantile)
    grid = np.quantile(np.concatenate(rounds), np.linspace(max(0, 1 - reach), 1, _GRID))
    at_or_below = np.array([np.searchsorted(np.sort(samples), grid, "right") for samples in rounds])
    reached = weights @ at_or_below >= quantile * sizes[:, None]
    quantiles: Array = grid[reached.argmax(axis=1)]
    return quantiles


def ratio_interval(
    ours: list[Array], theirs: list[Array], quantile: float | None
) -> tuple[float, float] | None:
    """For ours over theirs, from rounds that took turns. None where there are too few samples.

    Whole pairs of rounds are resampled, so drift that both sides shared cancels, and samples that
    are alike within a round do not pass for independent evidence.
    """
    pairs, samples = len(ours), min(sum(map(len, ours)), sum(map(len, theirs)))
    if pairs < LEAST_ROUNDS or (quantile and quantile**samples > PERCENTILE_RISK):
        return None
    weights = (
        np.random.default_rng(0).multinomial(pairs, [1 / pairs] * pairs, _RESAMPLES).astype(float)
    )
    weights[0] = 1  # the samples as they are
    numerators, denominators = (
        np.maximum(_weighted_statistic(side, weights, quantile), 1e-9) for side in (ours, theirs)
    )
    logs = np.log(numerators / denominators)
    spread = _student(LOOK_RISK, pairs - 1) * float(logs.std()) * math.sqrt(pairs / (pairs - 1))
    low, high = np.quantile(logs, [LOOK_RISK / 2, 1 - LOOK_RISK / 2])
    # The wider of the two usual intervals: tails are lumpy, and rounds are few.
    return math.exp(min(logs[0] - spread, low)), math.exp(max(logs[0] + spread, high))
