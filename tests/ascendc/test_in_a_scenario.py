"""Ascend C source under `apply`: its tiling, its findings and its lines."""

import platform
import re
import shutil
import subprocess

import pytest

from dnmetis_orch.ascendc.compiler import own_files

from support.ascendc import TILING, TOOLKIT, lines_with, make_source_vendor
from support.operators import Op, list_binaries, make_aclnn_vendor
from support.packages import TBE
from support.project import needs, views_of, write_files
from support.source_faults import FAULTS, guilty_line, make_scenario

TWICE = Op("Twice", "y = Neg (x)", types="float32")
# Key 7 is for one narrow band of sizes, and forgets to multiply.
SOURCE = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" void twice(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling) {
  GET_TILING_DATA(plan, tiling);
  GlobalTensor<float> in, out;
  in.SetGlobalBuffer((float*)x), out.SetGlobalBuffer((float*)y);
  TBuf<> buffer;
  GetTPipePtr()->InitBuffer(buffer, 4096);
  const LocalTensor<float> tile = buffer.Get<float>();
  for (int64_t at = GetBlockIdx() * 1024; at < plan.size; at += GetBlockNum() * 1024) {
    const uint32_t count = min(1024, plan.size - at);
    DataCopyPad(tile, in[at], {1, count * 4, 0, 0, 0}, {});
    PipeBarrier<PIPE_ALL>();
    if (TILING_KEY_IS(7)) {
      Muls(tile, tile, 1.0f, count);
    } else if (TILING_KEY_IS(0)) {
      Muls(tile, tile, 2.0f, count);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(out[at], tile, {1, count * 4, 0, 0, 0});
    PipeBarrier<PIPE_ALL>();
  }
}
"""


@pytest.fixture
def twice(project):
    def write(tiling="", source=SOURCE, opp=None, **keys):
        package = make_source_vendor(project / "v", [(TWICE, "twice", source)], TILING + tiling)
        (project / "g.py").write_text("def twice(x): return 2 * x")
        entry = {"op": "Twice", "golden": "g.py:twice", "explore": 12, **keys}
        opps = [{"package": package, **(opp or {})}]
        return project.write(toolkit=TOOLKIT, opps=opps, operators=[entry])

    return write


def seeded(project, *names, **keys):
    return project.write(toolkit=TOOLKIT, **make_scenario(project.root, names, explore=24, **keys))


def test_the_report_holds_the_lines_that_no_trial_ran(twice):
    (case,) = twice().apply().cases
    (excerpt,) = case.source_not_run
    assert [excerpt.lines[n - excerpt.first_line].strip() for n in excerpt.marked] == [
        "Muls(tile, tile, 1.0f, count);"
    ]


def test_a_finding_has_its_line_in_every_view(project):
    status, views = views_of(seeded(project, "whole_tiles_written", "peak"))
    line = guilty_line("whole_tiles_written")
    assert status == 1
    for text in views:
        assert "DataCopy wrote 8,188 bytes past z; smallest failing input x[1], y[1]" in text
        assert f"wholetileswritten.cpp:{line}, in blend, on core 0 of 1, tiling key 0" in text
    for text in (views[0], *views[2:]):
        assert "the kernel's source ran on the CPU" in text
    wrong, right = project.report()["cases"]
    assert (wrong["findings"][0]["file"], wrong["findings"][0]["line"]) == (
        "wholetileswritten.cpp",
        line,
    )
    assert (right["status"], right["kernel_ran"]) == ("passed", "cpu")


@pytest.mark.parametrize(
    "name", ["no_flag_after_copy_in", "output_not_cleared", "set_dropped", "input_rounded_down"]
)
def test_a_seeded_fault_fails_at_its_line(project, name):
    (case,) = seeded(project, name).apply().cases
    assert case.status == "failed"
    assert (case.findings[0].kind, case.findings[0].line) == (FAULTS[name].kind, guilty_line(name))


def test_an_allowed_race_is_a_note_and_the_values_still_count(project):
    (case,) = seeded(project, "no_flag_after_copy_in", allow="race").apply().cases
    assert case.status == "passed"
    assert any(note.startswith("race in") and "(allow: race)" in note for note in case.notes)
    (case,) = seeded(project, "no_atomics", allow="race").apply().cases
    assert [finding.kind for finding in case.findings] == ["wrong_value"]


@pytest.mark.parametrize("via", ["cpu", "graph", "aclnn"])
def test_every_route_runs_the_source_and_sees_an_edit(twice, project, via):
    if via == "aclnn":
        shutil.copytree(make_aclnn_vendor(project / "lib", TWICE) / "op_api", project / "v/op_api")
        list_binaries(project / "v", "Twice", (0, 0), soc="ascend910b")
    (case,) = twice(via=via).apply().cases
    assert (case.status, case.kernel_ran) == ("passed", "cpu")
    (case,) = twice(source=SOURCE.replace("2.0f", "2.5f"), via=via).apply().cases
    assert [(f.kind, f.line) for f in case.findings] == [
        ("wrong_value", *lines_with(SOURCE, "DataCopyPad(out"))
    ]


def test_a_stand_in_that_the_scenario_names_still_runs(twice, project):
    write_files(project.root, {"functions/Twice.onnxtxt": TWICE.function()})
    (case,) = twice(opp={"stand_ins": "functions"}).apply().cases
    assert (case.status, case.kernel_ran) == ("failed", "stand_in")


def test_a_key_that_only_a_narrow_band_of_sizes_selects_is_tried(twice):
    band = "if (size >= 21000 && size < 39000 && size != 32769) context->SetTilingKey(7);"
    keys = {"inputs": {"x": {"shape": ["n"]}}, "via": "cpu"}
    assert twice(band, skip="tiling", **keys).apply().status == "passed"
    (case,) = twice(band, **keys).apply().cases
    assert (case.tiling_keys, case.findings[0].shapes) == ([0, 7], {"x": [21000]})
    assert "tiling key 7" in case.findings[0].message


def test_lines_that_did_not_run_are_shown_and_gated(twice, project):
    status, views = views_of(twice(via="cpu", targets={"kernel_lines": {"min": "100%"}}))
    (case,) = project.report()["cases"]
    unrun = lines_with(SOURCE, "1.0f")
    assert (status, case["lines_not_run"]) == (1, {"twice.cpp": unrun})
    assert all(f"lines; not twice.cpp:{unrun[0]}" in text for text in (views[0], *views[2:]))
    assert twice(via="cpu", targets={"kernel_lines": {"min": "80%"}}).apply().status == "passed"


def test_a_tiling_function_that_declines_or_dies_is_named(twice):
    declines = 'if (size == 9) return fprintf(stderr, "not nine\\n"), ge::GRAPH_FAILED;'
    (case,) = twice(declines + "if (size == 17) abort();", via="cpu").apply().cases
    crashed, refused = case.findings
    assert case.status == "failed"
    assert "the tiling function died of SIGABRT; smallest failing input x[17]" in crashed.message
    assert (
        "the tiling function declines it: not nine; smallest failing input x[9]" in refused.message
    )


@pytest.mark.parametrize(
    ("call", "named"),
    [("LayerNorm(tile, tile)", "'LayerNorm' was not declared"), ("SyncAll<false>()", "cube cores")],
)
@pytest.mark.parametrize("via", ["cpu", "graph"])
def test_what_we_lack_is_inconclusive_and_named(twice, call, named, via):
    report = twice(source=SOURCE.replace("PipeBarrier<PIPE_ALL>()", call), via=via).apply()
    assert (report.exit_code, report.cases[0].findings) == (4, [])
    assert named in report.cases[0].inconclusive[0]


@pytest.mark.end_to_end
def test_a_host_with_no_compiler_is_told_what_to_install(twice, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    report = twice(via="cpu").apply()
    assert report.exit_code == 4
    assert "there is no no-such-compiler; install g++" in report.cases[0].inconclusive[0]


def test_a_slow_kernel_is_not_called_hung_and_an_endless_one_is(twice):
    slow = SOURCE.replace(
        "IS(0)) {", "IS(0)) {\nfor (int i = 0; i < 2000; ++i) Muls(tile, tile, 1, count);"
    )
    (case,) = twice(source=slow, via="cpu", timeout=6).apply().cases
    assert (case.status, "too slow on the CPU" in case.tried["sizes"].why) == ("passed", True)
    endless = SOURCE.replace("at += GetBlockNum() * 1024", "at += 0")
    (case,) = twice(source=endless, via="cpu", timeout=1, explore=1).apply().cases
    assert [finding.kind for finding in case.findings] == ["hung"]


def test_shape_inference_that_does_not_broadcast_leaves_that_out(project):
    (case,) = seeded(project, "blend", via="cpu").apply().cases
    assert case.status == "passed"
    assert case.tried["broadcast"].why.startswith("its own shape inference does not broadcast")


def test_source_that_is_included_is_in_the_cache_key(twice, project):
    source = '#include "factor.h"\n' + SOURCE.replace("2.0f", "FACTOR")
    for factor, status in (("2.0f", "passed"), ("3.0f", "failed")):
        write_files(project / "v", {f"{TBE}/v_impl/dynamic/factor.h": f"#define FACTOR {factor}"})
        assert twice(source=source, via="cpu").apply().status == status


@pytest.mark.slow
@pytest.mark.end_to_end
def test_a_tiling_library_for_aarch64_runs_under_qemu(twice, project, monkeypatch):
    needs(platform.machine() == "x86_64" and shutil.which("qemu-aarch64"), "qemu-user")
    twice()
    library = project / f"v/{TBE}/op_tiling/lib/linux/aarch64/libcust_opmaster_rt2.0.so"
    flags = ["-std=c++17", "-D_GLIBCXX_USE_CXX11_ABI=0", "-shared", "-fPIC", "-o", library]
    host = project / "v/op_host/host.cpp"
    host.write_text(re.sub(r"#include .*", '#include "host_api.h"', host.read_text()))
    sources = [f"-I{own_files('tiling/include')}", f"-I{own_files('include')}", host]
    subprocess.run(["aarch64-linux-gnu-g++", *flags, *sources], check=True)
    shutil.rmtree(project / "v/op_host")
    (info,) = (project / "v").glob(f"{TBE}/config/*/*.json")
    info.write_text(info.read_text().replace('"project"', '"once"'))
    (case,) = project.apply().cases
    assert (case.status, case.kernel_ran) == ("passed", "cpu")
    for name in ("c++", "aarch64-linux-gnu-g++"):
        (project / f"bin/{name}").symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(project / "bin"))
    assert "so install qemu-user" in project.apply().cases[0].inconclusive[0]
