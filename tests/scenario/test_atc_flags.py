"""Flags and shapes, as far as the scenario alone tells."""

import pytest

from dnmetis_orch import load_scenario
from dnmetis_orch.base.errors import InputError
from dnmetis_orch.emulator.failure import AtcFailure
from dnmetis_orch.scenario.consistency import notes_on

from support.models import make_om, make_onnx

IMAGES = "datasets: {d: {kind: images, path: ., preprocess: [center_crop: 8]}}"


def load(project, keys):
    project.file.write_text(f"{IMAGES}\nmodels: [{{path: m.onnx, {keys}}}]")
    return load_scenario(project.file)


@pytest.mark.parametrize(
    ("flag", "written", "passed"),
    [
        ("dynamic_dims", "[8, 16, 32]", "8;16;32"),
        ("dynamic_dims", "[[20, 1], [40, 2]]", "20,1;40,2"),
        ("dynamic_image_size", '["8,8", "9,9"]', "8,8;9,9"),
        ("dynamic_image_size", "[8,8;9,9]", "8,8;9,9"),
        ("dynamic_batch_size", "[1, 2]", "1,2"),
        ("input_shape", '["a:1,2", "b:3"]', "a:1,2;b:3"),
        ("input_shape", "[a:1,2;b:3]", "a:1,2;b:3"),
        ("input_fp16_nodes", "[a, b]", "a;b"),
        ("precision_mode", "[force_fp32]", "force_fp32"),
    ],
)
def test_a_list_gets_its_flags_separator(project, flag, written, passed):
    assert load(project, f"atc: {{{flag}: {written}}}").models[0].atc == {flag: passed}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("atc: {precision_mode: [a, b]}", "precision_mode takes one value"),
        ("atc: {precision_mode: force_fp16, precision_mode_v2: origin}", "either this or"),
        ("atc: {dynamic_batch_size: [1, 2], dynamic_dims: [1, 2]}", "either this or"),
        ("batch: 8, atc: {dynamic_batch_size: [1, 2]}", "batch: is 8, but atc.dynamic_batch_size"),
        ("image_size: 7, atc: {dynamic_image_size: '8,8;9,9'}", "image_size: is not among"),
        ("atc: {input_shape: 'x:1,3', dynamic_dims: [1, 2]}", "needs a -1 in atc.input_shape"),
        ("atc: {input_shape: 'x:1,-1', dynamic_dims: '8,16'}", "has the gear 8,16, but"),
        ("shapes: {x: [1, 4]}, atc: {input_shape: 'x:1,3'}", r"shapes.x: is \[1, 4\], but"),
        ("batch: [1, 2], atc: {input_shape: 'x:1,3'}", "gives a batch of 1, but batch is 2"),
        ("batch: 2, shapes: {x: [1, 3]}", "gives a batch of 1, but batch is 2"),
        ("image_size: 8, atc: {input_shape: 'x:1,3,8,8'}", "needs a free height and width"),
        ("dataset: d, image_size: 9", r"makes? images of \[8, 8\]"),
        ("dataset: d, atc: {input_shape: 'x:1,3,9,9'}", r"images become \[3, 8, 8\]"),
        ("dataset: d, atc: {input_shape: 'x:1,3,8,8;y:1'}", "images feed one input"),
        ("backend: {name: acl, options: {malloc_policy: huge}}", "malloc_policy is huge_first"),
        ("backend: {name: onnxruntime, options: {thread: 1}}", 'did you mean "threads"'),
    ],
)
def test_a_contradiction_is_refused_on_loading(project, keys, expected):
    with pytest.raises(InputError, match=f"nightly.yaml:2: .*{expected}"):
        load(project, keys)


@pytest.mark.parametrize(
    ("flags", "meant"),
    [
        ({"precison_mode": "force_fp16"}, "precision_mode"),
        ({"precision_mode": "force_fp61"}, "force_fp16"),
    ],
)
def test_a_near_miss_gets_a_warning_and_the_emulator_refuses_it(project, flags, meant):
    (note,) = notes_on(load(project, f"atc: {flags}"))
    assert note.endswith(f'did you mean "{meant}"?')
    with pytest.raises(AtcFailure, match=r"unknown command line flag|is not a value"):
        make_om(project / "m", flags=flags)


def test_batch_gears_need_no_input_shape(project):
    model = make_onnx(project / "m.onnx", "g (float[n,3] x) => (float[n,3] y) { y = Neg (x) }")
    assert project.case(model, batch=2, atc={"dynamic_batch_size": [1, 2]}).status == "passed"
    project.write(models=[{"path": model, "atc": {"dynamic_batch_size": [2, 4]}}])
    assert project.apply(convert_only=True).status == "converted"
