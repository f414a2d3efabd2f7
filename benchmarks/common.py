"""What the benchmarks share. Each prints ratios to a baseline that it measures in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
DNMETIS = [sys.executable, "-m", "dnmetis_orch"]
sys.path.append(str(ROOT / "tests"))  # for the package and model builders in tests/support
missed: list[str] = []


@contextmanager
def workspace() -> Iterator[Path]:
    """Exits with 1 afterwards if a target was missed."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DNMETIS_CACHE"] = f"{folder}/cache"
        yield Path(folder)
    sys.exit(bool(missed))


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def peak_megabytes(scenario: Path) -> float:
    """The peaks of the command and of its worker, added up."""
    from support.project import is_a_cases_worker

    peaks: dict[str, int] = {}
    with subprocess.Popen(
        [*DNMETIS, "apply", scenario], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            with suppress(OSError, IndexError):
                children = (
                    pid
                    for task in Path(f"/proc/{run.pid}/task").iterdir()
                    for pid in (task / "children").read_text().split()
                )
                for pid in [str(run.pid), *children]:
                    if pid == str(run.pid) or is_a_cases_worker(pid):
                        peaks[pid] = int(
                            Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                        )
            time.sleep(0.02)
    assert (run.returncode, len(peaks)) == (0, 2)
    return sum(peaks.values()) * 1024 / 1e6


def in_turns(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """The median of each side, measured alternately."""
    results = [[side() for side in sides] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def show(
    name: str,
    value: float,
    detail: str,
    *,
    most: float = float("inf"),
    least: float = -float("inf"),
) -> None:
    target = f"at most {most:g}" if most < float("inf") else f"at least {least:g}"
    met = least <= value <= most
    missed.extend([] if met else [name])
    print(f"{name}: {value:.4g} ({target}: {'met' if met else 'MISSED'}); {detail}", flush=True)
