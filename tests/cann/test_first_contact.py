"""What a real CANN asks of a conversion."""

import os
import sys
import venv

import numpy as np
import onnx
import pytest

from dnmetis_orch.base.errors import InputError
from dnmetis_orch.cann.devices import Devices, physical_card
from dnmetis_orch.cann.toolkit import find_toolkit
from dnmetis_orch.cann.versions import satisfies
from dnmetis_orch.emulator.failure import AtcFailure

from support.conversion import convert
from support.models import SCALED, make_om, make_onnx, saved, tensors
from support.packages import HOST, make_toolkit, make_vendor, times
from support.project import Project, write_files

NEEDED = ("numpy", "decorator", "sympy", "scipy", "attr", "psutil", "cffi", "absl")


def python_with(folder, numpy="1.26", lacks=None):
    venv.create(folder, symlinks=True)
    modules = {f"{name}.py": f"__version__ = '{numpy}'" for name in NEEDED if name != lacks}
    write_files(next(folder.glob("lib/*/site-packages")), modules)
    return folder / "bin"


def test_atc_gets_the_first_python_that_serves_it(project, fake_atc, monkeypatch):
    folders = [
        python_with(project / "lacking", lacks="absl"),
        python_with(project / "new", numpy="2.1"),
        python_with(project / "fit"),
    ]
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))
    library = "libpython{}.{}.so.1.0".format(*sys.version_info)
    home = fake_atc(
        f'command -v python3 > "{project.root}/used"; IFS=:; for d in $LD_LIBRARY_PATH; do '
        f'test -e "$d/{library}" && cp "{fake_atc.om}" m.om; done; true'
    )
    make_onnx(project / "m.onnx")
    assert convert(project, home).status == "converted"
    assert (project / "used").read_text() == f"{folders[2]}/python3\n"
    assert (
        f"ok      atc's Python: {folders[2]}/python3"
        in project.cli("doctor", "--quick", "--toolkit", home).stdout
    )

    fake_atc('echo "AttributeError: np.float_ was removed in the NumPy 2.0 release"; exit 255')
    project.write(
        toolkit={"path": home, "soc": "Ascend310P3", "python": "new"}, models=[{"path": "m.onnx"}]
    )
    error = project.apply(convert_only=True).cases[0].error
    assert f"{folders[1]}/python3 has numpy 2.1, where this CANN needs numpy<2" in error


def test_a_host_without_a_driver_converts(project, monkeypatch, own_cache):
    monkeypatch.setenv("DNMETIS_EMULATOR_DEVICES", "0")
    with pytest.raises(AtcFailure, match="libascend_hal"):
        make_om(project / "m")
    assert convert(project, make_toolkit(project / "cann")).status == "converted"
    assert "devlib" not in (project.state / "set_env.bash").read_text()


def test_atc_gets_paths_that_it_accepts(tmp_path, monkeypatch):
    project = Project(tmp_path / "job@2 (a+b)")
    monkeypatch.setenv("DNMETIS_CACHE", str(project / "cache"))
    with pytest.raises(AtcFailure, match="a path can hold only"):
        make_om(project / "direct")
    graph = "g (float[1,3] x) => (float[1,3] y) { y = Mul (x, w) }"
    model = onnx.load(make_onnx(project / "my model.onnx", graph))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2, 3, 4]), "w"))
    onnx.save(
        model, project / "my model.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    (project / "keep=1.cfg").write_text("")
    keys = {"atc": {"keep_dtype": "keep=1.cfg"}, "data": tensors(project, [[1, 1, 1]])}
    assert project.case("my model.onnx", save_outputs=True, **keys).error is None
    assert saved(project, "s0").tolist() == [[2, 3, 4]]


def test_what_atc_writes_comes_back_to_a_path_that_it_would_refuse(project, fake_atc):
    write = 'for a; do case $a in --check_report=*) echo "$a" > "${a#*=}";; esac; done'
    make_onnx(project / "m.onnx")
    convert(
        project, fake_atc(f'{write}; cp "{fake_atc.om}" m.om'), atc={"check_report": "a b.json"}
    )
    assert "a_b.json" in (project / "a b.json").read_text()


def test_atcs_own_cache_serves_no_stale_kernel(project):
    model, flags = (
        make_onnx(project / "m.onnx", SCALED),
        {"op_compiler_cache_mode": "enable", "op_compiler_cache_dir": "kernels"},
    )
    for factor in (2, 3):
        opps = [{"package": make_vendor(project / "v", body=times(factor))}]
        project.case(
            model,
            atc=flags,
            data=tensors(project, [[1, 1, 1]]),
            save_outputs=True,
            scenario={"opps": opps},
        )
        assert saved(project, "s0")[0, 0] == factor


@pytest.mark.parametrize(
    "upgraded", ["share/info/ops_nn/version.info", "opp/version.info", "bin/atc.bin"]
)
def test_an_upgrade_behind_the_wrapper_converts_again(project, fake_atc, upgraded):
    home = fake_atc()
    make_onnx(project / "m.onnx")
    converted = [
        convert(project, write_files(home, {upgraded: text})).converted for text in ("1", "1", "22")
    ]
    assert converted == [True, False, True]


def test_exports_with_combined_weights_do_not_collide(project):
    def export(*operators):
        graph = "g (float[1,3] x) => (float[1,3] y) {{ y = {} (x) }}"
        paths = [
            make_onnx(project / f"m{n}.onnx", graph.format(op)) for n, op in enumerate(operators)
        ]
        project.write(models=[{"path": path, "atc": {"external_weight": 2}} for path in paths])
        project.apply(convert_only=True, out=project / "export")

    export("Abs", "Relu")
    export("Neg", "Abs")
    assert len(os.listdir(project / "export/models/weight")) == 2
    for number, expected in enumerate((-1, 1)):
        project.case(
            f"export/models/m{number}.om", data=tensors(project, [[1, 1, 1]]), save_outputs=True
        )
        assert saved(project, "s0")[0, 0] == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sh -c 'kill -SEGV $$'; exit $?", "atc crashed, killed by SIGSEGV"),
        ("exit 134", "atc crashed, killed by SIGABRT"),
        (
            "echo 'line 9: 77 Segmentation fault atc.bin'; exit 255",
            "atc crashed (Segmentation fault)",
        ),
        ("echo 'Segmentation fault'", "atc crashed (Segmentation fault) and reported success"),
    ],
)
def test_a_crash_is_named(project, fake_atc, script, expected):
    make_onnx(project / "m.onnx")
    assert convert(project, fake_atc(script)).error.startswith(expected)


