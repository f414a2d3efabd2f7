"""`dnmetis bench` from start to exit, and how busy its pass over a folder keeps the device."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from math import prod
from pathlib import Path
from statistics import median

import numpy as np

from dnmetis_orch.emulator.toolkit import install_emulated

from bare import IMAGE, synthetic
from common import DNMETIS, ROOT, in_turns, seconds, show, workspace
from support.project import Project

FILES = 5000
LIBRARIES = """
import click, google.protobuf.descriptor_pb2, jinja2, numpy, rich.table, yaml, pydantic
pydantic.create_model("One", x=int)
"""
_runs = itertools.count()


def bench(om: Path, *flags: str | Path) -> float:
    return seconds(*DNMETIS, "bench", "--emulate", "--model", om, "--loop", "1", *flags)


def one_inference(om: Path) -> None:
    numpy = partial(seconds, sys.executable, "-c", "import numpy")
    libraries = partial(seconds, sys.executable, "-c", LIBRARIES)
    ours, bare, floor = in_turns(21, partial(bench, om), numpy, libraries)
    detail = (
        f"{ours:.3f} s and {bare:.3f} s; importing its libraries alone takes {floor / bare:.1f}x"
    )
    show("one inference / import numpy", ours / bare, detail, most=3.5)


def many_files(om: Path, inputs: Path) -> None:
    library = install_emulated(Path("toolkit").absolute(), ["Ascend310P3"]).libraries[0]
    source = [f"-I{ROOT}/native/acl", ROOT / "benchmarks/bare_files.cpp", library]
    rpath = f"-Wl,-rpath,{library.parent}"
    subprocess.run(["c++", "-O2", "-std=c++17", *source, rpath, "-o", "bare_files"], check=True)
    sizes = [str(4 * prod(shape)) for shape in IMAGE]

    def bare() -> float:
        (out := Path(f"bare{next(_runs)}")).mkdir()
        return seconds("./bare_files", om, inputs, out, str(FILES), *sizes)

    def ours(*, first: bool) -> float:
        if first:
            shutil.rmtree(os.environ["DNMETIS_CACHE"], ignore_errors=True)
        return bench(om, "--input", inputs, "--output", f"out{next(_runs)}")

    *times, plain = in_turns(7, partial(ours, first=True), partial(ours, first=False), bare)
    for name, took in zip(("first run", "later runs"), times, strict=True):
        detail = f"{took:.2f} s and {plain:.2f} s"
        show(f"{FILES:,} files, {name} / bare C", took / plain, detail, most=1.5)


def device_busy(folder: Path, inputs: Path) -> None:
    """On the emulator's timeline, from the start of the first queued run to the end of the last."""
    project = Project(folder / "busy")
    om = synthetic(project / "m", IMAGE, "latency_us=1000 copy_us_per_mb=400")
    model = {"path": om, "dataset": "d", "performance": False, "save_outputs": {"format": "bin"}}
    project.write(datasets={"d": {"kind": "tensors", "inputs": {"x": inputs}}}, models=[model])
    os.environ["DNMETIS_EMULATOR_AUDIT"] = str(audit := folder / "audit.jsonl")
    shares = []
    for _ in range(5):
        took = seconds(*DNMETIS, "apply", project.file)
        seen = json.loads(audit.read_text().splitlines()[-1])
        shares.append(100 * seen["async_busy_ns"] / seen["async_span_ns"])
    detail = f"{min(shares):.1f} to {max(shares):.1f}; the whole command runs {FILES / took:.0f}/s"
    show("% busy over a folder, 1 ms model", median(shares), detail, least=98)


with workspace() as work:
    os.chdir(work)
    instant, files = synthetic(work / "m", IMAGE), work / "files"
    one_inference(instant)
    files.mkdir()
    image = np.random.default_rng(0).random(IMAGE[0], np.float32)
    for number in range(FILES):
        (image + number).tofile(files / f"{number}.bin")
    os.sync()
    many_files(instant, files)
    device_busy(work, files)
