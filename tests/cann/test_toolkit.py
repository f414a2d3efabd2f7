import os
import subprocess

import pytest

from dnmetis_orch.base.errors import InputError, RunError
from dnmetis_orch.cann.soc import soc_directory
from dnmetis_orch.cann.toolkit import check_version, find_toolkit
from dnmetis_orch.emulator.toolkit import install_emulated

from support.packages import HOST, make_toolkit
from support.project import write_files


@pytest.fixture
def base(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / "Ascend"


@pytest.mark.parametrize(
    ("home", "libraries", "version_file", "text", "version"),
    [
        (
            "cann",
            ["lib64/libacl_rt.so", "lib64/libacl_mdl.so"],
            "share/info/runtime/version.info",
            "Version=9.1.0",
            "9.1.0",
        ),
        (
            "ascend-toolkit/latest",
            ["lib64/libascendcl.so"],
            f"{HOST}-linux/ascend_toolkit_install.info",
            "version=8.0.RC1",
            "8.0.RC1",
        ),
        (
            "nnrt/latest",
            ["runtime/lib64/libascendcl.so"],
            "version.cfg",
            "runtime_running_version=[7.6.0.1.220:8.0.0]",
            "8.0.0",
        ),
        (
            "ascend-toolkit/latest",
            ["acllib/lib64/libascendcl.so"],
            "acllib/version.info",
            "Version=1.77.22",
            "1.77.22",
        ),
    ],
)
def test_every_generation_is_found(base, home, libraries, version_file, text, version):
    write_files(base / home, {**dict.fromkeys(libraries, ""), version_file: text})
    for choice in ("auto", str(base), str(base / home)):
        toolkit = find_toolkit(choice)
        assert toolkit.home == base / home
        assert toolkit.version == version
        assert toolkit.libraries == tuple(base / home / name for name in libraries)


def test_a_stub_is_not_a_library(base):
    home = write_files(
        base / "cann", {f"{HOST}-linux/devlib/libascendcl.so": "", "bin/atc": "", "lib64/x": ""}
    )
    (home / "lib64/libascendcl.so").symlink_to(home / f"{HOST}-linux/devlib/libascendcl.so")
    assert find_toolkit("auto").libraries == ()


def test_auto_never_takes_the_emulator(base, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(install_emulated(base / "e", ["Ascend310P3"]).home))
    with pytest.raises(RunError, match="found no CANN"):
        find_toolkit("auto")


def test_a_disguised_emulator_is_still_reported(project):
    assert project.write(toolkit=make_toolkit(project / "cann")).apply().emulated


def test_the_script_and_the_process_get_one_environment(base):
    script = """
export ASCEND_HOME_PATH=$(dirname "${BASH_SOURCE[0]}")/latest
export LD_LIBRARY_PATH=$ASCEND_HOME_PATH/lib64:$LD_LIBRARY_PATH:$ASCEND_HOME_PATH/devlib
export ODD='a b;$(c)'
echo chatter
"""
    write_files(
        base / "ascend-toolkit",
        {"set_env.sh": script, "latest/lib64/libascendcl.so": "", "8.1/lib64/libascendcl.so": ""},
    )
    home = base / "ascend-toolkit/latest"
    environment = find_toolkit("auto").environment
    inherited = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": f"/mine::{home}/lib64"}
    ours = environment.applied_to(inherited)
    assert ours["LD_LIBRARY_PATH"] == f"{home}/lib64:/mine:{home}/devlib"
    assert ours["ODD"] == "a b;$(c)"
    assert ours["ASCEND_OPP_PATH"] == f"{home}/opp"
    shell = subprocess.run(
        ["bash", "-uc", environment.script() + "env"], env=inherited, capture_output=True, text=True
    )
    assert {f"{name}={value}" for name, value in ours.items()} <= set(shell.stdout.splitlines())

    other = find_toolkit(str(base / "ascend-toolkit/8.1")).environment.applied_to({})
    assert other["LD_LIBRARY_PATH"] == f"{base}/ascend-toolkit/8.1/lib64"


@pytest.mark.parametrize(
    ("version", "fits"), [("8.0.RC1", True), ("8.2.T2", True), ("9.0.0", False), ("7.0.1", False)]
)
def test_versions_compare_on_their_leading_numbers(base, version, fits):
    toolkit = find_toolkit(str(make_toolkit(base, version)))
    if fits:
        assert check_version(toolkit, ">=8.0,<9") is None
    else:
        with pytest.raises(InputError, match=f"is CANN {version}"):
            check_version(toolkit, ">=8.0,<9")


def test_soc_directories():
    expected = {
        "Ascend310": "ascend310", "Ascend310B4": "ascend310b", "Ascend310P3": "ascend310p",
        "Ascend910B": "ascend910", "Ascend910ProB": "ascend910", "Ascend910B4-1": "ascend910b",
        "Ascend910_9391": "ascend910_93", "Ascend950PR_9599": "ascend950", "KirinX90": "kirinx90",
    }  # fmt: skip
    assert {soc: soc_directory(soc) for soc in expected} == expected


def test_doctor(project, base):
    done = project.cli("doctor")
    assert done.returncode == 3
    assert "--emulate" in done.stdout
    make_toolkit(base / "cann")
    done = project.cli("doctor")
    assert done.returncode == 0
    assert "8 x Ascend310P3" in done.stdout
    assert "emulator" in done.stdout
