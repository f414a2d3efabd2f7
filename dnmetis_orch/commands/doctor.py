"""What `doctor` finds on this host."""

import glob
import os
import platform
from collections.abc import Iterator

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.cann.devices import VISIBLE_DEVICES, find_devices
from dnmetis_orch.cann.environment import CUSTOM_OPP_PATH
from dnmetis_orch.cann.toolkit import Toolkit, driver_version, find_toolkit
from dnmetis_orch.opp.config_ini import is_unambiguous
from dnmetis_orch.opp.observe import observe_tree
from dnmetis_orch.opp.records import Owner

Finding = tuple[str, str]  # ok, warning or missing; and the text


def _toolkit_findings(toolkit: Toolkit) -> Iterator[Finding]:
    yield "ok", f"toolkit: CANN {toolkit.version or '(version unknown)'} in {toolkit.home}"
    if toolkit.atc:
        yield "ok", f"atc: {toolkit.atc}"
    else:
        yield (
            "warning",
            "atc: none, so only .om files run here; make them with apply --convert-only",
        )
    devices = find_devices(toolkit)
    if devices.emulated or toolkit.emulated:
        yield "warning", "this toolkit is the emulator, which drives no NPU"
    if devices.problem:
        yield "missing", f"devices: {devices.problem}"
    else:
        yield (
            "ok",
            f"devices: {devices.count} x "
            f"{devices.soc or 'unknown SoC (set toolkit.soc)'}, through {devices.library}",
        )
    found = observe_tree(toolkit.vendors, [], Owner(""), in_toolkit=True)
    yield "ok", f"toolkit vendors: {', '.join(found.listed) or 'none'}"
    if found.config and not is_unambiguous(found.config.contents):
        yield "warning", f"{toolkit.vendors}/config.ini must be the one line load_priority=a,b"
    for name in found.unreadable:
        yield "warning", f"{toolkit.vendors / name} is unreadable; ask its owner for chmod -R a+rX"


def diagnose(choice: str) -> Iterator[Finding]:
    yield (
        "ok",
        f"host: {platform.machine()}, glibc {platform.libc_ver()[1]}, Python "
        f"{platform.python_version()}",
    )
    if version := driver_version():
        yield "ok", f"driver: {version}"
    else:
        yield (
            "warning",
            "driver: none found; install the NPU driver, or mount it into this container",
        )
    nodes = sorted(glob.glob("/dev/davinci*"))
    if closed := [node for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
        yield "warning", f"no access to {', '.join(closed)}; join the group that owns them"
    elif not nodes:
        yield "warning", "no /dev/davinci* devices; a container needs them mapped with --device"
    for name, effect in (
        (VISIBLE_DEVICES, "devices are renumbered from 0"),
        (CUSTOM_OPP_PATH, "scenarios drop it"),
    ):
        if name in os.environ:
            yield "warning", f"{name}={os.environ[name]}: {effect}"
    try:
        yield from _toolkit_findings(find_toolkit(choice))
    except RunError as error:
        yield "missing", f"toolkit: {error}"
