"""What dnmetis relies on in any backend. Run as a process of its own, since a backend may crash."""

import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from dnmetis_orch import _core
from dnmetis_orch.base.errors import DnmetisError, RunError
from dnmetis_orch.measure.backends import LoadedBackend, backend_errors, specs_of
from dnmetis_orch.measure.batches import POISON, Batch, Batcher
from dnmetis_orch.measure.job import Job
from dnmetis_orch.measure.reference import Expected, new_agreement
from dnmetis_orch.scenario.models import Reference
from dnmetis_orch.tensors.spec import Array, is_float

_GUARD_BYTES = 256


class Subject:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.backend = LoadedBackend(job.case.backend, job.acl_libraries)

    @contextmanager
    def opened(self, slots: int = 0) -> Iterator[tuple[_core.Session, Batch]]:
        """A session, and a request filled with the same seeded input every time."""
        session = self.backend.open(self.job.model, self.job.device, slots)
        try:
            yield session, next(Batcher(session, self.job, []).batches())[0]
        finally:
            session.close()

    def expected(self) -> list[Array]:
        with self.opened() as (_, batch):
            return _run(batch)


def _run(batch: Batch) -> list[Array]:
    batch.request.run(POISON)
    return batch.outputs()


def _alike(first: list[Array], second: list[Array]) -> bool:
    return all(
        a.shape == b.shape
        and (
            a.tobytes() == b.tobytes()
            or np.allclose(a.astype(complex), b.astype(complex), 1e-3, 1e-3)
        )
        for a, b in zip(first, second, strict=True)
    )


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise RunError(otherwise)


def _scramble(batch: Batch) -> None:
    for array in batch.inputs:
        array[...] = -4 * array.astype(np.float32) if is_float(array.dtype) else array == 0


def _require_refusal(attempt: Callable[[], _core.Session]) -> None:
    try:
        attempt().close()
    except (_core.BackendError, DnmetisError) as error:
        _require(str(error), "the error has no message")
        return
    raise RunError("open succeeded")


def refuses_a_missing_model(subject: Subject) -> None:
    missing = subject.job.folder / f"missing{subject.job.model.suffix}"
    _require_refusal(lambda: subject.backend.open(missing, subject.job.device))


def refuses_an_unknown_option(subject: Subject) -> None:
    job, choice = subject.job, subject.job.case.backend
    odd = choice.model_copy(update={"options": {**choice.options, "no_such_option": "1"}})
    kept = []  # a Python backend must outlive its session

    def attempt() -> _core.Session:
        kept.append(LoadedBackend(odd, job.acl_libraries))
        return kept[0].open(job.model, job.device)

    _require_refusal(attempt)


def writes_every_output(subject: Subject) -> None:
    notes: list[str] = []
    with subject.opened() as (_, batch):
        _require(_run(batch), "the model has no outputs")
        batch.checked_outputs(notes)
    _require(not notes, "; ".join(notes))


def stays_inside_its_buffers(subject: Subject) -> None:
    with subject.opened() as (session, batch):
        batch.request.copy_in()
        session.execute()
        sizes = [spec.nbytes for spec in specs_of(session.outputs())]
        buffers = [np.full(size + _GUARD_BYTES, 0xA5, np.uint8) for size in sizes]
        session.copy_out([buffer.ctypes.data for buffer in buffers])
    _require(
        all((b[-_GUARD_BYTES:] == 0xA5).all() for b in buffers),
        "copy_out wrote past an output's end",
    )


def reads_its_inputs(subject: Subject) -> None:
    with subject.opened() as (_, batch):
        first = _run(batch)
        _scramble(batch)
        same = all(a.tobytes() == b.tobytes() for a, b in zip(first, _run(batch), strict=True))
    _require(not same, "other inputs gave the very same outputs")


def executes_again_on_its_own_copy(subject: Subject) -> None:
    with subject.opened() as (session, batch):
        first = _run(batch)
        batch.request.copy_in()
        _scramble(batch)
        session.execute()
        session.execute()
        batch.request.copy_out()
        _require(
            _alike(first, batch.outputs()),
            "execute read the host's buffer, or changed its own input",
        )


def keeps_sessions_apart(subject: Subject) -> None:
    expected = subject.expected()
    with subject.opened() as (session, ours), subject.opened() as (_, theirs):
        ours.request.copy_in()
        _scramble(theirs)
        _run(theirs)
        session.execute()
        ours.request.copy_out()
        _require(_alike(expected, ours.outputs()), "one session's run changed another's result")


def runs_from_any_thread(subject: Subject) -> None:
    with subject.opened() as (_, batch), ThreadPoolExecutor(1) as other:
        _require(
            _alike(_run(batch), other.submit(_run, batch).result()),
            "another thread got other results",
        )


def runs_in_parallel_and_overlapped(subject: Subject) -> None:
    expected = subject.expected()
    with subject.opened(2) as first, subject.opened(2) as second:
        lanes = [
            [batch, next(Batcher(session, subject.job, []).batches())[0]]
            for session, batch in (first, second)
        ]
        for batch in lanes[0] + lanes[1]:
            batch.request.poison(POISON)
        _core.time_throughput([[batch.request for batch in lane] for lane in lanes], 12, 0)
        _require(
            all(_alike(expected, b.outputs()) for b in lanes[0] + lanes[1]),
            "the results differ from a lone run's",
        )


def agrees_with_onnx_runtime(subject: Subject) -> None:
    reference = Reference(model=subject.job.model, atol=0.05, rtol=0.05)  # room for 16-bit floats
    with subject.opened() as (session, batch):
        inputs, outputs, actual = (
            specs_of(session.inputs()),
            specs_of(session.outputs()),
            _run(batch),
        )
        agreement = new_agreement(reference, outputs)
        agreement.add(
            "the input",
            actual,
            Expected(reference, inputs, outputs).for_batch(batch.inputs, 1, [""], [actual])[0],
        )
    _require(not agreement.metrics()["mismatched"], agreement.describe())


CHECKS = (
    refuses_a_missing_model,
    refuses_an_unknown_option,
    writes_every_output,
    stays_inside_its_buffers,
    reads_its_inputs,
    executes_again_on_its_own_copy,
    keeps_sessions_apart,
    runs_from_any_thread,
    runs_in_parallel_and_overlapped,
)


def main(folder: Path) -> None:
    """Appends each check's name to `results` before it, and what went wrong, or None, after."""
    job: Job = pickle.loads((folder / "job").read_bytes())
    subjects: list[Subject] = []

    with (folder / "results").open("ab", buffering=0) as results:

        def attempt(name: str, step: Callable[[], object]) -> None:
            pickle.dump(name, results)
            try:
                with backend_errors():
                    step()
                pickle.dump(None, results)
            except DnmetisError as error:
                pickle.dump(str(error), results)

        attempt("loads", lambda: subjects.append(Subject(job)))
        for subject in subjects:
            for check in (
                *CHECKS,
                *[agrees_with_onnx_runtime] * (job.model.suffix.lower() == ".onnx"),
            ):
                attempt(check.__name__.replace("_", " "), partial(check, subject))
            attempt("shuts down", subject.backend.core.shutdown)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
