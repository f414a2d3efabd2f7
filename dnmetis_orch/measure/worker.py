"""A fresh process for one job, so that a crash or a hang costs one case and no more."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.base.process import Children, describe_exit
from dnmetis_orch.base.progress import advance
from dnmetis_orch.cann.devices import cann_log_directory
from dnmetis_orch.measure.job import ACTIVITY_SIZE, ACTIVITY_SLOTS, Job

_GRACE_SECONDS = 10
# On import, numpy's OpenBLAS spins on every core for 2^28 cycles, beside other devices' timings.
# 2^22 still keeps its threads awake between one call and the next.
_DEFAULT_ENVIRONMENT = {"OPENBLAS_THREAD_TIMEOUT": "22"}


@dataclass
class Worker:
    job: Job
    process: subprocess.Popen[bytes]
    connection: Connection
    activity: int  # a file in which the backend names the call that it is in
    deadline: float
    logs: str
    children: Children

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead worker is found, and explained, by the next receive
            self.connection.send(message)

    def call(self, method: str, *arguments: object) -> Any:
        """Calls a method of the worker's `Bench`."""
        self.send((method, arguments))
        while True:
            kind, payload = self._receive()
            if kind == "result":
                return payload
            if kind in ("error", "input"):
                self.await_exit()
                if kind == "input":  # CANN's log has nothing to say about the user's files
                    self.logs = self.logs.partition("\n")[0]
                raise self._failure(payload)
            advance(self.job.case.name, *payload)

    def _receive(self) -> tuple[str, Any]:
        # Polls for an exit too: a process that the worker started can hold its socket open.
        while not self.connection.poll(0.2) and self.process.poll() is None:
            if time.monotonic() > self.deadline:
                break
        if time.monotonic() > self.deadline:
            raise self._failure(f"timed out after {self.job.case.model.timeout:g} s{self._blame()}")
        with suppress(EOFError, OSError):
            if self.connection.poll():
                message: tuple[str, Any] = self.connection.recv()
                return message
        self.children.raise_if_cancelled()
        status = self.await_exit()
        how = "stopped answering" if status is None else describe_exit(status)
        raise self._failure(f"the worker {how}{self._blame()}")

    def await_exit(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_GRACE_SECONDS)
        return self.process.returncode

    def _blame(self) -> str:
        raw = os.pread(self.activity, ACTIVITY_SIZE * ACTIVITY_SLOTS, 0)
        slots = (raw[start : start + ACTIVITY_SIZE] for start in range(0, len(raw), ACTIVITY_SIZE))
        calls = {slot.partition(b"\0")[0].decode(errors="replace") for slot in slots} - {""}
        return f" in {', '.join(sorted(calls))}" if calls else ""

    def _failure(self, message: str) -> RunError:
        side = "under the baseline's packages: " if self.job.is_baseline else ""
        return RunError(f"{side}{message}\n{self.logs}")


@contextmanager
def start_worker(
    job: Job,
    environment: Mapping[str, str],
    cwd: Path,
    deadline: float,
    children: Children,
    locks: Sequence[int],
) -> Iterator[Worker]:
    """The worker inherits `locks`, so they are held for as long as it may be using the device."""
    log = job.folder / ("baseline-worker.log" if job.is_baseline else "worker.log")
    ours, theirs = multiprocessing.Pipe()
    with ours, theirs, tempfile.TemporaryFile() as activity, log.open("wb") as output:
        activity.write(bytes(ACTIVITY_SIZE * ACTIVITY_SLOTS))
        activity.flush()
        shared = [theirs.fileno(), activity.fileno()]
        command = [
            sys.executable,
            "-P",
            "-u",
            "-m",
            "dnmetis_orch.measure.worker_main",
            *map(str, shared),
        ]
        environment = {**_DEFAULT_ENVIRONMENT, **environment}
        with children.start(command, environment, output, cwd, [*shared, *locks]) as process:
            theirs.close()
            logs = f"log: {log}"
            if job.case.backend.is_acl:
                logs += (
                    "\nCANN's log: "
                    f"{cann_log_directory(environment)}/debug/plog/plog-{process.pid}_*.log"
                )
            worker = Worker(job, process, ours, activity.fileno(), deadline, logs, children)
            worker.send(job)
            yield worker
            worker.call("close")
            worker.await_exit()
