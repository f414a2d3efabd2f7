"""What one inference costs from Python, on a model that takes no time."""

import ctypes
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dnmetis_backend
import numpy as np

from dnmetis_orch import open_model

from bare import IMAGE, TINY, Bare, Shapes, restart_with_bare_loop, synthetic
from common import in_turns, show, workspace


def per_call(call: Callable[[], object], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - started) / count


def microseconds(om: Path, shapes: Shapes, count: int) -> tuple[dict[str, float], float]:
    array, model = np.ones(shapes[0], np.float32), open_model(om)
    dnmetis_backend.backend_load(5, str(om), "")
    calls = {
        "infer": partial(model.infer, array),
        "backend_predict": partial(dnmetis_backend.backend_predict, 5, str(om), array),
    }
    bare = Bare(om, shapes)
    bare.library.bare_read_from(ctypes.c_void_p(array.ctypes.data))  # alignment sways a copy
    *ours, theirs = in_turns(
        41,
        *(partial(per_call, call, count) for call in calls.values()),
        partial(bare.request_seconds, count),
    )
    return {name: 1e6 * value for name, value in zip(calls, ours, strict=True)}, 1e6 * theirs


restart_with_bare_loop()
with workspace() as folder:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    costs, bare = microseconds(synthetic(folder / "image", IMAGE), IMAGE, 1000)
    for name, cost in costs.items():
        show(
            f"{name} / bare loop, 1x3x224x224",
            cost / bare,
            f"{cost:.2f} us against {bare:.2f} us",
            most=1.3,
        )
    costs, bare = microseconds(synthetic(folder / "tiny", TINY), TINY, 10_000)
    for name, cost in costs.items():
        show(
            f"{name}, us above the bare loop, 16 elements",
            cost - bare,
            f"{cost:.2f} us against {bare:.2f} us",
            most=3,
        )
