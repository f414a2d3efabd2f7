"""Builds bare_loop.cpp, and runs it beside dnmetis on the same emulated library."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path

import numpy as np

from dnmetis_orch.emulator.toolkit import install_emulated

from common import ROOT
from support.models import make_om

HOME = ROOT / "build/bare"
LIBRARY = HOME / "lib64/libascendcl.so"
IMAGE, TINY = ((1, 3, 224, 224), (1, 1000)), ((1, 16), (1, 16))
Shapes = tuple[tuple[int, ...], tuple[int, ...]]


def restart_with_bare_loop() -> None:
    built = HOME / "libbare.so"
    if os.environ.get("LD_PRELOAD") == str(built):
        return
    toolkit = install_emulated(HOME, ["Ascend310P3"])
    source = [f"-I{ROOT}/native/acl", ROOT / "benchmarks/bare_loop.cpp", LIBRARY]
    subprocess.run(
        ["c++", "-O2", "-std=c++17", "-shared", "-fPIC", *source, "-o", built], check=True
    )
    os.execve(
        sys.executable, sys.orig_argv, toolkit.environment.applied_to() | {"LD_PRELOAD": str(built)}
    )


def synthetic(path: Path, shapes: Shapes, timing: str = "") -> Path:
    x, y = (",".join(map(str, shape)) for shape in shapes)
    return make_om(path, f"g (float[{x}] x) => (float[{y}] y) {{}}", synthetic=timing)


class Bare:
    """On a thread of its own, because ACL's current context belongs to a thread."""

    def __init__(self, om: Path, shapes: Shapes) -> None:
        self.library, self._thread = ctypes.CDLL(None), ThreadPoolExecutor(1)
        self.library.bare_requests.restype = ctypes.c_double
        sizes = (ctypes.c_size_t(4 * prod(shape)) for shape in shapes)
        self._thread.submit(self.library.bare_open, bytes(om), *sizes).result()

    def request_seconds(self, count: int) -> float:
        return float(self._thread.submit(self.library.bare_requests, count).result())

    def median_execute_seconds(self, count: int) -> float:
        samples = np.empty(count)
        self._thread.submit(
            self.library.bare_executes, count, ctypes.c_void_p(samples.ctypes.data)
        ).result()
        return float(np.median(samples))
