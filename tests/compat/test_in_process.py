"""The Python API and dnmetis_backend. Each script runs in a process of its own."""

import json
import sys

import pytest

import dnmetis_orch

from support.models import make_om
from support.project import write_files


def run_script(project, monkeypatch, script):
    monkeypatch.setenv("DNMETIS_EMULATOR_AUDIT", str(project / "audit"))
    (project / "script.py").write_text(f"import numpy as np, pytest\n{script}")
    done = project.write().cli("exec", project.file, "--", sys.executable, "script.py")
    assert done.returncode == 0, done.stderr
    audit = json.loads((project / "audit").read_text().splitlines()[-1])
    assert audit["leaks"] == {}
    assert audit["violations"] == []
    assert audit["calls"]["aclInit"] == 1
    return done


def test_the_api_is_what_it_lists():
    assert all(getattr(dnmetis_orch, name).__name__ == name for name in dnmetis_orch.__all__)


LEGACY = """
import dnmetis_backend as b
from dnmetis_orch import InputError, RunError

b.backend_setconfig("config.txt")
for _ in range(2):
    b.backend_load(5, "m.om", "")
    image = np.arange(12, dtype=np.float16).reshape(2, 2, 3)  # no batch axis, as DNMetis sends it
    (kept,) = b.backend_predict(5, "m.om", image)
    (flipped,) = b.backend_predict(5, "m.om", image[::-1])
    assert (kept.dtype, kept.tolist(), flipped[0, 0]) == (np.float16, [list(range(12))], 6)
    assert isinstance(b.backend_get_device_time(), int) and b.backend_get_device_time() > 0
    with pytest.raises(InputError, match="got shape"):
        b.backend_predict(5, "m.om", image[0])
    b.backend_unload(5, "m.om", "")
    with pytest.raises(InputError, match="not loaded"):
        b.backend_predict(5, "m.om", image)
with pytest.raises(RunError, match="GE_EXEC_MODEL_DATA_SIZE_INVALID"):
    b.backend_load(5, "config.txt", "")
with pytest.raises(InputError, match="type 6"):
    b.backend_load(6, "m.om", "")
b.backend_load(5, "m.om", "")  # and never unloaded
"""


@pytest.mark.end_to_end
def test_dnmetis_backend(project, monkeypatch):
    make_om(project / "m", "g (float16[1,2,2,3] x) => (float16[1,12] y) { y = Flatten (x) }")
    write_files(
        project.root, {"config.txt": "aclrtMemMallocPolicy=1 # huge only\r\nbackend_loglevel=0\r\n"}
    )
    assert "dnmetis_backend: EMULATED" in run_script(project, monkeypatch, LEGACY).stderr


API = """
import ctypes, os
from concurrent.futures import ThreadPoolExecutor
from dnmetis_orch import InputError, RunError, open_model

for path, backend in (("gears.om", "acl"), ("range.om", "acl"), ("gears.onnx", "onnxruntime")):
    with open_model(path, backend=backend) as model:
        assert [(s.name, s.shape) for s in model.inputs] == [("a", (-1, 2)), ("b", (-1, 2))]
        assert model.emulated == (backend == "acl")

        def check(number):
            a = np.full((1 + number % 2, 2), number, np.float32)
            return np.array_equal(model.infer(a, a / 2)[0], a / 2)

        with ThreadPoolExecutor(4) as threads:
            assert all(threads.map(check, range(40)))
        square = np.float32([[1, 2], [3, 4]])
        assert model.infer(square.T, 0 * square)[0].tolist() == [[1, 3], [2, 4]]
        assert model.infer({"b": [[1, 1]], "a": np.float64([[3, 5]])})[0].tolist() == [[2, 4]]
        for wrong in ((square,), (square, np.zeros((2, 3))), (square, square, "extra")):
            with pytest.raises(InputError):
                model.infer(*wrong)
    with pytest.raises(RunError, match="closed"):
        model.infer(square, square)

model = open_model("gears.om")
with pytest.raises(RunError, match="no gear 3"):
    model.infer(np.zeros((3, 2)), np.zeros((3, 2)))
assert model.infer(square, square)[0].sum() == 0
# Other users of ACL in a process change its threads' current context.
acl = ctypes.CDLL(os.environ["ASCEND_HOME_PATH"] + "/lib64/libascendcl.so")
assert acl.aclrtSetDevice(0) == acl.aclrtResetDevice(0) == 0
assert model.infer(square, square)[0].sum() == 0
open_model("gears.om")  # dropped without a close
"""


@pytest.mark.end_to_end
def test_open_model(project, monkeypatch):
    graph, free = (
        "g (float[n,2] a, float[n,2] b) => (float[n,2] y) { y = Sub (a, b) }",
        {"input_shape": "a:-1,2;b:-1,2"},
    )
    make_om(project / "gears", graph, free | {"dynamic_batch_size": "1,2"})
    make_om(project / "range", graph, free).rename(project / "range.om")
    assert "Traceback" not in run_script(project, monkeypatch, API).stderr
