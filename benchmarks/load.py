"""Latency under load on a fixed 1 ms model, against M/D/1 theory and against MLPerf LoadGen."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import mlperf_loadgen as loadgen
import numpy as np

from dnmetis_orch import _core, open_model

from bare import restart_with_bare_loop
from common import show, workspace
from support.models import make_om
from support.project import Project

SECONDS, CORES = 4, os.sched_getaffinity(0)
# By rate. The two sides draw different arrivals, and a fuller queue's tail varies more with them.
ROUNDS = {300: 21, 500: 61, 800: 81}


@contextmanager
def cores_kept_awake() -> Iterator[None]:
    """LoadGen sleeps until each arrival, and an idle virtual core can wake milliseconds late."""
    # Yielding, since even an idle-class task is now and then given a whole scheduler tick.
    spin = [sys.executable, "-c", "import os\nwhile True: os.sched_yield()"]
    with ExitStack() as spinners:
        for core in CORES:
            spinner = spinners.enter_context(subprocess.Popen(spin))
            spinners.callback(spinner.kill)
            os.sched_setaffinity(spinner.pid, [core])
            os.sched_setscheduler(spinner.pid, os.SCHED_IDLE, os.sched_param(0))
        yield


def take_a_core(_: object) -> None:
    """Or LoadGen's logging thread wakes on the core that serves, and holds up the queue."""
    own, *others = sorted(CORES)
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(
            thread, [own] if thread == threading.get_native_id() else others or [own]
        )


def ours(project: Project, om: Path, rate: float, seed: int) -> dict[str, float]:
    load = {"rate": rate, "seed": seed}
    timing = {"iterations": rate * SECONDS, "seconds": 0, "max_seconds": SECONDS, "load": load}
    return project.case(om, performance=timing).metrics


def loadgen_p99_ms(om: Path, rate: float, seed: int, folder: Path) -> float:
    """Its Server scenario. It too counts from the schedule, so serving in its thread is a queue."""
    settings, logs = loadgen.TestSettings(), loadgen.LogSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.Server, loadgen.TestMode.PerformanceOnly
    settings.server_target_qps, settings.schedule_rng_seed = rate, seed
    settings.min_query_count, settings.min_duration_ms = int(rate * SECONDS), 0
    logs.log_output.outdir, logs.enable_trace = str(folder), False
    with open_model(om) as model:
        # As little Python as can be: what serving adds to the model's time lengthens the queue.
        request = _core.Request(model._session, [(1, 3)])
        responses = [response := loadgen.QuerySampleResponse(0, 0, 0)]

        def serve(queries: list[loadgen.QuerySample]) -> None:
            for query in queries:
                response.id = query.id
                request.run(0)
                loadgen.QuerySamplesComplete(responses)

        request.run(0)
        system = loadgen.ConstructSUT(serve, lambda: None)
        samples = loadgen.ConstructQSL(1, 1, take_a_core, lambda _: os.sched_setaffinity(0, CORES))
        with cores_kept_awake():
            loadgen.StartTestWithLogSettings(system, samples, settings, logs)
        loadgen.DestroyQSL(samples)
        loadgen.DestroySUT(system)
    summary = (folder / "mlperf_log_summary.txt").read_text()
    return int(re.findall(r"99\.00 percentile latency \(ns\)\s*: (\d+)", summary)[0]) / 1e6


def ideal_p99_ms(rate: int, rounds: int) -> tuple[float, float]:
    """What a 1 ms queue with no overhead gives, and the % by which two runs of it differ (1 sd)."""
    random, count = np.random.default_rng(0), rate * SECONDS
    medians, served_before = [], np.arange(count)
    for _ in range(200):
        arrived = random.exponential(1000 / rate, (rounds, count)).cumsum(axis=1)
        started = np.maximum.accumulate(arrived - served_before, axis=1) + served_before
        medians.append(np.median(np.quantile(started + 1 - arrived, 0.99, axis=1)))
    return float(np.mean(medians)), float(100 * np.sqrt(2) * np.std(medians) / np.mean(medians))


def off_by(value: float, other: float) -> float:
    return 100 * abs(value / other - 1)


restart_with_bare_loop()  # for its environment, in which open_model finds the emulator
Path("/proc/self/timerslack_ns").write_text("1")  # or each of LoadGen's sleeps ends 50 us late
with workspace() as folder:
    om = make_om(folder / "fixed", synthetic="latency_us=1000 spin_us=1000 jitter_us=0")
    project = Project(folder / "project")
    for rate, count in ROUNDS.items():
        rounds = [
            (ours(project, om, rate, seed), loadgen_p99_ms(om, rate, seed, folder))
            for seed in range(count)
        ]
        mean, p99 = (median(r[f"loaded_{name}_ms"] for r, _ in rounds) for name in ("mean", "p99"))
        share, theirs = rate / 1000, median(p99 for _, p99 in rounds)
        theory = 1 + share / (2 * (1 - share))
        detail = f"{mean:.3f} ms against {theory:.3f} ms"
        show(f"{share:.0%} load: mean, % off M/D/1", off_by(mean, theory), detail, most=10)
        ideal, chance = ideal_p99_ms(rate, count)
        detail = f"{p99:.2f} ms against {theirs:.2f} ms; ideal {ideal:.2f} ms, chance {chance:.1f}%"
        show(f"{share:.0%} load: p99, % off LoadGen", off_by(p99, theirs), detail, most=10)
