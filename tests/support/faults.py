"""Striking a process at its nth change to the file system."""

import itertools
import os
import signal
import sys

WRITES = {
    "os.mkdir",
    "os.rename",
    "os.remove",
    "os.rmdir",
    "os.chmod",
    "os.symlink",
    "ctypes.dlsym",
}


def at_step(step, strike, *, from_then_on=False):
    count = itertools.count()

    def hook(event, arguments):
        if event in WRITES or (event == "open" and arguments[2] & os.O_CREAT):
            now = next(count)
            if now == step or (from_then_on and now > step):
                strike(event)

    sys.addaudithook(hook)
    return count


def kill(_):
    os.kill(os.getpid(), signal.SIGKILL)
