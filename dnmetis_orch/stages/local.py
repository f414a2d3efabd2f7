"""Where cases run: this host's devices, one case at a time on each."""

import os
import queue
import time
from concurrent.futures import ThreadPoolExecutor

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.progress import log
from dnmetis_orch.cann.devices import device_lock, physical_device
from dnmetis_orch.results import CaseResult
from dnmetis_orch.stages.case import CaseRun, Run
from dnmetis_orch.stages.site import Site


def _lock_for(case: CaseRun, device: int, run: Run) -> Lock:
    environment = run.site.toolkit.environment.applied_to() if run.site.toolkit else os.environ
    backend = case.case.backend
    name = (
        f"npu-{physical_device(device, environment)}"
        if backend.is_acl
        else f"{backend.label}-{device}"
    )
    return device_lock(name, environment, f"case {case.case.name}")


def take_device(case: CaseRun, devices: list[int], run: Run) -> tuple[int, Lock]:
    """Any device that is free, whether our other cases or another process hold the rest."""
    started, announced = time.monotonic(), False
    while True:
        for device in devices:
            lock = _lock_for(case, device, run)
            if lock.try_acquire():
                return device, lock
            holders = f"{lock.path}, held by {lock.holders()}"
            lock.release()
        waited = time.monotonic() - started
        if waited > run.settings.lock_timeout:
            raise RunError(
                f"no device came free in {run.settings.lock_timeout:g} s: {holders}; "
                "raise --lock-timeout"
            )
        if waited > 1 and not announced:
            log.info("%s is waiting for %s", case.case.name, holders)
            announced = True
        run.children.cancelled.wait(0.05)
        run.children.raise_if_cancelled()


def _measure_all(waiting: "queue.SimpleQueue[CaseRun]", devices: list[int], run: Run) -> None:
    while not run.children.cancelled.is_set():
        try:
            case = waiting.get_nowait()
        except queue.Empty:
            return
        with case.reporting():
            device, lock = take_device(case, devices, run)
            with lock:
                case.measure(device, lock)


def run_cases(run: Run, devices: list[int], results: list[CaseResult]) -> None:
    """Fills `results` in place, so that an interrupted run still has those that finished."""
    cases = [
        CaseRun(case, run, result) for case, result in zip(run.workload.cases, results, strict=True)
    ]
    waiting: queue.SimpleQueue[CaseRun] = queue.SimpleQueue()
    # All conversions come first: atc takes many cores, and would slow what is being timed.
    for case in cases:
        with case.reporting():
            case.prepare()
        if case.is_ready:
            waiting.put(case)
    with ThreadPoolExecutor(len(devices)) as pool:
        try:
            turns = [devices[first:] + devices[:first] for first in range(len(devices))]
            for lane in [pool.submit(_measure_all, waiting, order, run) for order in turns]:
                lane.result()
        finally:
            run.children.cancel()
    require_intact(run.site)


def require_intact(site: Site) -> None:
    if not all(packages.is_intact for packages in site.package_sets):
        raise RunError(
            "the installed packages were changed during the run, so its results are not theirs"
        )
