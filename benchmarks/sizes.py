"""Memory and time for packages that are large, or only seem small; and the size of a large report.

sizes.py    (needs makeself, and 4 GiB of disk)
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from common import DNMETIS, show, workspace
from support.models import SCALED, make_onnx
from support.packages import make_bomb, make_vendor, packaged, times, vendor_files
from support.project import Project, write_files

# From a small process, since a child's peak starts at its parent's size.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def cost(expected: int, *command: str | Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    told = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command], text=True)
    status, kibibytes = map(int, told.split())
    assert status == expected, command
    return time.perf_counter() - started, kibibytes * 1024 / 1e6


def large_runfile(project: Project) -> None:
    payload = write_files(project / "payload", packaged("v", vendor_files("v")))
    with (payload / "packages/vendors/v/op_impl/large").open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(1024))
    make = ["makeself", "-q", "--sha256", "--complevel", "1", payload, project / "v.run"]
    subprocess.run([*make, "v", "./install.sh"], check=True)
    project.write(opps=[{"package": "v.run"}])
    seconds, megabytes = cost(0, *DNMETIS, "apply", project.file)
    own, _ = cost(0, "sh", project / "v.run", "--noexec", "--target", project / "unpacked")
    detail = f"in {seconds:.1f} s, {seconds / own:.2f}x the time of its own --noexec"
    show("a 1 GiB runfile: peak MB", megabytes, detail, most=200)


def bomb(project: Project, members: int) -> None:
    project.write(opps=[{"package": make_bomb(project / "v.tar.gz", members)}])
    seconds, megabytes = cost(2, *DNMETIS, "apply", project.file)
    start_up, _ = cost(0, *DNMETIS, "validate", project.file)
    name = f"5 MB that expand to 5 GiB in {members} files"
    show(f"{name}: refused after, s", seconds, f"{seconds / start_up:.2f}x validate", most=1)
    show(f"{name}: peak MB", megabytes, "of the whole command", most=200)


def many_operators(project: Project) -> None:
    operators = ["Scale", *(f"Op{number}" for number in range(1999))]
    package = make_vendor(project / "v", ops=operators, body=times(2))
    model = {"path": make_onnx(project / "m.onnx", SCALED)}
    models = [model | {"name": f"m{number}"} for number in range(300)]
    project.write(opps=[{"package": package}], models=models)
    seconds, _ = cost(0, *DNMETIS, "apply", project.file, "--convert-only")
    size = (project.out / "report.json").stat().st_size / 1e6
    show("report.json of 300 cases and 2,000 operators, MB", size, f"in {seconds:.1f} s", most=2)


with workspace() as root:
    for count in (1, 5, 5000):
        bomb(Project(root / f"bomb{count}"), count)
    many_operators(Project(root / "many"))
    large_runfile(Project(root / "large"))
