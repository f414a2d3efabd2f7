"""One model on one device, inside a worker: what the probes exercise."""

import itertools
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.backends.buffers import POISON, Buffers
from dnmetis_orch.backends.loading import LoadedBackend, specs_of
from dnmetis_orch.base.errors import RunError
from dnmetis_orch.base.worker_main import Channel
from dnmetis_orch.metrics.metric import RanBatch
from dnmetis_orch.metrics.reference import Reference
from dnmetis_orch.probes.batches import Batcher
from dnmetis_orch.probes.job import Description, Job
from dnmetis_orch.tensors.agreement import OutputAgreement
from dnmetis_orch.tensors.spec import Array

_MOST_KEPT, _MOST_KEPT_BYTES = 8, 64 << 20


class Kept(NamedTuple):
    """A batch from the pass over the dataset, to time with and to check against."""

    name: str
    inputs: list[Array]
    outputs: list[Array]
    is_padded: bool


class Bench:
    def __init__(self, job: Job, channel: Channel | None = None) -> None:
        self.job, self._channel = job, channel
        self._backend = LoadedBackend(job.backend, job.acl_libraries)
        self.sessions: list[_core.Session] = []
        self.lanes: list[list[Buffers]] = []  # for each session, requests that hold `kept`
        self.kept: list[Kept] = []
        self.notes: dict[str, None] = {}
        self.turns = itertools.count()
        self.batch, self.timed_batch, self.first_execute_ns = 1, 1.0, 0  # the dataset settles these
        try:
            started, session = time.perf_counter_ns(), self._open()
            self.load_ns = float(session.fact("load_ns") or time.perf_counter_ns() - started)
            self.device_memory_bytes = session.fact("device_memory_bytes")
            self._library = session.fact("library")
            self.inputs, self.outputs = specs_of(session.inputs()), specs_of(session.outputs())
        except Exception:
            with suppress(RunError):
                self.close()
            raise

    def _open(self, slots: int = 0) -> _core.Session:
        activity = self._channel.activity(len(self.sessions)) if self._channel else 0
        self.sessions.append(self._backend.open(self.job.model, self.job.device, slots, activity))
        return self.sessions[-1]

    def _unload(self) -> None:
        self.lanes = []  # first: their arrays would keep the model loaded
        with ExitStack() as closers:
            while self.sessions:
                closers.callback(self.sessions.pop().close)

    def close(self) -> None:
        try:
            self._unload()
        finally:
            self._backend.table.shutdown(self._channel.activity() if self._channel else 0)

    def describe(self) -> Description:
        """Once the dataset has run, since the data may settle the batch."""
        shapes = str([array.shape for array in self.kept[0].inputs])
        return Description(self._library, [o.name for o in self.outputs], self.batch, shapes)

    def run_dataset(self) -> Generator[RanBatch, None, None]:
        """Runs every sample, on poisoned buffers, and keeps some batches for timing."""
        batcher = Batcher(self.sessions[0], self.job)
        self.notes, self.kept = dict.fromkeys(batcher.feed.notes), []
        done, total, keep_from = 0, len(self.job.index.names), 0.0
        with closing(batcher.batches()) as batches:
            for buffers, samples in batches:
                if done:
                    buffers.request.run(POISON)
                else:
                    buffers.poison()
                    _core.time_execute(buffers.request, 1, 0, first := np.empty(1, np.int64))
                    self.first_execute_ns = int(first[0])
                outputs = buffers.outputs()
                for note in buffers.check_written(outputs):
                    self.notes[note] = None
                is_padded = len(samples) < batcher.rows
                # Spread over the dataset, whose shapes and costs may change along it.
                if done >= keep_from and not (is_padded and self.kept):
                    inputs = [array.copy() for array in buffers.inputs]
                    self.kept.append(Kept(samples[0].id, inputs, outputs, is_padded))
                    size = sum(array.nbytes for array in inputs + outputs)
                    keep_from += total / max(1, min(_MOST_KEPT, _MOST_KEPT_BYTES // max(size, 1)))
                positions = slice(done, done := done + len(samples))
                yield RanBatch(samples, positions, batcher.rows, buffers.inputs, outputs)
                if self._channel:
                    self._channel.progress(self.job.name, done, total)
        if done != total:
            raise RunError(f"only {done} of {total} samples ran")
        self.batch = self.timed_batch = batcher.batch
        if batcher.follows_data:  # the timed batches may then differ in size
            self.timed_batch = fmean((*kept.inputs[0].shape, 1)[0] for kept in self.kept)

    def _lane(self, session: _core.Session) -> list[Buffers]:
        lane = []
        for kept in itertools.islice(
            itertools.cycle(self.kept), max(len(self.kept), session.slots)
        ):
            lane.append(Buffers(session, [array.shape for array in kept.inputs]))
            for target, array in zip(lane[-1].inputs, kept.inputs, strict=True):
                target[...] = array
        return lane

    def prepare_lanes(self, streams: int = 1, slots: int = 0) -> None:
        """With `slots`, for that many overlapped requests on each stream."""
        if slots or self.sessions[0].slots or len(self.sessions) != streams:
            self._unload()  # ACL locks a loaded model to the kind of execute that it first saw
            self.lanes = [self._lane(self._open(slots)) for _ in range(streams)]
        elif not self.lanes:
            self.lanes = [self._lane(self.sessions[0])]

    def poisoned_requests(self) -> list[list[_core.Request]]:
        for first, *rest in self.lanes:
            first.poison()
            for buffers in rest:
                buffers.request.poison_host(POISON)
        return [[buffers.request for buffers in lane] for lane in self.lanes]

    def check(self, buffers: Buffers, position: int, reference: Reference, phase: str) -> None:
        """That a lane's request gave what the pass over the dataset gave, within the tolerances."""
        kept, tolerances = self.kept[position % len(self.kept)], reference.for_outputs(self.outputs)
        for tolerance, timed, first in zip(
            tolerances, buffers.outputs(), kept.outputs, strict=True
        ):
            output = OutputAgreement(*tolerance)
            if timed.shape != first.shape or timed.tobytes() != first.tobytes():
                output.add(kept.name, timed, first)
            if output.mismatched:
                raise RunError(
                    f"the {phase} phase gave other results than the accuracy run, so its "
                    f"timings mean nothing: {output.describe()}"
                )
