"""A dataset that is not what was meant."""

import csv

import numpy as np
import onnx
import pytest
from PIL import Image

from dnmetis_orch.base.errors import InputError

from support.models import make_om, make_onnx, tensors
from support.project import views_of

PIXELS = "g (float[1,3,1,1] x) => (float[1,3] y) { y = Flatten (x) }"


def with_classes(project, folders, **keys):
    for name, colours in folders.items():
        (project / f"images/{name}").mkdir()
        for number, colour in enumerate(colours):
            Image.new("RGB", (1, 1), colour).save(project / f"images/{name}/{number}.png")
    model = {"path": make_om(project / "m", PIXELS), "dataset": "d", "performance": False}
    data = {"kind": "images", "path": "images", **keys}
    return project.write(datasets={"d": data}, models=[model | {"targets": {"top1": {"min": 1}}}])


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ({"a": ["red"] * 2, "b": [], "c": []}, "2 of 3 class folders are empty: b, c"),
        ({"a": ["red"], "b": ["lime"]}, "has 2 class folders, but the model has 3 classes"),
    ],
)
def test_missing_classes_get_a_warning_in_every_view(project, folders, expected):
    status, views = views_of(with_classes(project, folders))
    assert status == 0
    assert all(expected in view for view in views)


def test_a_whole_dataset_gets_no_warning(project):
    folders = {"a": ["red"], "b": ["lime"], "c": ["blue"]}
    report = with_classes(project, folders, samples=3).apply()
    assert (report.status, report.notes, report.cases[0].notes) == ("passed", [], [])


def test_samples_pins_the_size(project):
    with_classes(project, {"a": ["red"], "b": [], "c": []}, samples=3)
    with pytest.raises(
        InputError, match=r"has 1 samples, but samples says 3; .* folders are empty"
    ):
        project.apply()


@pytest.mark.parametrize(
    ("shift", "offset", "suggested"),
    [(1, 0, 1), (500, 0, 1), (0, 1, 0), (0, 0, None), (1, 1, None)],
)
def test_a_background_class_suggests_label_offset(project, shift, offset, suggested):
    om = make_om(project / "m", "g (float[1,1001] x) => (float[1,1001] y) { y = Identity (x) }")
    labels = np.array([0, 10, 20, 999])
    data = tensors(project, np.eye(1001)[(labels + shift) % 1001], labels)
    notes = project.case(om, data=data, label_offset=offset).notes
    expected = [] if suggested is None else [f"did you mean label_offset: {suggested}?"]
    assert [note.rpartition("; ")[2] for note in notes] == expected


def test_top5_of_five_classes_or_fewer_gets_a_warning(project):
    data, targets = tensors(project, [[1, 2, 3]], [0]), {"top5": {"min": 1}}
    (note,) = project.case(make_om(project / "m"), data=data, targets=targets).notes
    assert "every answer is in the top 5" in note


def test_a_position_is_never_a_name(project):
    model = onnx.load(
        make_onnx(
            project / "m.onnx", "g (float[1] a, float[1] b) => (float[1] y) { y = Sub (a, b) }"
        )
    )
    model.graph.input[0].name, model.graph.input[1].name = model.graph.node[0].input[:] = "1", "0"
    onnx.save(model, project / "m.onnx")
    for name, value in (("a", 5), ("b", 3)):
        np.float32([value]).tofile(project / f"{name}.bin")
    flags = ["--emulate", "--loop=5", "--output=o", "--output_dirname=d"]
    assert project.cli("bench", "-m", "m.onnx", "--input=a.bin,b.bin", *flags).returncode == 0
    assert np.fromfile(project / "o/d/a_0.bin", np.float32).tolist() == [2]


def test_a_name_stays_one_cell_of_text_in_a_csv(project):
    names = ["a\r=1+1", "b\n=1", " =1", "c;=1", "\uff1d1", "plain"]
    project.case(make_om(project / "m"), data=tensors(project, dict.fromkeys(names, (1, 2, 3))))
    for delimiter in ",;":
        with (project.out / "m/predictions.csv").open(newline="") as file:
            rows = list(csv.reader(file, delimiter=delimiter))
        assert len(rows) == 1 + len(names)
        assert not any(cell.strip().startswith(("=", "\uff1d")) for row in rows for cell in row)
