"""How often a live comparison is right on a noisy machine, beside comparing two means.

gates.py [TRIALS]
"""

import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from dnmetis_orch.base.process import Children
from dnmetis_orch.judge.case import is_settled, live_standard
from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.judge.targets import judge_rule
from dnmetis_orch.measure.job import Job
from dnmetis_orch.measure.sampling import sample_in_turns
from dnmetis_orch.measure.worker import Worker, start_worker
from dnmetis_orch.scenario.cases import cases_of
from dnmetis_orch.scenario.load import scenario_from
from dnmetis_orch.scenario.models import Performance

from common import show, workspace
from support.acl import EMULATOR
from support.models import SCALED, compile_om, make_onnx
from support.packages import make_vendor, times

METRIC, ALLOWED = "execute_p50_ms", 0.05
# A clear verdict takes about half a second, so that is how long the 10% drift takes.
NOISE = "noise=0.03 stall_rate=0.01 stall_factor=10 drift=0.1 drift_seconds=0.5"
PERFORMANCE = Performance(iterations=200, seconds=0, max_seconds=4.5)
MODEL = {"path": "m.onnx", "targets": {METRIC: {"max_regression": "5%"}}}
(CASE,) = cases_of(scenario_from({"models": [MODEL], "baseline": {"opps": []}}, "gates"))


def start(folder: Path, latency_us: int, workers: ExitStack) -> Worker:
    package = make_vendor(folder / "v", body=times(1), doc=f"latency_us={latency_us}")
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(package)
    om = compile_om(make_onnx(folder / "m.onnx", SCALED, synthetic=NOISE))
    job = Job(CASE, om, 0, (EMULATOR,), None, folder)
    worker = workers.enter_context(
        start_worker(job, os.environ, folder, float("inf"), Children(), [])
    )
    worker.call("accuracy")
    return worker


def in_turns(new: Worker, old: Worker) -> str:
    ours, theirs = Evidence(), Evidence()
    sample_in_turns(
        "execute",
        [(new, ours), (old, theirs)],
        PERFORMANCE,
        partial(is_settled, CASE, "execute", ours, theirs),
    )
    metric, value = CASE.model.metrics[METRIC], ours.timings.value(METRIC)
    return judge_rule(
        METRIC, metric, "max_regression", ALLOWED, value, ours, live_standard(theirs)
    ).status


def before_and_after(new: Worker, old: Worker) -> str:
    before, after = (worker.call("time", PERFORMANCE.iterations, 0).mean() for worker in (old, new))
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
