import pytest

from support.models import python_backend, tensors
from support.project import shipped_scenario, views_of

SWITCHED = """
        how = self.how
        assert how != "crash"
        time.sleep(0.004 if how == "slow" else 0.001)
        y = -x if how == "wrong" else x
"""


def compared(project, values, metric, allowed="1%", **keys):
    model = python_backend(project, SWITCHED.strip())
    script = project / "mine.py"
    script.write_text(script.read_text().replace("self.calls =", 'self.how = options["how"]; _ ='))
    model["backend"]["options"] = {"how": "${how}"}
    targets = {metric: {"max_regression": allowed, "against": {"how": values[-1]}}}
    model |= {"name": "m", "matrix": {"how": values}, "dataset": "d", "targets": targets}
    data = tensors(project, [[[3, 2, 1]], [[1, 3, 2]], [[1, 2, 3]]], [0, 1, 2])
    return project.write(datasets={"d": data}, models=[{"performance": False, **model, **keys}])


def verdicts(report):
    return {case.name: (case.status, *(t.status for t in case.targets)) for case in report.cases}


def test_a_case_is_gated_on_a_sibling_that_runs_after_it(project):
    report = compared(project, ["wrong", "same", "right"], "top1").apply()
    assert verdicts(report) == {
        "m-wrong": ("failed", "failed"),
        "m-same": ("passed", "passed"),
        "m-right": ("passed", "skipped"),
    }
    assert report.targets_checked == 2
    status, (terminal, *_, page) = views_of(project, "--only", "m-wrong")
    assert status == 1
    assert "top1 max_regression 1% against m-right failed: 0/3: 0 against 1" in terminal
    assert "<h2>m, by how</h2>" in page


def test_a_sibling_that_crashed_proves_nothing(project):
    report = compared(project, ["right", "crash"], "top1").apply()
    assert verdicts(report) == {"m-right": ("inconclusive",) * 2, "m-crash": ("error",)}
    assert report.cases[0].targets[0].message == "m-crash was not measured"


def test_speed_is_compared_with_a_sibling_and_plotted_against_accuracy(project):
    timing = {"iterations": 64, "seconds": 0, "max_seconds": 0}
    compared(project, ["right", "slow"], "execute_p50_ms", performance=timing)
    faster = project.apply().cases[0].targets[0]
    assert faster.against == "m-slow"
    assert faster.worse_by is not None
    assert "top1 (up) against execute_p50_ms (across)" in (project.out / "report.html").read_text()


@pytest.mark.slow
def test_the_shipped_zoo_passes_and_a_tag_runs_part_of_it(tmp_path):
    zoo = shipped_scenario(tmp_path, "zoo")
    assert zoo.cli("apply", zoo.file, "--no-speed").returncode == 0
    assert len(zoo.report()["cases"]) == 8
    done = zoo.cli("apply", zoo.file, "--no-speed", "--tag", "language")
    assert "2 cases" in done.stdout
    assert "narrowed by --tag language" in done.stdout
