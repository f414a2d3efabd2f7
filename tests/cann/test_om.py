import json

import pytest

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.om import read_om


@pytest.mark.parametrize(
    ("name", "soc", "dynamic", "first_table", "op_type"),
    [
        (
            "format1_yolo_stage1",
            None,
            False,
            [(0, 11089), (1, 25600), (3, 9462), (2, 473)],
            "Conv2D",
        ),
        (
            "cann5.1_add_ascend910",
            "Ascend910",
            False,
            [(0, 7627), (1, 512), (3, 1654), (2, 188)],
            "Add",
        ),
        ("cann7.0_add_ascend910", "Ascend910", False, [(8, 258), (0, 12678), (1, 1024)], "Add"),
        ("dynamic_three_models", None, True, [(0, 8544), (3, 23), (2, 189)], "NetOutput"),
    ],
)
def test_real_files(shared, name, soc, dynamic, first_table, op_type):
    om = read_om(shared / f"data/om/{name}.om")
    assert om.soc == soc
    assert om.dynamic == dynamic
    assert op_type in om.op_types
    assert [(p.kind, p.size) for p in om.partitions[: len(first_table)]] == first_table


def test_inspect(project, shared):
    facts = json.loads(
        project.cli("inspect", "--json", shared / "data/om/cann7.0_add_ascend910.om").stdout
    )
    assert facts["soc"] == "Ascend910"
    assert facts["op_types"] == ["Data", "Cast", "Add", "NetOutput"]
    assert list(facts["inputs"].values()) == [[1, 100], [1, 100]]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"PK\x03\x04", "zip"),
        (b"version https://git-lfs", "LFS"),
        (b"\x08\x07", "ONNX"),
        (b"IMOD", "header says"),
        (b"", "not an .om"),
    ],
)
def test_wrong_files_are_named(tmp_path, raw, expected):
    (tmp_path / "m.om").write_bytes(raw)
    with pytest.raises(InputError, match=f"m.om: .*{expected}"):
        read_om(tmp_path / "m.om")
