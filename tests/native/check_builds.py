"""Other builds of the native code. `make native-check` runs these; they take minutes."""

import json
import os
import subprocess
import sysconfig

import nanobind
import pytest

from support.models import model_of_each_kind
from support.project import REPOSITORY


def build(name, *definitions):
    folder = REPOSITORY / "build" / name
    options = [f"-D{definition}" for definition in ("DNMETIS_WERROR=ON", *definitions)]
    subprocess.run(
        ["cmake", "-GNinja", "-S", REPOSITORY / "native", "-B", folder, *options], check=True
    )
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


def exercise(folder, om, fault="", seconds=0):
    audit = om.with_suffix(".audit")
    audit.unlink(missing_ok=True)
    settings = {
        "DNMETIS_EMULATOR_AUDIT": audit,
        "DNMETIS_EMULATOR_FAULT": fault,
        "EXERCISE_SECONDS": str(seconds),
    }
    # Without address randomisation, which older TSan runtimes cannot cope with on newer kernels.
    command = [
        "setarch",
        "-R",
        folder / "exercise",
        folder / "libdnmetis_acl.so",
        folder / "libdnmetis_emulator.so",
        om,
        "2",
    ]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=60
    )
    assert done.returncode in ((0, 3) if fault else (0,)), (
        fault,
        done.stdout,
    )
    assert done.stderr == "", (
        fault,
        done.stdout,
    )
    found = json.loads(audit.read_text())
    assert found["leaks"] == {}, fault
    assert found["violations"] == [], fault
    return found["calls"]


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_every_kind_of_model_and_every_fault(tmp_path, sanitizers):
    folder = build(sanitizers.replace(",", "-"), f"DNMETIS_SANITIZE={sanitizers}")
    covered = set()
    for om in model_of_each_kind(tmp_path).values():
        exercise(folder, om, seconds=0.1)
        calls = exercise(folder, om)
        for call in calls.keys() - covered:
            for nth in range(1, calls[call] + 1):
                exercise(folder, om, f"fail:{call}:{nth}")
        covered |= calls.keys()
    assert len(covered) > 60


def test_it_cross_compiles_for_aarch64(tmp_path):
    compiler = "aarch64-linux-gnu-g++"
    folder = build(
        "aarch64",
        "CMAKE_SYSTEM_NAME=Linux",
        "CMAKE_SYSTEM_PROCESSOR=aarch64",
        f"CMAKE_CXX_COMPILER={compiler}",
        "CMAKE_BUILD_TYPE=Release",
    )
    # There is no aarch64 Python to link with, so the bindings are compiled and no more.
    native = REPOSITORY / "native"
    includes = [
        f"-I{native}/core",
        f"-I{native}/include",
        f"-isystem{nanobind.include_dir()}",
        f"-isystem{sysconfig.get_path('include')}",
    ]
    (tmp_path / "aarch64-linux-gnu").symlink_to(
        "/usr/include/x86_64-linux-gnu"
    )  # Debian's pyconfig.h
    flags = [
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fvisibility=hidden",
        f"-idirafter{tmp_path}",
        *includes,
    ]
    subprocess.run(
        [compiler, *flags, "-c", *native.glob("bindings/*.cpp")], cwd=tmp_path, check=True
    )
    for path in (
        folder / "libdnmetis_acl.so",
        folder / "libdnmetis_emulator.so",
        tmp_path / "module.o",
    ):
        assert path.read_bytes()[18:20] == b"\xb7\x00"
