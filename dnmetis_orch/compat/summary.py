"""`<output folder>_summary.json`, under ais_bench's keys."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from dnmetis_orch.base.files import write_atomically
from dnmetis_orch.metrics.outputs import output_path
from dnmetis_orch.results import CaseResult
from dnmetis_orch.scenario.cases import expand
from dnmetis_orch.scenario.root import Scenario
from dnmetis_orch.tensors.spec import Array


def summary_path(outputs: Path) -> Path:
    return Path(f"{outputs}_summary.json")


def _statistics(milliseconds: Array) -> dict[str, float]:
    return {
        "min": float(milliseconds.min()),
        "max": float(milliseconds.max()),
        "mean": float(milliseconds.mean()),
        "median": float(np.median(milliseconds)),
        "percentile(99%)": float(np.percentile(milliseconds, 99)),
        "count": len(milliseconds),
    }


def _files(scenario: Scenario, case: CaseResult) -> dict[int, dict[str, list[str]]]:
    saved = scenario.models[0].save_outputs
    assert saved is not None and saved.path is not None
    index = expand(scenario)[0].dataset.index(scenario.base)
    sources = [files for files in index.sources.values() if isinstance(files, list)]
    return {
        position: {
            "infiles": [str(files[position]) for files in sources],
            "outfiles": [
                str(output_path(saved.path, stem, i, saved.format))
                for i in range(len(case.outputs))
            ],
        }
        for position, stem in enumerate(index.stems)
    }


def write_summary(path: Path, scenario: Scenario, case: CaseResult, folder: Path) -> None:
    with np.load(folder / "timings.npz") as timings:
        execute, latency = timings["execute_ns"] / 1e6, timings["latency_ns"] / 1e6
    summary = {
        "filesinfo": _files(scenario, case),
        "args": sys.argv,
        "NPU_compute_time": _statistics(execute),
        "H2D_latency": _statistics(latency[:, 0]),
        "D2H_latency": _statistics(latency[:, 2]),
        "throughput": case.metrics["execute_throughput"],
        "npu_compute_time_list": execute.tolist(),
        "pid": os.getpid(),
        "emulated": case.emulated,
    }
    write_atomically(path, json.dumps(summary).encode())