def test_a_training_hosts_toolkit_is_found(tmp_path, monkeypatch):
    home = make_toolkit(tmp_path / "Ascend/nnae/latest", "8.1.RC1")
    (home / f"{HOST}-linux/ascend_toolkit_install.info").rename(
        home / f"{HOST}-linux/ascend_nnae_install.info"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    assert (find_toolkit("auto").home, find_toolkit("auto").version) == (home, "8.1.RC1")


def test_versions_are_in_the_order_of_release():
    released = [
        "7.0.1.1",
        "8.0.T2",
        "8.0.RC1.alpha003",
        "8.0.RC1",
        "8.0.RC2",
        "8.0.RC2.2",
        "8.0.RC3.alpha001",
        "8.0.RC3.beta1",
        "8.0.RC3",
        "8.0.0.alpha002",
        "8.0.0",
        "8.0.1",
        "8.3.RC1",
        "8.3.RC2",
        "8.5.0-beta.1",
        "8.5.0",
        "8.10.0",
    ]
    for ours, version in enumerate(released):
        for theirs, other in enumerate(released):
            found = [satisfies(version, sign + other) for sign in ("<", "==", ">=", "!=")]
            assert found == [ours < theirs, ours == theirs, ours >= theirs, ours != theirs]


@pytest.mark.parametrize(
    ("version", "specifier", "holds"),
    [
        ("8.0.RC1", ">=8.0", True),
        ("9.0.RC1", ">=8,<9", False),
        ("8.0.RC3", "==8.0.*", True),
        ("8.0.RC3.alpha001", "==8.0.rc3.*", True),
        ("8.10.0", "==8.1.*", False),
        ("8.2.RC1", "~=8.1", True),
        ("8.2.RC1", "~=8.1.RC1", False),
        ("8.0.0.emulated", "==8.0.0", True),
        (None, ">=1", False),
    ],
)
def test_a_series_holds_its_release_candidates(version, specifier, holds):
    assert satisfies(version, specifier) == holds


def test_another_family_is_refused_before_converting(project, monkeypatch):
    monkeypatch.setenv("DNMETIS_EMULATOR_SOC", "Ascend910B2")
    model = make_onnx(project / "m.onnx")
    with pytest.raises(InputError, match="Ascend910B, but the device is Ascend910B2, of another"):
        project.case(model, scenario={"toolkit": {"path": "emulated", "soc": "Ascend910B"}})
    assert not (project.out / "m").exists()
    case = project.case(model, scenario={"toolkit": {"path": "emulated", "soc": "Ascend910B3"}})
    assert case.status == "passed"
    om = make_om(project / "old", flags={"soc_version": "Ascend910B"})
    assert "the model is for Ascend910B, and the device is Ascend910B2" in project.case(om).error


@pytest.mark.parametrize(
    "fault", ["", "fail:aclrtGetPhyDevIdByUserDevId"], ids=["told", "older CANN"]
)
def test_the_physical_card_is_locked_and_reported(project, monkeypatch, tmp_path, fault):
    monkeypatch.setenv("ASCEND_VISIBLE_DEVICES", "3,4,5,6,7")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "2")
    monkeypatch.setenv("DNMETIS_EMULATOR_FAULT", fault)
    assert project.case(make_om(project / "m")).card == 5
    assert os.listdir(tmp_path / "locks") == ["npu-5.lock"]


@pytest.mark.parametrize(
    ("mounted", "card"), [("7,2-4", 3), ("Ascend910-6,Ascend910-4", 6), ("all", None), ("3", None)]
)
def test_a_card_is_unknown_where_nothing_tells_it(mounted, card):
    assert physical_card(1, Devices(), {"ASCEND_VISIBLE_DEVICES": mounted}) == card


def test_doctor_converts_and_runs_a_model(project, fake_atc, monkeypatch):
    home = make_toolkit(project / "sound")
    done = project.cli("doctor", "--toolkit", home)
    assert "ok      a first run, on device 0, agrees with ONNX Runtime" in done.stdout
    monkeypatch.setenv("DNMETIS_EMULATOR_FAULT", "fail:aclmdlExecute")
    done = project.cli("doctor", "--toolkit", home)
    assert done.returncode == 3
    assert "missing a first run: aclmdlExecute failed" in done.stdout
    monkeypatch.setenv("DNMETIS_EMULATOR_SOC", "Ascend910B3")
    text = project.cli("doctor", "--toolkit", fake_atc("exit 255")).stdout
    assert "warning a first conversion, for Ascend" in text
