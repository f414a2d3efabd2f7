"""The shipped zoo's toy models and data, on ONNX Runtime, as a test's own copies."""

import shutil

import onnx
import onnx.compose

from support.models import make_onnx
from support.project import REPOSITORY

LETTERBOX = [{"letterbox": {"size": 128, "fill": 0}}, {"normalize": {}}]
BLOCKS = {
    "kind": "images",
    "path": "blocks",
    "annotations": "instances.json",
    "preprocess": LETTERBOX,
}
PAINTED = {"kind": "images", "path": "blocks", "masks": "masks", "preprocess": LETTERBOX}
REVIEWS = {
    "kind": "text",
    "path": "reviews.tsv",
    "text": "sentence",
    "label": "label",
    "tokenizer": "tokenizer.json",
}
TUNES = {"kind": "audio", "path": "tunes", "transcripts": "transcripts.txt"}


def stock(project):
    for folder in ("models", "data"):
        shutil.copytree(REPOSITORY / "scenarios/zoo" / folder, project.root, dirs_exist_ok=True)
    return project


def run(project, model, data, **keys):
    return project.case(f"{model}.onnx", data=data, **{"backend": "onnxruntime", **keys})


def followed_by(project, model, graph):
    """A new model, "changed", in which this graph takes the outputs of the same names."""
    first = onnx.load(project / f"{model}.onnx")
    second = onnx.load(make_onnx(project / "changed.onnx", graph))
    first.ir_version = second.ir_version
    joints = [(each.name, each.name) for each in second.graph.input]
    onnx.save(onnx.compose.merge_models(first, second, joints), project / "changed.onnx")
    return "changed"
