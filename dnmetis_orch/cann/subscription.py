"""The device's time for each task of a loaded model, from `aclprofModelSubscribe`."""

import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_int8, c_size_t, c_uint32, c_uint64
from typing import NamedTuple

from dnmetis_orch.base.errors import RunError
from dnmetis_orch.cann.acl_calls import AclCalls

_NO_CORE_METRICS = 0xFF


class TaskTime(NamedTuple):
    name: str
    op_type: str
    us: int


def _decoded(acl: AclCalls, raw: bytes) -> Iterator[TaskTime]:
    acl.call("aclprofGetOpDescSize", byref(each := c_size_t()))
    if not raw or len(raw) % each.value:
        raise RunError(f"the subscription gave {len(raw)} bytes, for records of {each.value}")
    records = ctypes.create_string_buffer(raw, len(raw)), c_size_t(len(raw))
    acl.call("aclprofGetOpNum", *records, byref(count := c_uint32()))

    def text(field: str, index: int) -> str:
        acl.call(f"aclprofGetOp{field}Len", *records, index, byref(length := c_size_t()))
        target = ctypes.create_string_buffer(length.value + 1)
        acl.call(f"aclprofGetOp{field}", *records, index, target, c_size_t(len(target)))
        return target.value.decode(errors="replace")

    duration = acl.function("aclprofGetOpDuration", c_uint64)
    for index in range(count.value):
        yield TaskTime(text("Name", index), text("Type", index), duration(*records, index))


def _drain(descriptor: int) -> bytes:
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def task_times(acl: AclCalls, model_id: int, execute: Callable[[], object]) -> list[TaskTime]:
    """Of all that `execute` runs. Unsubscribing closes the pipe, so none is still on its way."""
    model, (reading, writing) = c_uint32(model_id), os.pipe()
    config = acl.make(
        "aclprofCreateSubscribeConfig", c_int8(1), _NO_CORE_METRICS, byref(kept := c_int(writing))
    )
    acl.blame("aclprofModelSubscribe")
    acl.call("aclprofModelSubscribe", model, config)
    with ThreadPoolExecutor(1) as reader:
        drained = reader.submit(_drain, reading)
        try:
            execute()
            acl.blame("aclprofModelUnSubscribe")
            acl.call("aclprofModelUnSubscribe", model)
        except BaseException:
            os.close(kept.value)  # or the reader would wait for ever
            raise
    acl.call("aclprofDestroySubscribeConfig", config)
    return list(_decoded(acl, drained.result()))
