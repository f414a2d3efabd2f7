"""One model on one device, inside a worker: what the probes exercise."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.backends.buffers import POISON, Buffers
from dnmetis_orch.backends.loading import LoadedBackend, specs_of
from dnmetis_orch.base.errors import WARNING, RunError
from dnmetis_orch.base.worker_main import Channel
from dnmetis_orch.cann.acl_calls import AclCalls
from dnmetis_orch.metrics.metric import RanBatch
from dnmetis_orch.probes.batches import Batcher
from dnmetis_orch.probes.job import Description, Job
from dnmetis_orch.probes.lanes import Lane
from dnmetis_orch.probes.pool import Budget, Kept, Pool
from dnmetis_orch.tensors.spec import Array

_MOSTLY_FULL = 0.5


def _read_ahead(model: Path) -> None:
    """A model that `atc` has just written is in the page cache, so one from our cache must be."""
    for path in [model, *model.parent.glob("weight/*")] if model.suffix == ".om" else ():
        with suppress(OSError), path.open("rb", buffering=0) as file:
            while file.read(1 << 16):
                pass


class Bench:
    def __init__(self, job: Job, channel: Channel | None = None) -> None:
        self.job, self._channel = job, channel
        self._backend = LoadedBackend(job.backend, job.acl_libraries)
        self.sessions: list[_core.Session] = []
        self.lanes: list[Lane] = []  # one for each session
        self.pool = Pool(Budget(0, 0))
        self.backlog_ns = 0  # how far behind the last round under load ended
        self.notes: dict[str, None] = {}
        # The dataset settles these.
        self.batch, self.batch_follows_data, self.first_execute_ns = 1, False, 0
        self._first_shapes = ""
        self.files_read: dict[str, str] = {}
        if job.is_timed:
            _read_ahead(job.model)
        try:
            started, session = time.perf_counter_ns(), self._open()
            self.load_ns = float(session.fact("load_ns") or time.perf_counter_ns() - started)
            self.device_memory_bytes = session.fact("device_memory_bytes")
            self._library = session.fact("library")
            self.inputs, self.outputs = specs_of(session.inputs()), specs_of(session.outputs())
            told = {
                i: session.fact(f"aipp:{i}") for i in range(len(self.inputs)) if job.backend.is_acl
            }
            self.aipp = {position: bytes.fromhex(info) for position, info in told.items() if info}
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

    def acl(self, beside: Sequence[str] = ()) -> AclCalls:
        assert self._channel is not None
        return AclCalls(self.job.acl_libraries, self._channel.activity(), beside)

    def run_loaded_afresh(self, inputs: list[Array]) -> None:
        self._unload()
        buffers = Buffers(self._open(), [array.shape for array in inputs])
        for target, array in zip(buffers.inputs, inputs, strict=True):
            target[...] = array
        buffers.request.run(POISON)

    def describe(self) -> Description:
        """Once the dataset has run, since the data may settle the batch."""
        names = [output.name for output in self.outputs]
        return Description(self._library, names, self.batch, self._first_shapes)

    def _execute(self, buffers: Buffers) -> None:
        if self._first_shapes:
            buffers.request.run(POISON)
            return
        buffers.poison()
        _core.time_execute([buffers.request], 1, 0, first := np.empty(1, np.int64))
        self.first_execute_ns = int(first[0])
        self._first_shapes = str([array.shape for array in buffers.inputs])

    def _run(self, batcher: Batcher, job: Job) -> Generator[RanBatch, None, None]:
        done, total = 0, len(job.index.names)
        with closing(batcher.batches()) as batches:
            for buffers, samples in batches:
                try:
                    self._execute(buffers)
                except _core.BackendError as error:
                    shapes = ", ".join(str(list(array.shape)) for array in buffers.inputs)
                    where = "" if job.index.generated else f"\non {samples[0].id}, as {shapes}"
                    raise _core.BackendError(f"{error}{where}") from None
                outputs = buffers.outputs()
                for note in buffers.check_written(outputs):
                    self.notes[note] = None
                positions = slice(done, done := done + len(samples))
                yield RanBatch(samples, positions, batcher.rows, buffers.inputs, outputs)
                if self._channel:
                    self._channel.progress(job.name, done, total)
        if done != total:
            raise RunError(f"only {done} of {total} samples ran")

    def run_dataset(self, budget: Budget | None) -> Generator[RanBatch, None, None]:
        """Runs every sample, on poisoned buffers. With a budget, it keeps a pool for timing."""
        batcher = Batcher(self.sessions[0], self.job)
        self.notes, self.pool = dict.fromkeys(batcher.feed.notes), Pool(budget or Budget(0, 0))
        filled = []
        with closing(self._run(batcher, self.job)) as batches:
            for batch in batches:
                filled.append(len(batch.samples))
                if budget:
                    self.pool.offer(batch.samples[0].id, batch.inputs, batch.outputs)
                yield batch
        self.batch, self.batch_follows_data = batcher.batch, batcher.follows_data
        self.files_read = batcher.feed.files_read()
        self.notes |= dict.fromkeys(batcher.feed.closing_notes())
        rows, share = batcher.rows, sum(filled) / len(filled) / batcher.rows
        if max(filled) < rows:
            note = f"{WARNING}no batch held over {max(filled)} samples in its {rows} rows"
            self.notes[f"{note}; the rest repeat the first, and timing counts them"] = None
        elif budget and share < _MOSTLY_FULL:
            note = f"{WARNING}batches were {share:.0%} full, and timing counts their padding"
            self.notes[f"{note}; a change of shape ends a batch"] = None

    def run_also(self, job: Job) -> Generator[RanBatch, None, None]:
        """Another job's dataset, which is not timed."""
        return self._run(Batcher(self.sessions[0], job), job)

    def prepare_lanes(self, streams: int = 1, slots: int = 0) -> list[Kept]:
        """With `slots`, for that many overlapped requests on each stream. Returns their batches."""
        batches = self.pool.batches()
        if streams * self.pool.nbytes > self.pool.budget.usual_bytes:
            batches = batches[: max(1, len(batches) // streams)]
        if slots or self.sessions[0].slots or len(self.sessions) != streams:
            self._unload()  # ACL locks a loaded model to the kind of execute that it first saw
            self.lanes = [Lane(self._open(slots), batches) for _ in range(streams)]
            for lane in self.lanes:
                lane.prime()
        elif not self.lanes:
            self.lanes = [Lane(self.sessions[0], batches)]
        return batches
