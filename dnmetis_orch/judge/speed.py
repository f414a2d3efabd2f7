"""Verdicts that rest on timed runs."""

import numpy as np

from dnmetis_orch.judge.statistics import percentile_verdict, ratio_interval
from dnmetis_orch.measurements import Rounds, Rule
from dnmetis_orch.results import Verdict


def judge_percentile(rule: Rule, rounds: Rounds, quantile: float) -> tuple[Verdict, str]:
    samples, is_max = np.concatenate(rounds.milliseconds), rule.kind == "max"
    beyond = int(np.count_nonzero(samples > rule.limit if is_max else samples < rule.limit))
    allowed = 1 - quantile if is_max else quantile
    verdict = percentile_verdict(beyond, len(samples), allowed)
    message = f"{beyond} of {len(samples)} runs {'over' if is_max else 'under'} the limit"
    if verdict == "inconclusive":
        message += f", too close to {allowed:.0%} or too few to tell; raise performance.max_seconds"
    return verdict, message


def interval_of_ratio(ours: Rounds, theirs: Rounds) -> tuple[float, float] | None:
    if ours.samples_per_run:  # a rate goes against time
        ours, theirs = theirs, ours
    return ratio_interval(ours.milliseconds, theirs.milliseconds, ours.quantile)
