"""A default reference allows for the float16 that a model was compiled to, and for no more."""

import numpy as np
import onnx
import pytest

from dnmetis_orch.models.metrics.reference.rounding import narrowing_of

from support.exits import exit_status
from support.models import RELU, make_om, make_onnx, make_tensors, tensors
from support.packages import make_vendor

ROUNDING = {"path": "emulated", "emulate_precision": True, "soc": "Ascend910B3"}
ORIGIN = {"precision_mode_v2": "origin"}
WEIGHTS = {
    name: np.random.default_rng(seed).normal(0, 0.25, (128, 128)).astype(np.float32)
    for seed, name in enumerate("ab")
}


def two_layers(project, last="Identity (z)", output="float[1,128]"):
    layers = f"[one] h = MatMul (x, a) [act] r = Relu (h) [two] z = MatMul (r, b) [end] y = {last}"
    path = make_onnx(project / "m.onnx", f"g (float[1,128] x) => ({output} y) {{ {layers} }}")
    model = onnx.load(path)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in WEIGHTS.items())
    onnx.save(model, path)
    return path


def run(project, path, relu=None, reference=None, **keys):
    opps = (
        [{"package": make_vendor(project / "v", ops=["Relu"], soc="ascend910b", body=relu)}]
        if relu
        else []
    )
    reference = reference or {"model": path}
    scenario = {"toolkit": ROUNDING, "opps": opps}
    return project.case(path, reference=reference | {"layers": "never"}, scenario=scenario, **keys)


def scaled_relu(factor):
    return f"r = Relu (x) k = Constant <value_float = {factor}> () y = Mul (r, k)"


@pytest.mark.parametrize("atc", [{}, {"precision_mode_v2": "mixed_bfloat16"}])
def test_a_right_model_passes_in_16_bits(project, atc):
    case = run(project, two_layers(project), atc=atc)
    assert exit_status(project) == 0
    assert f"differ only by the rounding of {'b' if atc else ''}float16" in case.notes[0]


@pytest.mark.parametrize(
    ("last", "output"), [("Softmax (z)", "float[1,128]"), ("ArgMax <axis = 1> (z)", "int64[1,1]")]
)
def test_a_right_classifier_passes_on_many_samples(project, last, output):
    case = run(project, two_layers(project, last, output), fill={"range": [-1, 1], "samples": 1000})
    assert exit_status(project) == 0
    assert case.metrics["mismatched"] == 0


def test_a_small_fault_still_fails_in_float16(project):
    run(project, two_layers(project), RELU)
    assert exit_status(project) == 0
    run(project, two_layers(project), scaled_relu(1.005))
    assert exit_status(project) == 1


def rounded(expression, name, to=onnx.TensorProto.FLOAT16):
    narrow = f"{name}2 = Cast <to = {to}> ({name}1)"
    return f"{name}1 = {expression} {narrow} {name} = Cast <to = 1> ({name}2) "


def test_rounding_inside_a_kernel_passes_and_bfloat16s_does_not(project):
    """The outputs are small enough that rounding explains about as much as the usual tolerance."""
    path, fill = two_layers(project), {"range": [-0.12, 0.12], "samples": 8}
    third = "r = Relu (x) k = Constant <value_float = 3.0> () " + rounded("Div (r, k)", "d")
    run(project, path, third + "y = Mul (d, k)", fill=fill)
    assert exit_status(project) == 0
    run(project, path, rounded("Relu (x)", "y", onnx.TensorProto.BFLOAT16), fill=fill)
    assert exit_status(project) == 1


def test_a_model_that_keeps_float32_gets_no_allowance(project):
    run(project, two_layers(project), rounded("Relu (x)", "y"))
    assert exit_status(project) == 0
    run(project, two_layers(project), rounded("Relu (x)", "y"), atc=ORIGIN)
    assert exit_status(project) == 1


def test_nodes_that_keep_float32_get_no_allowance(project):
    (project / "keep.cfg").write_text("one\nact\ntwo\n")
    run(project, two_layers(project), rounded("Relu (x)", "y"), atc={"keep_dtype": "keep.cfg"})
    assert exit_status(project) == 1


@pytest.mark.parametrize(
    "stated", [{"atol": 1e-3}, {"rtol": 1e-3}, {"tolerances": {"y": {"atol": 1e-3}}}]
)
def test_a_stated_tolerance_is_not_widened(project, stated):
    path = two_layers(project)
    case = run(project, path, reference={"model": path, **stated})
    assert exit_status(project) == 1
    assert "elements out of tolerance" in case.targets[0].message


def test_large_boxes_do_not_excuse_small_scores(project):
    sizes = ",".join(["600"] * 96 + ["1"] * 32)
    graph = f"""g (float[1,128] x) => (float[1,128] y) <float[128] k = {{{sizes}}}> {{
        e = Sigmoid (x) r = Relu (e) y = Mul (r, k) }}"""
    errors = ",".join(["1"] * 96 + ["1.1"] * 32)
    wrong_scores = f"k = Constant <value = float[128] {{{errors}}}> () y = Mul (x, k)"
    run(project, make_onnx(project / "m.onnx", graph), wrong_scores)
    assert exit_status(project) == 1


@pytest.mark.parametrize(("factor", "status"), [(1.0, 0), (1.02, 1)])
def test_golden_outputs_allow_for_float16_too(project, factor, status):
    x = np.random.default_rng(2).normal(0, 1, 128).astype(np.float32)
    golden = make_tensors(
        project / "golden", {"s0_0": np.maximum(x @ WEIGHTS["a"], 0) @ WEIGHTS["b"]}
    )
    keys = {"reference": {"outputs": golden}, "data": tensors(project, [x])}
    run(project, two_layers(project), scaled_relu(factor), **keys)
    assert exit_status(project) == status


def test_a_prebuilt_om_tells_its_own_precision(project, monkeypatch):
    monkeypatch.setenv("DNMETIS_EMULATOR_PRECISION", "1")
    assert narrowing_of(make_om(project / "usual")).dtype == "float16"
    assert narrowing_of(make_om(project / "origin", flags=ORIGIN)) is None


def test_ties_after_a_saturated_sigmoid_pass_and_a_wrong_kernel_before_it_fails(project):
    path = two_layers(project, "Sigmoid (z) i = ArgMax <axis = 1> (y)")
    model = onnx.load(path)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("i", 7, [1, 1]))
    onnx.save(model, path)
    assert run(project, path).status == "passed"
    assert run(project, path, relu="y = Identity (x)").status == "failed"


def test_an_overflow_fails_on_the_users_data_and_not_on_ours(project):
    norm = "q = Mul (x, x) s = ReduceSum (q) n = Sqrt (s) y = Div (x, n)"
    path = make_onnx(project / "m.onnx", f"g (float[1,4096] x) => (float[1,4096] y) {{ {norm} }}")
    case = run(project, path)
    assert case.status == "passed"
    assert (
        "signed input 2 (-8 to 8) overflows float16 in this model, and was left out" in case.notes
    )
    assert run(project, path, fill={"range": [-8, 8]}).status == "failed"
