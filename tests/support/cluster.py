"""A real Ray cluster on loopback."""

import fcntl
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from support.project import is_a_cases_worker, wait_for

ADDRESS = "127.0.0.1:6399"
RAY = Path(sys.executable).with_name("ray")
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_failure_threshold": "3",
}


class Cluster:
    def __init__(self, folder):
        assert socket.if_nameindex() == [(1, "lo")], "needs a network namespace; see the Makefile"
        with socket.socket() as handle:
            set_flags, up = 0x8914, 0x1
            fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
        os.environ.update(SETTINGS, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        self.folder, self.nodes = folder, {}
        self._temporary = tempfile.TemporaryDirectory(prefix="ray")  # short, for its sockets' sake
        self.add(
            "head",
            0,
            "--head",
            "--port=6399",
            "--include-dashboard=false",
            f"--temp-dir={self._temporary.name}",
        )

    def add(self, name, devices, *flags, prefix=(), **variables):
        home = self.folder / name
        home.mkdir(parents=True, exist_ok=True)
        own = {
            "DNMETIS_CACHE": home / "cache",
            "DNMETIS_NODE_STATE": home / "state",
            "DNMETIS_LOCK_DIR": home / "locks",
            "DNMETIS_EMULATOR_DEVICES": str(devices),
            "DNMETIS_EMULATOR_SOC": "Ascend310P3",
        }
        command = [
            *(
                *prefix,
                RAY,
                "start",
                "--block",
                "--disable-usage-stats",
                "--node-ip-address=127.0.0.1",
            ),
            *(
                f"--node-name={name}",
                "--num-cpus=0",
                f'--resources={{"NPU": {devices}}}',
                "--object-store-memory=100000000",
            ),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
            *(flags or [f"--address={ADDRESS}"]),
        ]
        with (home / "log").open("w") as log:
            environment = os.environ | own | variables | {"PYTHONUNBUFFERED": "1"}
            self.nodes[name] = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(
            lambda: (
                "Ray runtime started" in (home / "log").read_text()
                or self.nodes[name].poll() is not None
            ),
            180,
        )
        assert self.nodes[name].poll() is None, (home / "log").read_text()

    def workers(self, name):
        """Those that measure a case, and not one that only asks about the devices."""
        return [pid for pid in self.processes(name) if is_a_cases_worker(pid)]

    def processes(self, name):
        mark = f"DNMETIS_NODE_STATE={self.folder / name}/state\0".encode()
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes():
                    found.append(int(process.name))
        return found

    def kill(self, name):
        """As a power cut would."""
        node = self.nodes.pop(name)
        for pid in [-node.pid, *self.processes(name)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        node.wait()

    def stop(self, name):
        self.nodes[name].terminate()
        self.nodes[name].wait()
        self.kill(name)

    def close(self):
        for name in list(self.nodes):
            self.kill(name)
        self._temporary.cleanup()
