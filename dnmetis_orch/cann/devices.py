"""Which devices there are, and taking turns on them."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.base.files import make_directory
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.process import Children
from dnmetis_orch.cann.codes import explain_codes
from dnmetis_orch.cann.toolkit import Toolkit

VISIBLE_DEVICES = "ASCEND_RT_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Devices:
    count: int = 0
    soc: str | None = None
    library: str | None = None
    emulated: bool = False
    problem: str | None = None


def cann_log_directory(environment: Mapping[str, str]) -> str:
    if chosen := environment.get("ASCEND_PROCESS_LOG_PATH"):
        return chosen
    work = environment.get("ASCEND_WORK_PATH")
    return os.path.join(work, "log") if work else os.path.expanduser("~/ascend/log")


def find_devices(toolkit: Toolkit) -> Devices:
    """Asks in a worker, since this process must never load a vendor's library."""
    from dnmetis_orch.base.worker import WorkerLost, start_worker
    from dnmetis_orch.cann.device_query import DeviceQuery

    if toolkit.library_problem:
        return Devices(problem=toolkit.library_problem)
    environment = toolkit.environment.applied_to() | {"ASCEND_LOG_DEVICE_FLUSH_TIMEOUT": "0"}
    timeout = float(environment.get("DNMETIS_PROBE_TIMEOUT", 120))
    deadline = time.monotonic() + timeout
    library, emulated, found, problem = None, False, None, ""
    try:
        with (
            open(os.devnull, "wb") as chatter,
            start_worker(DeviceQuery, environment, chatter, deadline, Children()) as worker,
        ):
            library, emulated = worker.call(DeviceQuery.load, list(map(str, toolkit.libraries)))
            found = worker.call(DeviceQuery.devices)
    except WorkerLost as lost:
        how = lost.how or f"hung for {timeout:g} s"
        problem = f"the probe {how}{lost.where or ' in start-up'}"
    except RunError as error:
        problem = explain_codes(str(error))
    if found:  # even if AscendCL then failed to stop
        return Devices(*found, library, emulated)
    problem += f"\nCANN's logs: {cann_log_directory(environment)}"
    return Devices(library=library, emulated=emulated, problem=problem)


def physical_device(device: int, environment: Mapping[str, str]) -> int:
    visible = re.match(r"\d+(,\d+)*", environment.get(VISIBLE_DEVICES, ""))
    ids = [int(text) for text in visible[0].split(",")] if visible else []
    return ids[device] if device < len(ids) else device


def device_lock(name: str, environment: Mapping[str, str], purpose: str) -> Lock:
    # Not $TMPDIR, which differs between the users and jobs that must see one lock.
    chosen = environment.get("DNMETIS_LOCK_DIR") or environment.get("DNMETIS_TOOLKIT_LOCK_DIR")
    folder = Path(chosen or "/tmp/dnmetis-locks")
    make_directory(folder, 0o1777)
    return Lock(folder / f"{name}.lock", purpose)
