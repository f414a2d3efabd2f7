"""How long each phase is timed: to the minimums, then on until its targets are settled."""

import math
import random
import time
from collections.abc import Callable

from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.statistics import LEAST_ROUNDS
from dnmetis_orch.measure.worker import Worker
from dnmetis_orch.scenario.models import Performance
from dnmetis_orch.tensors.spec import Array

Side = tuple[Worker, Evidence]
_ROUND_SECONDS = {"execute": 0.01, "latency": 0.01, "throughput": 0.05}
_LEAST_IN_ROUND = {"execute": 3, "latency": 3, "throughput": 8}
_MOST_RUNS = 4_000_000


def _enter(phase: str, side: Side) -> list[Array]:
    worker, evidence = side
    evidence.notes += worker.call("enter", phase)
    return evidence.timings.rounds.setdefault(phase, [])


def _stop_time(performance: Performance, side: Side) -> float:
    """Sampling on must not turn an inconclusive case into one that timed out."""
    now = time.monotonic()
    return now + min(performance.max_seconds, (side[0].deadline - now) / 2)


def sample_alone(
    phase: str, side: Side, performance: Performance, settled: Callable[[], bool]
) -> None:
    worker, evidence = side
    rounds = _enter(phase, side)
    started, stop = time.monotonic(), _stop_time(performance, side)
    rounds.append(worker.call("time", performance.iterations, performance.seconds))
    while not settled():
        runs, now = evidence.timings.runs(phase), time.monotonic()
        # Doubling keeps the looks few, and each look is a chance of a wrong verdict.
        more = min(runs, int((stop - now) * runs / (now - started)), _MOST_RUNS - runs)
        if more < 1:
            return
        rounds.append(worker.call("time", more, 0))


def sample_in_turns(
    phase: str, sides: list[Side], performance: Performance, settled: Callable[[], bool]
) -> None:
    """Short rounds in random order, so that whatever else the machine does falls on both alike."""
    turns = [(side[0], _enter(phase, side)) for side in sides]
    least = _LEAST_IN_ROUND[phase] * (performance.streams if phase == "throughput" else 1)
    pilot = sides[0][0].call("time", least, _ROUND_SECONDS[phase])
    sides[1][0].call("time", least, _ROUND_SECONDS[phase])
    count = int(pilot[0, 0]) if phase == "throughput" else len(pilot)

    started, stop = time.monotonic(), _stop_time(performance, sides[0])
    pairs, next_look = 0, LEAST_ROUNDS
    while True:
        for worker, rounds in random.sample(turns, 2):
            rounds.append(worker.call("time", count, 0))
        pairs, now = pairs + 1, time.monotonic()
        if pairs * count < performance.iterations or now - started < performance.seconds:
            continue
        if now >= stop or pairs * count >= _MOST_RUNS or (pairs >= next_look and settled()):
            return
        if pairs >= next_look:
            next_look = math.ceil(pairs * 1.5)
