"""One model on one device, inside a worker: the accuracy pass, then rounds of timing."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.base.errors import RunError
from dnmetis_orch.judge.evidence import Evidence
from dnmetis_orch.measure.backends import LoadedBackend, specs_of
from dnmetis_orch.measure.batches import POISON, Batch, Batcher
from dnmetis_orch.measure.job import ACTIVITY_SIZE, Job
from dnmetis_orch.measure.reference import new_agreement
from dnmetis_orch.measure.scoring import Scorer
from dnmetis_orch.scenario.models import Performance
from dnmetis_orch.tensors.spec import Array

SLOTS = 4
MOST_SAMPLES = 1_000_000  # for one round, unless more iterations are asked for
_MOST_KEPT, _MOST_KEPT_BYTES = 8, 64 << 20


@dataclass(frozen=True)
class _Kept:
    """A batch from the accuracy pass, to time with and to check against."""

    name: str
    inputs: list[Array]
    outputs: list[Array]


class Bench:
    def __init__(self, job: Job, activity: int, progress: Callable[[int, int], None]) -> None:
        self._job, self._activity, self._progress = job, activity, progress
        self._performance = job.case.model.performance or Performance()
        self._backend = LoadedBackend(job.case.backend, job.acl_libraries)
        self._sessions: list[_core.Session] = []
        self._kept: list[_Kept] = []
        self._lanes: list[list[Batch]] = []
        self._phase: str | None = None
        self._turn = 0

    def _open(self, slots: int = 0) -> _core.Session:
        activity = self._activity and self._activity + ACTIVITY_SIZE * len(self._sessions)
        self._sessions.append(
            self._backend.open(self._job.model, self._job.device, slots, activity)
        )
        return self._sessions[-1]

    def _unload(self) -> None:
        with ExitStack() as closers:
            while self._sessions:
                closers.callback(self._sessions.pop().close)
        self._lanes = []

    def close(self) -> None:
        try:
            self._unload()
        finally:
            self._backend.core.shutdown(self._activity)

    def accuracy(self) -> Evidence:
        started = time.perf_counter_ns()
        session = self._open()
        load_ns = float(session.fact("load_ns") or time.perf_counter_ns() - started)
        evidence = Evidence(library=session.fact("library"), figures={"load_ms": load_ns / 1e6})
        if memory := session.fact("device_memory_bytes"):
            evidence.figures["device_memory_mb"] = int(memory) / 2**20
        if not self._performance.check_outputs:
            evidence.notes.append("check_outputs is off, so timed runs were not checked")
        self._outputs = specs_of(session.outputs())
        evidence.outputs = [spec.name for spec in self._outputs]
        batcher = Batcher(session, self._job, evidence.notes)
        with ExitStack() as cleanup:
            scorer = Scorer(self._job, specs_of(session.inputs()), self._outputs, evidence, cleanup)
            self._run_dataset(batcher, scorer, evidence)
            scorer.finish()
        evidence.batch = evidence.timings.batch = batcher.batch
        if batcher.follows_data:  # the timed batches may then differ in size
            evidence.timings.batch = fmean((*kept.inputs[0].shape, 1)[0] for kept in self._kept)
        evidence.input_shapes = str([array.shape for array in self._kept[0].inputs])
        return evidence

    def _run_dataset(self, batcher: Batcher, scorer: Scorer, evidence: Evidence) -> None:
        total, keep_from = len(scorer.names), 0.0
        with closing(batcher.batches()) as batches:
            for batch, count in batches:
                if evidence.samples:
                    batch.request.run(POISON)
                else:
                    first = np.empty(1, np.int64)
                    batch.request.poison(POISON)
                    _core.time_execute(batch.request, 1, 0, first)
                    evidence.figures["first_execute_ms"] = int(first[0]) / 1e6
                outputs = batch.checked_outputs(evidence.notes)
                # Spread over the dataset, whose shapes and costs may change along it.
                if evidence.samples >= keep_from and (count == batcher.rows or not self._kept):
                    name = scorer.names[evidence.samples]
                    if count < batcher.rows and self._job.case.model.performance:
                        evidence.notes.append(
                            f"too few samples to fill a batch, so timing repeats {name}"
                        )
                    self._kept.append(
                        _Kept(name, [array.copy() for array in batch.inputs], outputs)
                    )
                    size = sum(array.nbytes for array in batch.inputs + outputs)
                    keep_from += total / max(1, min(_MOST_KEPT, _MOST_KEPT_BYTES // max(size, 1)))
                scorer.add(batch.inputs, outputs, batcher.rows, count)
                self._progress(evidence.samples, total)
        if evidence.samples != total:
            raise RunError(f"only {evidence.samples} of {total} samples ran")

    def _lane(self, session: _core.Session) -> list[Batch]:
        lane = []
        for position in range(max(len(self._kept), session.slots)):
            kept = self._kept[position % len(self._kept)]
            lane.append(Batch(session, [array.shape for array in kept.inputs]))
            for target, array in zip(lane[-1].inputs, kept.inputs, strict=True):
                target[...] = array
        return lane

    def enter(self, phase: str) -> list[str]:
        """Readies a phase and warms it up. Returns notes."""
        overlapped = phase == "throughput"
        if overlapped:
            self._unload()  # ACL locks a loaded model to the kind of execute that it first saw
            self._lanes = [self._lane(self._open(SLOTS)) for _ in range(self._performance.streams)]
        elif not self._lanes:
            self._lanes = [self._lane(self._sessions[0])]
        self._phase = phase
        if self._performance.warmup:
            self.time(self._performance.warmup * len(self._lanes), 0)
        if overlapped and self._job.case.backend.is_acl and not self._sessions[0].slots:
            return [
                "output sizes are known only after a run, so throughput has no overlapped copies"
            ]
        return []

    def time(self, count: int, seconds: float) -> Array:
        """One round of at least this many runs and seconds, in the form that `Timings` holds."""
        lane = self._lanes[0]
        if self._phase == "execute":
            parts = max(1, min(len(lane), count // 10))
            return np.concatenate(
                [
                    self._time_execute(math.ceil(count / parts), seconds / parts, parts)
                    for _ in range(parts)
                ]
            )
        for batches in self._lanes:
            batches[0].request.poison(POISON)
            for batch in batches[1:]:
                batch.request.poison_host(POISON)
        if self._phase == "latency":
            samples = np.empty((max(count, MOST_SAMPLES if seconds else 0), 3), np.int64)
            samples = samples[
                : _core.time_latency([b.request for b in lane], count, seconds, samples)
            ]
            ran = len(samples)
        else:
            requests = [[batch.request for batch in batches] for batches in self._lanes]
            samples = np.array([_core.time_throughput(requests, count, seconds)])
            ran = math.ceil(count / len(self._lanes))
        for batches in self._lanes:
            for position, batch in enumerate(batches[:ran]):
                self._check(batch, position)
        return samples

    def _time_execute(self, count: int, seconds: float, parts: int) -> Array:
        position = self._turn % len(self._lanes[0])
        self._turn += 1
        batch = self._lanes[0][position]
        samples = np.empty(max(count, MOST_SAMPLES // parts if seconds else 0), np.int64)
        batch.request.poison(POISON)
        timed = _core.time_execute(batch.request, count, seconds, samples)
        self._check(batch, position)
        return samples[:timed]

    def _check(self, batch: Batch, position: int) -> None:
        if not self._performance.check_outputs:
            return
        kept = self._kept[position % len(self._kept)]
        agreement = new_agreement(self._job.case.model.reference, self._outputs)
        for output, timed, first in zip(
            agreement.outputs, batch.outputs(), kept.outputs, strict=True
        ):
            if timed.shape != first.shape or timed.tobytes() != first.tobytes():
                output.add(kept.name, timed, first)
            if output.mismatched:
                raise RunError(
                    f"the {self._phase} phase gave other results than the accuracy run, so its "
                    f"timings mean nothing: {output.describe()}"
                )
