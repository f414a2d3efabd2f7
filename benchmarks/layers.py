"""With a fault in each of ResNet-18's 17 Relu nodes in turn, is the right node named?"""

import subprocess
import sys
from pathlib import Path

import onnx
import onnx.version_converter

from common import ROOT, show, workspace
from support.models import imagenet_steps
from support.operators import Op, declare
from support.project import Project

_SHARED = ROOT.parent / "shared"
_OPS = [Op("Right", "y = Relu (x)"), Op("Leaks", "y = LeakyRelu <alpha = 0.05> (x)")]


def _with_fault(plain: Path, faulty: str | None) -> Path:
    model = onnx.load(plain)
    model.opset_import.append(onnx.helper.make_opsetid("custom", 1))
    for node in (node for node in model.graph.node if node.op_type == "Relu"):
        node.domain, node.op_type = "custom", "Leaks" if node.name == faulty else "Right"
    onnx.save(model, path := plain.with_name(f"{faulty}.onnx"))
    return path


with workspace() as folder:
    project, plain = Project(folder / "project"), folder / "resnet18.onnx"
    subprocess.run([sys.executable, _SHARED / "tools/resnet18_onnx.py", plain], check=True)
    onnx.save(onnx.version_converter.convert_version(onnx.load(plain), 18), plain)
    relus = [node.name for node in onnx.load(plain).graph.node if node.op_type == "Relu"]
    photos = {"kind": "images", "path": _SHARED / "data/imagenet-200", "limit": 2}
    usual = {
        "dataset": "d",
        "performance": False,
        "reference": {"model": plain, "layers": "always"},
    }
    models = [{"name": str(n), "path": _with_fault(plain, n), **usual} for n in (*relus, None)]
    for rounds in (False, True):
        project.write(
            toolkit={"path": "emulated", "emulate_precision": rounds},
            devices=[0, 1],
            opps=[{"package": declare(folder / "v", _OPS)}],
            datasets={"d": photos | {"preprocess": imagenet_steps(235)}},
            models=[*models, {"name": "built-in", "path": plain, **usual}],
        )
        *faulty, right, built_in = project.apply().cases
        named = [case for case in faulty if case.first_divergence]
        hits = sum(case.first_divergence.node == case.name for case in named)
        how = "in float16" if rounds else "in float32"
        show(f"{how}: the right node named", hits, f"of {len(relus)}", least=17)
        blamed = sum(not case.layers or bool(case.first_divergence) for case in (right, built_in))
        detail = f"of {len(right.layers)} and {len(built_in.layers)} nodes, with and without fusion"
        show(f"{how}: sound models with a node blamed", blamed, detail, most=0)
