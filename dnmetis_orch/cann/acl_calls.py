"""AscendCL through ctypes, inside a worker, for what the backend does not call."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_void_p
from pathlib import Path
from typing import Any

from dnmetis_orch.base.errors import RunError

# Where they are not part of libascendcl.so.
OPERATOR_LIBRARIES, PROFILER_LIBRARIES = (
    ("libnnopbase.so", "libacl_op_executor.so"),
    ("libmsprofiler.so",),
)


class AclCalls:
    def __init__(
        self, libraries: Sequence[Path], activity: int, beside: Sequence[str] = ()
    ) -> None:
        self._activity = activity
        self._functions: dict[str, Any] = {}
        self.blame("dlopen")
        others = filter(Path.exists, (libraries[0].with_name(name) for name in beside))
        try:
            self._libraries = [ctypes.CDLL(str(path)) for path in (*libraries, *others)]
        except OSError as error:
            raise RunError(f"cannot load {error}") from None

    def blame(self, name: str) -> None:
        """For a crash or a hang, from now on."""
        text = name.encode()[:63] + b"\0"
        ctypes.memmove(self._activity, text, len(text))

    def function(self, name: str, returns: Any = c_int) -> Any:
        if (found := self._functions.get(name)) is None:
            library = next((each for each in self._libraries if hasattr(each, name)), None)
            if library is None:
                raise RunError(f"this CANN has no {name}; use a newer one")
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
