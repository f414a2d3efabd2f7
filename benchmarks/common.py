"""What the benchmarks share. Each prints ratios to a baseline that it measures in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
