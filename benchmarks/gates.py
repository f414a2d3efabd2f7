"""How often a live comparison is right on a noisy machine, beside comparing two means.

gates.py [TRIALS]
"""

import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from dnmetis_orch.base.process import Children
from dnmetis_orch.base.worker import Worker, start_worker
from dnmetis_orch.judge.targets import judge
from dnmetis_orch.measurements import Baseline
from dnmetis_orch.probes.bench import Bench
from dnmetis_orch.runtime.measure import settling

from common import show, workspace
from support.jobs import case_of, job_for
from support.models import SCALED, compile_om, make_onnx
from support.packages import make_vendor, times

METRIC, ALLOWED = "execute_p50_ms", 0.05
# A clear verdict takes about half a second, so that is how long the 10% drift takes.
NOISE = "noise=0.03 stall_rate=0.01 stall_factor=10 drift=0.1 drift_seconds=0.5"
RUNS = 200
TIMING = {"iterations": RUNS, "seconds": 0, "max_seconds": 4.5}
MODEL = {"path": "m.onnx", "performance": TIMING, "targets": {METRIC: {"max_regression": "5%"}}}
CASE = case_of(MODEL, baseline={"opps": []})
ACCURACY, EXECUTE, *_ = CASE.probes


def start(folder: Path, latency_us: int, workers: ExitStack) -> Worker:
    package = make_vendor(folder / "v", body=times(1), doc=f"latency_us={latency_us}")
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(package)
    om = compile_om(make_onnx(folder / "m.onnx", SCALED, synthetic=NOISE))
    create = partial(Bench, replace(job_for(CASE), model=om, folder=folder))
    worker = workers.enter_context(
        start_worker(create, os.environ, sys.stderr.buffer, float("inf"), Children())
    )
    worker.call(ACCURACY.run)
    return worker


def in_turns(new: Worker, old: Worker) -> str:
    ours, theirs = EXECUTE.drive([new, old], settling(CASE, EXECUTE, live=True))
    return judge(CASE.rules, ours.measurements, Baseline(theirs.measurements, in_turns=True))[
        0
    ].status


def before_and_after(new: Worker, old: Worker) -> str:
    before, after = (worker.call(EXECUTE.time, RUNS, 0).mean() for worker in (old, new))
    return "failed" if after > before * (1 + ALLOWED) else "passed"


def percentages(name: str, new: Worker, old: Worker, trials: int) -> dict[str, float]:
    live: Counter[str] = Counter()
    plain: Counter[str] = Counter()
    longest = 0.0
    for _ in range(trials):
        started = time.monotonic()
        live[in_turns(new, old)] += 1
        longest = max(longest, time.monotonic() - started)
        plain[before_and_after(new, old)] += 1
    print(f"{name}: in turns {dict(live)}; before-and-after means {dict(plain)}")
    show(f"{name}: longest trial, s", longest, f"of {trials}", most=5)
    return {status: 100 * live[status] / trials for status in ("passed", "failed")}


with workspace() as root, ExitStack() as stack:
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    base, twin, slower = (
        start(root / name, us, stack) for name, us in (("a", 1000), ("b", 1000), ("c", 1100))
    )
    same = percentages("identical", twin, base, count)
    show("identical: failed, %", same["failed"], "false alarms", most=1)
    show("identical: passed, %", same["passed"], "the rest are inconclusive", least=95)
    slow = percentages("10% slower", slower, base, count)
    show("10% slower: failed, %", slow["failed"], "caught", least=95)
    show("10% slower: passed, %", slow["passed"], "missed", most=0)
