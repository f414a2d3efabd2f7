"""Asks AscendCL for the SoC and the device count. Run as a script, never imported.

Arguments: the answer's file, then the libraries. Each line of the answer is a JSON object; a
"call" line goes out before each call, so that a crash or a hang can be blamed.
"""

import ctypes
import json
import os
import sys
from typing import Any


class _Origin(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


class _Probe:
    def __init__(self, answer: str) -> None:
        self.answer = os.open(answer, os.O_WRONLY | os.O_APPEND)
        self.libraries: list[ctypes.CDLL] = []

    def say(self, **facts: object) -> None:
        os.write(self.answer, json.dumps(facts).encode() + b"\n")

    def find(self, name: str) -> Any:
        return next((getattr(lib, name) for lib in self.libraries if hasattr(lib, name)), None)

    def text(self, name: str) -> str | None:
        if (function := self.find(name)) is None:
            return None
        function.restype = ctypes.c_char_p
        return (function() or b"").decode(errors="replace") or None

    def call(self, name: str, *arguments: object) -> None:
        self.say(call=name)
        if self.find(name) is None:
            raise OSError(f"the library has no {name}")
        if code := self.find(name)(*arguments):
            details = self.text("aclGetRecentErrMsg")
            says = f"\nCANN says: {details}" if details else ""
            raise OSError(f"{name} failed with code {code}{says}")

    def run(self, paths: list[str]) -> None:
        self.say(call="dlopen")
        self.libraries = [ctypes.CDLL(path) for path in paths]
        origin = _Origin()
        ctypes.CDLL("libdl.so.2").dladdr(self.find("aclInit"), ctypes.byref(origin))
        self.say(library=os.fsdecode(origin.file or b""))
        self.say(emulated=self.find("dnmetisEmulatorAudit") is not None)
        self.call("aclInit", None)
        try:
            count = ctypes.c_uint32()
            self.call("aclrtGetDeviceCount", ctypes.byref(count))
            self.say(call="aclrtGetSocName")
            self.say(devices=count.value, soc=self.text("aclrtGetSocName"))
        finally:
            self.find("aclFinalize")()


if __name__ == "__main__":
    probe = _Probe(sys.argv[1])
    try:
        probe.run(sys.argv[2:])
    except OSError as error:
        probe.say(error=str(error))
