"""Trains digits.onnx and writes the held-out images. Needs scikit-learn, for its copy of the data.

Data: "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), UCI Machine
Learning Repository, https://doi.org/10.24432/C50P49, under CC BY 4.0. The images and labels are
theirs; the only change is that grey levels 0 to 16 are scaled to 0 to 255.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits

Array = NDArray[Any]
HERE = Path(__file__).parent
HELD_OUT, HIDDEN = 200, 32
erf = np.vectorize(math.erf)


def train(inputs: Array, labels: Array, random: np.random.Generator) -> dict[str, Array]:
    w1, w2 = random.normal(0, 0.15, (64, HIDDEN)), random.normal(0, 0.15, (HIDDEN, 10))
    b1, b2 = np.zeros(HIDDEN), np.zeros(10)
    for _ in range(1000):
        before = inputs @ w1 + b1
        gate = (1 + erf(before / math.sqrt(2))) / 2
        hidden = before * gate
        odds = np.exp(hidden @ w2 + b2)
        error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
        back = error @ w2.T * (gate + before * np.exp(-(before**2) / 2) / math.sqrt(2 * math.pi))
        slopes = (inputs.T @ back, back.sum(0), hidden.T @ error, error.sum(0))
        for weights, slope in zip((w1, b1, w2, b2), slopes, strict=True):
            weights -= 0.4 * (slope + 1e-3 * weights)
    return {"w1": w1, "b1": b1, "w2": w2, "b2": b2}


def to_onnx(weights: dict[str, Array]) -> onnx.ModelProto:
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["image"], ["pixels"], "flatten"),
            helper.make_node("Gemm", ["pixels", "w1", "b1"], ["before"], "layer1"),
            helper.make_node("GeluV2", ["before"], ["hidden"], "gelu", domain="custom"),
            helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logits"], "layer2"),
        ],
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])],
        [
            numpy_helper.from_array(array.astype(np.float32), name)
            for name, array in weights.items()
        ],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets)


def main() -> None:
    digits, random = load_digits(), np.random.default_rng(0)
    images = np.round(digits.images * 255 / 16).astype(np.uint8)
    held_out, training = np.split(random.permutation(len(images)), [HELD_OUT])
    weights = train(images[training].reshape(-1, 64) / 255, digits.target[training], random)
    onnx.save(to_onnx(weights), HERE / "digits.onnx")
    for index in held_out:
        folder = HERE / "digits" / str(digits.target[index])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[index]).save(folder / f"{index:04}.png")


if __name__ == "__main__":
    main()
