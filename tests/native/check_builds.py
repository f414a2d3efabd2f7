"""Other builds of the native code. `make native-check` runs these; they take minutes."""

import json
import os
import platform
import subprocess
import sysconfig

import nanobind
import pytest

from support.models import model_of_each_kind
from support.project import REPOSITORY

CROSS_COMPILER = "aarch64-linux-gnu-g++"
# Without address randomisation, which older TSan runtimes cannot cope with on newer kernels.
ON_HOST = ["setarch", "-R"]
ON_AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
WITHOUT_AVX2 = ["qemu-x86_64", "-cpu", "Nehalem"]


def build(name, *definitions, target="all"):
    folder = REPOSITORY / "build" / name
    definitions = ("DNMETIS_WERROR=ON", "DNMETIS_TESTS=ON", *definitions)
    options = [f"-D{definition}" for definition in definitions]
    subprocess.run(
        ["cmake", "-GNinja", "-S", REPOSITORY / "native", "-B", folder, *options], check=True
    )
    subprocess.run(["cmake", "--build", folder, "--target", target], check=True)
    return folder


@pytest.fixture(scope="module")
def host():
    return build("host", "CMAKE_BUILD_TYPE=Release", target="results")


@pytest.fixture(scope="module")
def aarch64():
    return build(
        "aarch64",
        "CMAKE_SYSTEM_NAME=Linux",
        "CMAKE_SYSTEM_PROCESSOR=aarch64",
        f"CMAKE_CXX_COMPILER={CROSS_COMPILER}",
        "CMAKE_BUILD_TYPE=Release",
    )


def exercise(runner, folder, om, fault="", seconds=0):
    audit = om.with_suffix(".audit")
    audit.unlink(missing_ok=True)
    settings = {
        "DNMETIS_EMULATOR_AUDIT": audit,
        "DNMETIS_EMULATOR_FAULT": fault,
        "EXERCISE_SECONDS": str(seconds),
    }
    command = [
        *runner,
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


def exercise_every_kind_and_fault(runner, folder, models):
    """Returns the names of the calls that were made to fail."""
    covered = set()
    for om in model_of_each_kind(models).values():
        exercise(runner, folder, om, seconds=0.1)
        calls = exercise(runner, folder, om)
        for call in calls.keys() - covered:
            for nth in range(1, calls[call] + 1):
                exercise(runner, folder, om, f"fail:{call}:{nth}")
        covered |= calls.keys()
    return covered


def results(runner, folder):
    """Which path made the float32 planes, and a line for each case."""
    printed = subprocess.check_output([*runner, folder / "results"], text=True)
    path, *cases = printed.splitlines()
    assert {case.split()[0] for case in cases} == {"widen", "compare", "lookup", "planes"}
    return path, cases


def compile_bindings(compiler, folder, *options):
    native = REPOSITORY / "native"
    flags = [
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fvisibility=hidden",
        f"-I{native}/core",
        f"-I{native}/include",
        f"-isystem{nanobind.include_dir()}",
        f"-isystem{sysconfig.get_path('include')}",
    ]
    sources = native.glob("bindings/*.cpp")
    return subprocess.run([compiler, *flags, *options, *sources], cwd=folder).returncode


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_every_kind_of_model_and_every_fault(tmp_path, sanitizers):
    folder = build(sanitizers.replace(",", "-"), f"DNMETIS_SANITIZE={sanitizers}")
    assert len(exercise_every_kind_and_fault(ON_HOST, folder, tmp_path)) > 60


def test_the_comparison_and_image_kernels_stay_inside_their_buffers(host):
    folder = build("address-undefined", "DNMETIS_SANITIZE=address,undefined")
    assert results(ON_HOST, folder) == results(ON_HOST, host)


def test_every_kind_of_model_and_every_fault_on_aarch64(tmp_path, aarch64):
    assert len(exercise_every_kind_and_fault(ON_AARCH64, aarch64, tmp_path)) > 60


def test_neon_gives_the_bits_that_the_host_gives(host, aarch64):
    path, cases = results(ON_AARCH64, aarch64)
    assert path == "vector planes"
    assert cases == results(ON_HOST, host)[1]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86_64 host")
def test_a_processor_without_avx2_gives_the_bits_that_the_host_gives(host):
    path, cases = results(WITHOUT_AVX2, host)
    assert path == "table planes"
    assert cases == results(ON_HOST, host)[1]


def test_the_bindings_compile_for_aarch64(tmp_path):
    # There is no aarch64 Python to link with, so they are compiled and no more.
    (tmp_path / "aarch64-linux-gnu").symlink_to("/usr/include/x86_64-linux-gnu")  # for pyconfig.h
    assert compile_bindings(CROSS_COMPILER, tmp_path, f"-idirafter{tmp_path}", "-c") == 0
    assert (tmp_path / "module.o").read_bytes()[18:20] == b"\xb7\x00"


def test_the_bindings_keep_to_the_stable_abi(tmp_path):
    # Only in its split mode does nanobind accept the limited API of a Python before 3.12.
    limited = ["-DPy_LIMITED_API=0x030B0000", "-DNB_BACKEND_MODULE=nanobind_backend"]
    assert compile_bindings("g++", tmp_path, *limited, "-fsyntax-only") == 0
