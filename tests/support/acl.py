"""AscendCL called directly, with nothing of ours in between."""

import ctypes
import json
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint32, c_void_p

from dnmetis_orch.base.files import bundled

EMULATOR = bundled("lib", "libdnmetis_emulator.so")


def audit(library=EMULATOR):
    """What the emulator has seen so far in this process."""
    call = ctypes.CDLL(str(library)).dnmetisEmulatorAudit
    call.restype = ctypes.c_char_p
    return json.loads(call())


class Acl:
    """Ready to run a model of 12 bytes in and 12 bytes out."""

    def __init__(self, om, libraries=None):
        paths = libraries or [EMULATOR]
        self.libraries = [ctypes.CDLL(str(path)) for path in paths]
        self.path = bytes(om)
        for name in ("aclmdlCreateDataset", "aclCreateDataBuffer", "aclmdlCreateDesc"):
            getattr(self, name).restype = c_void_p
        assert self.aclInit(None) == self.aclrtSetDevice(0) == 0
        self.model, self.stream, self.event = (
            c_uint32(),
            self.new("aclrtCreateStream"),
            self.new("aclrtCreateEvent"),
        )
        assert self.aclmdlLoadFromFile(self.path, byref(self.model)) == 0
        self.x, self.y = (self.new("aclrtMalloc", c_size_t(12), 0) for _ in range(2))
        self.io = self.dataset(self.x, 12), self.dataset(self.y, 12)

    def __getattr__(self, name):
        return next(getattr(library, name) for library in self.libraries if hasattr(library, name))

    def new(self, call, *arguments):
        handle = c_void_p()
        assert getattr(self, call)(byref(handle), *arguments) == 0
        return handle

    def dataset(self, memory, size):
        dataset = c_void_p(self.aclmdlCreateDataset())
        self.aclmdlAddDatasetBuffer(
            dataset, c_void_p(self.aclCreateDataBuffer(memory, c_size_t(size)))
        )
        return dataset

    def queue(self, stream=None):
        return self.aclmdlExecuteAsync(self.model, *self.io, stream or self.stream)

    def copy(self, target, source, kind, call="aclrtMemcpy", *stream):
        return getattr(self, call)(target, c_size_t(12), source, c_size_t(12), kind, *stream)


def on_another_thread(work):
    with ThreadPoolExecutor(1) as other:
        return other.submit(work).result()


def host():
    return ctypes.create_string_buffer(12)
