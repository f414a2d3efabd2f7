"""Which devices there are, and taking turns on them."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnmetis_orch.base.files import make_directory
from dnmetis_orch.base.locks import Lock
from dnmetis_orch.base.process import Children, describe_exit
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


def probe(toolkit: Toolkit) -> Devices:
    """Asks in a process of its own, since this one must never load a vendor's library."""
    if toolkit.library_problem:
        return Devices(problem=toolkit.library_problem)
    environment = toolkit.environment.applied_to()
    timeout = float(environment.get("DNMETIS_PROBE_TIMEOUT", 120))
    environment["ASCEND_LOG_DEVICE_FLUSH_TIMEOUT"] = "0"
    script = Path(__file__).with_name("probe_main.py")
    facts: dict[str, Any] = {}
    with tempfile.NamedTemporaryFile() as answer, open(os.devnull, "wb") as chatter:
        command = [
            sys.executable,
            "-I",
            "-S",
            str(script),
            answer.name,
            *map(str, toolkit.libraries),
        ]
        status = Children().run(command, environment, chatter, timeout)
        for line in answer:
            facts |= json.loads(line)
    problem = facts.get("error")
    if problem is None and "devices" not in facts:
        how = f"hung for {timeout:g} s" if status is None else describe_exit(status)
        problem = f"the probe {how} in {facts.get('call', 'start-up')}"
    if problem:
        problem = f"{explain_codes(problem)}\nCANN's logs: {cann_log_directory(environment)}"
    return Devices(
        facts.get("devices", 0),
        facts.get("soc"),
        facts.get("library"),
        facts.get("emulated", False),
        problem,
    )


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
