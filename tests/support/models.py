"""Small ONNX models, and their .om files."""

import contextlib

import numpy as np
import onnx
import onnx.parser

from dnmetis_orch.emulator.atc import convert

IDENTITY = "g (float[1,3] x) => (float[1,3] y) { y = Identity (x) }"
SCALED = "g (float[1,3] x) => (float[1,3] y) { y = custom.Scale (x) }"
RELU = "zero = Constant <value_float = 0.0> () y = Max (x, zero)"
DOUBLE = "g (float[n,c,h,w] x) => (float[n,c,h,w] y) { y = Add (x, x) }"


def imagenet_steps(shorter):
    return [
        {"resize": {"shorter": shorter, "interpolation": "bicubic"}},
        {"center_crop": 224},
        {"normalize": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}},
    ]


def make_onnx(path, graph=IDENTITY, opset=17, **metadata):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : {opset}, "custom" : 1]> {graph}'
    )
    onnx.helper.set_model_props(model, {f"dnmetis.{key}": value for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def compile_om(source, **flags):
    """Runs the emulated atc in this process, which saves starting one."""
    flags = {
        "model": source,
        "framework": 5,
        "output": source.stem,
        "soc_version": "Ascend310P3",
        **flags,
    }
    with contextlib.chdir(source.parent):
        convert([f"--{flag}={value}" for flag, value in flags.items()])
    return next(source.parent.glob(f"{source.stem}*.om"))


def make_om(path, graph=IDENTITY, flags=None, **options):
    return compile_om(make_onnx(path.with_suffix(".onnx"), graph, **options), **(flags or {}))


def make_tensors(folder, samples, dtype=np.float32):
    folder.mkdir(parents=True, exist_ok=True)
    named = samples if isinstance(samples, dict) else {f"s{i}": s for i, s in enumerate(samples)}
    for stem, values in named.items():
        np.save(folder / f"{stem}.npy", np.asarray(values, dtype))
    return folder


def tensors(project, samples, labels=None, **spec):
    """A dataset for a model with the one input x."""
    make_tensors(project / "x", samples)
    if labels is not None:
        np.save(project / "labels.npy", labels)
        spec["labels"] = "labels.npy"
    return {"kind": "tensors", "inputs": {"x": "x"}, **spec}


def saved(project, stem, position=0):
    return np.load(project.out / "m/outputs" / f"{stem}_{position}.npy")


def model_of_each_kind(folder):
    """Synthetic models, in which any free dim may be 2."""
    free = "g (float[n,1,h,w] x) => (float[n,1,h,w] y) { y = Identity (x) }"
    (folder / "aipp.cfg").write_text("aipp_op { aipp_mode: static input_format: YUV400_U8 }")
    kinds = {
        "static": {"input_shape": "x:2,1,2,2"},
        "batch": {"input_shape": "x:-1,1,2,2", "dynamic_batch_size": "2,4"},
        "image": {"input_shape": "x:2,1,-1,-1", "dynamic_image_size": "2,2;4,4"},
        "dims": {"input_shape": "x:-1,1,-1,2", "dynamic_dims": "2,2;3,4"},
        "range": {"input_shape": "x:-1,1,2,-1"},
        "aipp": {"input_shape": "x:2,1,2,2", "insert_op_conf": folder / "aipp.cfg"},
    }
    return {
        kind: make_om(folder / kind, free, flags, synthetic="") for kind, flags in kinds.items()
    }


def python_backend(project, infer, shape=(1, 3), setup=""):
    """A model's keys for a backend from x to y. `infer` is a statement to run on each `x`."""
    (project / "mine.py").write_text(
        f"""
import itertools, time
import numpy as np
from dnmetis_orch import TensorSpec
{setup}
class Mine:
    def __init__(self, model, device, options):
        self.calls = itertools.count()
        self.inputs = [TensorSpec("x", np.dtype("float32"), {shape})]
        self.outputs = [TensorSpec("y", np.dtype("float32"), {shape})]

    def infer(self, inputs):
        x = y = inputs[0]
        {infer}
        return [y]
"""
    )
    return {"path": "mine.py", "backend": {"python": "mine.py:Mine"}}
