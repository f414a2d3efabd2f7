"""The accuracy pass over JPEGs, on a model that takes no time.

images.py FOLDER_OF_JPEGS [--memory | --whole]
"""

import itertools
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from dnmetis_orch.base.host import usable_cores
from dnmetis_orch.models.datasets.samples import Intake
from dnmetis_orch.models.expansion import model_cases
from dnmetis_orch.models.probes.bench import Bench
from dnmetis_orch.scenario.load import load_scenario
from dnmetis_orch.tensors.spec import TensorSpec

from bare import IMAGE, synthetic
from common import DNMETIS, in_turns, peak_megabytes, seconds, show, workspace
from support.jobs import job_for
from support.models import imagenet_steps
from support.project import Project

COUNT = 2000
STEPS = imagenet_steps(256)
MEAN, STD = STEPS[-1]["normalize"].values()


def set_up(folder: Path, count: int, place: Any) -> Project:
    project = Project(folder / str(count))
    photos = itertools.cycle(
        sorted(
            p.absolute()
            for p in Path(sys.argv[1]).iterdir()
            if p.suffix.lower() in (".jpg", ".jpeg")
        )
    )
    for number in range(count):
        place(next(photos), project / f"images/{number:05}.jpg")
    (project / "images/val_map.txt").write_text(
        "".join(f"{n:05}.jpg {n % 1000}\n" for n in range(count))
    )
    dataset = {"kind": "images", "path": "images", "library": "opencv", "preprocess": STEPS}
    model = {"path": synthetic(project / "m", IMAGE), "dataset": "d", "performance": False}
    return project.write(datasets={"d": dataset}, models=[model])


def decode_and_resize(path: Path) -> Any:
    image = cv2.imread(str(path))
    height, width = image.shape[:2]
    size = (int(256 * width / height), 256) if height <= width else (256, int(256 * height / width))
    return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)


def plain_tensor(path: Path) -> Any:
    image = cv2.cvtColor(decode_and_resize(path), cv2.COLOR_BGR2RGB)
    top, left = ((side - 224) // 2 for side in image.shape[:2])
    crop = image[top : top + 224, left : left + 224].astype(np.float32)
    return np.ascontiguousarray(
        ((crop - np.float32(MEAN) * 255) / (np.float32(STD) * 255)).transpose(2, 0, 1)
    )


def percent_of(
    rounds: int, ours: Callable[[], float], bare: Callable[[], float]
) -> tuple[float, str]:
    """Each round against its neighbour, since the machine's speed drifts by more than a margin."""
    pairs = [(ours(), bare()) for _ in range(rounds)]
    detail = "{:.0f} against {:.0f} images/s".format(*map(median, zip(*pairs, strict=True)))
    return 100 * median(mine / theirs for mine, theirs in pairs), detail


def speed(project: Project) -> None:
    cv2.setNumThreads(0)
    scenario, paths = load_scenario(project.file), sorted(project.root.glob("images/*.jpg"))
    (case,), dataset = model_cases(scenario), scenario.datasets["d"]

    def rate(work: Any, count: int = COUNT) -> float:
        started = time.perf_counter()
        work()
        return count / (time.perf_counter() - started)

    def accuracy_pass() -> None:
        """Listing, hashing, loading the model, running and scoring: all but the process's start."""
        job = replace(job_for(case), is_timed=False)  # as `apply` does with `performance: false`
        assert len(case.probes[0].run(Bench(job)).predictions) == COUNT

    def first_run(work: Any = accuracy_pass, idle_seconds: float = 0) -> float:
        shutil.rmtree(os.environ["DNMETIS_CACHE"], ignore_errors=True)
        os.sync()
        time.sleep(idle_seconds)
        return rate(work)

    def on_all_cores() -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(lambda path: decode_and_resize(path).shape, paths))

    def on_all_cores_and_written() -> None:
        (cache := Path(os.environ["DNMETIS_CACHE"])).mkdir()
        with ThreadPoolExecutor(usable_cores()) as pool, (cache / "bare").open("wb") as file:
            for image in pool.map(decode_and_resize, paths):
                file.write(image.ravel()[: 224 * 224 * 3].data)

    percent, detail = percent_of(31, first_run, lambda: rate(on_all_cores))
    show("first run, % of bare decode-and-resize", percent, detail, least=90)
    ours, plain = in_turns(
        7,
        lambda: rate(accuracy_pass),
        lambda: rate(lambda: [plain_tensor(p).shape for p in paths[:200]], 200),
    )
    show(
        "later runs / plain one-thread loop",
        ours / plain,
        f"{ours:.0f} against {plain:.0f} images/s",
        least=20,
    )

    # A hypervisor may take back memory that lies free for two seconds, and any write then pays to
    # fault it in again.
    after_idling = partial(first_run, idle_seconds=4)
    percent, detail = percent_of(9, after_idling, partial(after_idling, on_all_cores_and_written))
    alone, _ = percent_of(5, after_idling, lambda: rate(on_all_cores))
    show(
        "first run after idling, % of bare decode-and-resize that writes as many bytes",
        percent,
        f"{detail}; {alone:.0f}% of one that does not",
        least=90,
    )

    intake = Intake([TensorSpec("x", np.dtype("float32"), IMAGE[0])])
    feed = dataset.feed(dataset.index(project.root), intake)
    target, identical = np.empty(IMAGE[0], np.float32), 0
    for path, sample in zip(paths[:200], feed.samples, strict=False):
        feed.write(sample, [target])
        identical += np.array_equal(target[0], plain_tensor(path))
    show("tensors identical to the plain loop's", identical, "of 200", least=200)


def whole_command(project: Project) -> None:
    """Ours has its start-up in it, and the plain loop has none."""
    cv2.setNumThreads(0)
    paths = sorted(project.root.glob("images/*.jpg"))

    def plain() -> float:
        started = time.perf_counter()
        for path in paths:
            plain_tensor(path)
        return time.perf_counter() - started

    def first() -> float:
        shutil.rmtree(os.environ["DNMETIS_CACHE"], ignore_errors=True)
        return later()

    def later() -> float:
        return seconds(*DNMETIS, "apply", project.file)

    loop, *ours = in_turns(5, plain, first, later)
    for name, took, least in zip(("first run", "later runs"), ours, (1.7, 10), strict=True):
        detail = f"{took:.2f} s against {loop:.2f} s"
        show(f"whole command, {name}, times a plain loop's speed", loop / took, detail, least=least)


with workspace() as folder:
    if "--whole" in sys.argv:
        whole_command(set_up(folder, 3000, shutil.copyfile))
    elif "--memory" in sys.argv:
        for count in (5000, 50_000):
            scene = set_up(folder, count, os.symlink)
            first, later = peak_megabytes(scene.file), peak_megabytes(scene.file)
            show(
                f"peak MB at {count} images",
                max(first, later),
                f"first run {first:.0f}, from the cache {later:.0f}",
                most=400,
            )
    else:
        speed(set_up(folder, COUNT, shutil.copyfile))
