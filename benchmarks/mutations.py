"""Breaks a right custom operator in many ways. A default `reference` must catch every one.

mutations.py [SEEDS]

The operator is `min(max(x, 0), 6) * sigmoid(x)`, between two layers with seeded weights. The
baseline is what is usually done: one input from 0 to 1, at a tolerance of 0.001. Each is tried
in float32, and in atc's default float16, where the reference allows for rounding.
"""

import sys
from pathlib import Path

import numpy as np
import onnx

from common import show, workspace
from support.models import make_onnx, make_tensors
from support.packages import make_vendor
from support.project import Project

ROWS, WIDTH = 4, 67  # a width that leaves a tail after any block size
# An ONNX function has no memory, so this fault needs a backend.
STALE = """
from dnmetis_orch.tensors.ort import OrtModel

class Stale(OrtModel):
    last = None

    def infer(self, inputs):
        now = super().infer(inputs)
        returned, self.last = self.last or now, now
        return returned
"""


def constant(name: str, values: object) -> str:
    array = np.asarray(values, np.float32)
    dims = f"[{','.join(map(str, array.shape))}]" if array.ndim else ""
    return f"{name} = Constant <value = float{dims} {{{','.join(map(str, array.flat))}}}> () "


def kernel(low: float = 0, high: float = 6, gate: str = "Sigmoid (x)", of: str = "x") -> str:
    """Gives `t`."""
    bounds = constant("low", low) + constant("high", high)
    return f"{bounds} c = Clip ({of}, low, high) s = {gate} t = Mul (c, s) "


def then(operator: str, operand: object) -> str:
    return f"{kernel()} {constant('k', operand)} y = {operator} (t, k)"


def reordered(axis: int, order: object) -> str:
    listed = ",".join(map(str, np.asarray(order)))
    return f"{kernel()} i = Constant <value_ints = [{listed}]> () y = Gather <axis = {axis}> (t, i)"


def mutants(random: np.random.Generator) -> dict[str, str]:
    columns, rows = np.arange(WIDTH), np.arange(ROWS)[:, None]
    one = (columns == random.integers(WIDTH)) & (rows == random.integers(ROWS))
    nan = f"{kernel()} {constant('k', ~one)} n = Div (k, k) y = Mul (t, n)"
    kept = "y = Identity (t)"
    return {
        "dead": then("Mul", 0),
        "identity": "y = Identity (x)",
        "constant": f"{constant('k', np.ones((ROWS, WIDTH)))} y = Max (k, k)",
        "sign flipped": then("Mul", -1),
        "sign dropped": f"a = Abs (x) {kernel(of='a')} {kept}",
        "no lower bound": f"{kernel(low=-1e9)} {kept}",
        "lower bound off": f"{kernel(low=-0.05)} {kept}",
        "no upper bound": f"{kernel(high=1e9)} {kept}",
        "upper bound off": f"{kernel(high=5.9)} {kept}",
        "scale 2": then("Mul", 2),
        "scale 1.005": then("Mul", 1.005),
        "offset 0.002": then("Add", 0.002),
        "tail unwritten": then("Mul", columns < 64),
        "last element unwritten": then("Mul", (columns < WIDTH - 1) | (rows < ROWS - 1)),
        "first element unwritten": then("Mul", (columns > 0) | (rows > 0)),
        "one core idle": then("Mul", rows != random.integers(ROWS)),
        "a block added twice": then("Mul", 1 + (columns // 8 == random.integers(8))),
        "one element wrong": then("Add", 0.1 * one),
        "one NaN": nan,
        "one infinity": f"{kernel()} {constant('k', ~one)} y = Div (t, k)",
        "shifted by one": reordered(1, np.roll(columns, 1)),
        "two columns swapped": reordered(1, [1, 0, *columns[2:]]),
        "stale row": reordered(0, [0, 1, 2, 2]),
        "stale block": reordered(1, np.where(columns >= 64, columns - 8, columns)),
        "coarse approximation": f"{kernel(gate='HardSigmoid (x)')} {kept}",
        "wrong function": f"{kernel(gate='Tanh (x)')} {kept}",
        "rounded to bfloat16": f"{kernel()} b = Cast <to = 16> (t) y = Cast <to = 1> (b)",
        "truncated to whole numbers": f"{kernel()} y = Floor (t)",
        "a race": f"{kernel()} n = RandomUniformLike <high = 0.02> (t) y = Add (t, n)",
    }


def model(path: Path, middle: str, seed: int) -> Path:
    shape = f"float[{ROWS},{WIDTH}]"
    layers = f"x = MatMul (data, first) {middle} out = MatMul (y, second)"
    graph = onnx.load(make_onnx(path, f"g ({shape} data) => ({shape} out) {{ {layers} }}"))
    weights = np.random.default_rng(seed).normal(0, WIDTH**-0.5, (2, WIDTH, WIDTH))
    named = zip(weights.astype(np.float32), ("first", "second"), strict=True)
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(*each) for each in named)
    onnx.save(graph, path)
    return path


def statuses(project: Project, body: str, plain: Path, **keys: object) -> list[str]:
    """By a default reference, by the baseline, and by a default reference in float16."""
    entry = {"path": "m.onnx", "performance": False, **keys}
    in_float32 = entry | ({} if keys else {"atc": {"precision_mode_v2": "origin"}})
    default = {"reference": {"model": plain, "layers": "never"}}
    usual = {
        "name": "usual",
        "dataset": "d",
        "reference": {"model": plain, "atol": 1e-3, "layers": "never"},
    }
    project.write(
        toolkit={"path": "emulated", "soc": "Ascend910B3", "emulate_precision": True},
        opps=[{"package": make_vendor(project / "v", ops=["Gate"], soc="ascend910b", body=body)}],
        datasets={"d": {"kind": "tensors", "inputs": {"data": "data"}, "whole_batches": True}},
        models=[in_float32 | default, in_float32 | usual, entry | default | {"name": "float16"}],
    )
    return [case.status for case in project.apply().cases]


with workspace() as root:
    results: dict[tuple[str, int], list[str]] = {}
    right, passed = f"{kernel()} y = Identity (t)", []
    for number in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        folder, generator = Project(root / str(number)), np.random.default_rng(number)
        model(folder / "m.onnx", "y = custom.Gate (x)", number)
        reference = model(folder / "plain.onnx", right, number)
        make_tensors(folder / "data", [generator.random((ROWS, WIDTH))])
        in_float32, _, in_float16 = statuses(folder, right, reference)
        passed.append(in_float32 == in_float16 == "passed")
        for fault, text in mutants(generator).items():
            results[fault, number] = statuses(folder, text, reference)
        (folder / "stale.py").write_text(STALE)
        stale = {"path": reference, "backend": {"python": "stale.py:Stale"}}
        results["the last call's output", number] = statuses(folder, right, reference, **stale)
    missed, usually, missed_in_float16 = (
        sorted({fault for (fault, _), found in results.items() if found[side] != "failed"})
        for side in (0, 1, 2)
    )
    faults = len({fault for fault, _ in results})
    show("the right operator: passed, %", 100 * float(np.mean(passed)), "of the seeds", least=100)
    show("faults tried", faults, f"on {len(passed)} seeds each", least=20)
    show("faults missed", len(missed), f"{missed}; the baseline misses {usually}", most=0)
    show("faults missed in float16", len(missed_in_float16), str(missed_in_float16), most=0)
