"""The worker process: the only one that loads a backend. It does as `worker.py` says."""

import ctypes
import faulthandler
import mmap
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from dnmetis_orch.base.errors import DnmetisError, InputError, explain
from dnmetis_orch.measure.backends import backend_errors
from dnmetis_orch.measure.bench import Bench

_PROGRESS_EVERY_SECONDS = 0.2


def _message(error: Exception) -> str:
    if error.__cause__ or not isinstance(error, DnmetisError):
        traceback.print_exception(error)
    if isinstance(error, DnmetisError | OSError):
        return explain(error)
    return f"internal error: {error!r}"


def serve(parent: Connection, activity: int) -> None:
    due = time.monotonic() + _PROGRESS_EVERY_SECONDS

    def progress(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due or done == total:
            due = time.monotonic() + _PROGRESS_EVERY_SECONDS
            parent.send(("progress", (done, total)))

    bench, method = None, ""
    try:
        with backend_errors():
            bench = Bench(parent.recv(), activity, progress)
            while method != "close":
                method, arguments = parent.recv()
                parent.send(("result", getattr(bench, method)(*arguments)))
    except Exception as error:
        parent.send(("input" if isinstance(error, InputError) else "error", _message(error)))
        if bench and method != "close":
            with suppress(Exception):
                bench.close()


if __name__ == "__main__":
    faulthandler.enable()
    shared = mmap.mmap(int(sys.argv[2]), 0)
    serve(Connection(int(sys.argv[1])), ctypes.addressof(ctypes.c_char.from_buffer(shared)))
