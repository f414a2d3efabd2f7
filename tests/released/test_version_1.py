"""What version 1 stored and offered must keep working.

The files in v1/ were written by commit 2049156, and are never regenerated. The archive holds the
scenario's inputs, its two installed vendors with their records, its trees.json and an export.
"""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from dnmetis_orch.store.baselines import read_report

from support.interface import interface
from support.packages import make_toolkit
from support.project import code_blocks, snapshot

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def stored(project):
    make_toolkit(project / "cann")
    with tarfile.open(V1 / "project.tar.gz") as archive:
        archive.extractall(project.root, filter="data")
    for name in ("nightly.yaml", "report.json"):
        shutil.copy(V1 / name, project.root)
    return project


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_a_report_opens_whole():
    opened = json.loads(read_report(V1 / "report.json").model_dump_json())
    assert is_within(json.loads((V1 / "report.json").read_text()), opened)


def test_a_scenario_passes_against_its_pinned_report(stored):
    report, pinned = stored.apply(), read_report(V1 / "report.json")
    assert report.status == "passed", [t.message for c in report.cases for t in c.targets]
    assert report.targets_checked == pinned.targets_checked
    assert [case.counts for case in report.cases] == [case.counts for case in pinned.cases]


def test_installed_vendors_are_recognised_and_destroy_restores_what_they_replaced(stored):
    # b's set_env.bash names the folder that it was installed in.
    assert [(c.vendor, c.action) for c in stored.plan().changes if c.vendor] == [("b", "repair")]
    stored.write(name="nightly", toolkit="cann").destroy()  # only trees.json now knows of opt/
    assert snapshot(stored / "opt") == {}
    assert snapshot(stored / "cann/opp/vendors") == {
        "a/op_proto/theirs": b"theirs",
        "config.ini": b"load_priority=other,a\n",
    }


def test_an_export_runs_and_its_record_is_read(stored):
    case = stored.case("export/m-b2.om", expect_operators={"Scale": "a"})
    assert case.status == "passed"
    recorded = json.loads((stored / "export/m-b2.om.json").read_text())
    assert is_within(recorded, json.loads(case.conversion.model_dump_json()))


def test_a_backend_built_against_its_header_conforms(project):
    (project / "mine.cpp").write_text(code_blocks("docs/backends.md", "cpp")[0])
    (project / "model.txt").write_text("2")
    build = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{V1}", "mine.cpp", "-o", "libmine.so"]
    subprocess.run(build, cwd=project.root, check=True)
    done = project.cli("backend", "check", "./libmine.so", "model.txt")
    assert done.returncode == 0, done.stdout


def test_every_flag_and_every_name_of_the_api_is_still_offered():
    assert set((V1 / "interface.txt").read_text().splitlines()) - set(interface()) == set()
