"""The part of AscendCL that a single operator needs, inside a worker."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import RunError

_TO_DEVICE, _TO_HOST, _WITHIN_DEVICE = 1, 2, 3
_BESIDE = ("libnnopbase.so", "libacl_op_executor.so")  # where they are not part of libascendcl.so


class Device:
    def __init__(self, libraries: Sequence[Path], number: int, activity: int) -> None:
        self._activity, self._number = activity, number
        self._functions: dict[str, Any] = {}
        self.blame("dlopen")
        beside = (libraries[0].with_name(name) for name in _BESIDE)
        self._libraries = [
            ctypes.CDLL(str(path)) for path in (*libraries, *filter(Path.exists, beside))
        ]
        self.call("aclInit", None)
        self.call("aclrtSetDevice", number)
        self.call("aclrtGetRunMode", byref(mode := c_int()))
        self._is_shared = mode.value == 0  # the program runs on the chip's own CPU
        self.stream = self.create("aclrtCreateStream")
        self.soc = (self.function("aclrtGetSocName", ctypes.c_char_p)() or b"").decode()

    def blame(self, name: str) -> None:
        """For a crash or a hang, from now on."""
        text = name.encode()[:63] + b"\0"
        ctypes.memmove(self._activity, text, len(text))

    def function(self, name: str, returns: Any = c_int) -> Any:
        if (found := self._functions.get(name)) is None:
            library = next((each for each in self._libraries if hasattr(each, name)), None)
            if library is None:
                raise RunError(f"this CANN has no {name}; use a newer one, or the other via")
            found = self._functions[name] = library[name]
            found.restype = returns
        return found

    def recent_error(self) -> str:
        text: bytes | None = self.function("aclGetRecentErrMsg", ctypes.c_char_p)()
        return (text or b"").decode(errors="replace").strip()

    def failure(self, name: str, code: int) -> str:
        details = self.recent_error()
        return f"{name} failed with code {code}" + (f"\nCANN says: {details}" if details else "")

    def call(self, name: str, *arguments: object) -> None:
        if code := self.function(name)(*arguments):
            raise RunError(self.failure(name, code))

    def create(self, name: str, *arguments: object) -> c_void_p:
        """For a call that gives its object through its first argument."""
        self.call(name, byref(handle := c_void_p()), *arguments)
        return handle

    def make(self, name: str, *arguments: object) -> c_void_p:
        """For a call that returns its object."""
        if not (handle := self.function(name, c_void_p)(*arguments)):
            raise RunError(f"{name} returned NULL: {self.recent_error()}")
        return c_void_p(handle)

    def copy(self, target: int, source: int, size: int, *, to_device: bool) -> None:
        kind = _WITHIN_DEVICE if self._is_shared else _TO_DEVICE if to_device else _TO_HOST
        self.call(
            "aclrtMemcpy", c_void_p(target), c_size_t(size), c_void_p(source), c_size_t(size), kind
        )

    def close(self) -> None:
        self.blame("aclFinalize")
        self.call("aclrtDestroyStream", self.stream)
        self.call("aclrtResetDevice", self._number)
        self.call("aclFinalize")


class Memory:
    """On the device. It only grows, since allocating costs more than a small trial."""

    def __init__(self, device: Device) -> None:
        self._device, self.address, self._size = device, 0, 0

    def reserve(self, size: int) -> int:
        if size > self._size:
            self.free()
            self.address = self._device.create("aclrtMalloc", c_size_t(size), 0).value or 0
            self._size = size
        return self.address

    def free(self) -> None:
        address, self.address, self._size = self.address, 0, 0
        if address:
            self._device.call("aclrtFree", c_void_p(address))
