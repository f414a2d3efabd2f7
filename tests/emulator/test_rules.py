"""The emulator must refuse what AscendCL forbids, or a clean audit would prove nothing."""

from ctypes import byref, c_size_t, c_void_p

import pytest

from support.acl import Acl, audit, host, on_another_thread
from support.models import make_om
from support.project import in_child

RULES = {
    "aclInit after aclFinalize": lambda a: (a.aclFinalize(), a.aclInit(None)),
    "no current context": lambda a: on_another_thread(lambda: a.copy(a.x, host(), 1)),
    "another context's model": lambda a: (
        a.new("aclrtCreateContext", 0),
        a.aclmdlExecute(a.model, *a.io),
    ),
    "without aclrtSetDevice": lambda a: (a.aclrtResetDevice(0), a.aclrtResetDevice(0)),
    "freed while work is queued": lambda a: (a.queue(), a.aclrtFree(a.x)),
    "unloaded while it runs": lambda a: (a.queue(), a.aclmdlUnload(a.model)),
    "two streams at once": lambda a: (a.queue(), a.queue(a.new("aclrtCreateStream"))),
    "mix execute": lambda a: (a.aclmdlExecute(a.model, *a.io), a.queue()),
    "exactly one buffer": lambda a: a.aclmdlExecute(
        a.model, c_void_p(a.aclmdlCreateDataset()), a.io[1]
    ),
    "not device memory": lambda a: a.aclmdlExecute(a.model, a.dataset(host(), 12), a.io[1]),
    "smaller than its tensor": lambda a: a.aclmdlExecute(a.model, a.dataset(a.x, 8), a.io[1]),
    "0 bytes": lambda a: a.aclrtMalloc(byref(c_void_p()), c_size_t(0), 0),
    "wrong copy kind": lambda a: a.copy(a.x, host(), 2),
    "needs aclrtMallocHost": lambda a: a.copy(a.x, host(), 1, "aclrtMemcpyAsync", a.stream),
    "recorded twice": lambda a: [a.aclrtRecordEvent(a.event, a.stream) for _ in range(2)],
}


@pytest.mark.parametrize("rule", RULES)
def test_a_broken_rule_is_recorded(tmp_path, rule):
    om = make_om(tmp_path / "m", synthetic="")

    def child():
        acl = Acl(om)
        RULES[rule](acl)
        (violation,) = audit()["violations"]
        assert rule in violation
        assert audit()["leaks"]["memory"] == 2

    assert in_child(child)() == 0


def test_results_appear_only_on_synchronize_and_device_memory_is_its_own(tmp_path):
    om = make_om(tmp_path / "m", synthetic="")

    def child():
        acl, result = Acl(om), host()
        acl.copy(acl.x, b"twelve bytes", 1)
        acl.queue()
        acl.copy(result, acl.y, 2)
        assert result.raw != b"twelve bytes"
        acl.aclrtSynchronizeStream(acl.stream)
        acl.copy(result, acl.y, 2)
        assert result.raw == b"twelve bytes"
        assert in_child(lambda: acl.copy(result, acl.y, 2) != 0)() == 1
        with open("/proc/self/mem", "rb", buffering=0) as memory, pytest.raises(OSError):
            memory.seek(acl.y.value)
            memory.read(1)

    assert in_child(child)() == 0
